/* The row source for .ARM.exidx, the exception tables of 32-bit Arm. */
#pragma once

#include "unwind/module.h"

/* Its table is the struct span of .ARM.exidx. */
extern const struct row_source ehabi_source;

int ehabi_attach(struct module *module);
