/*
 * Debug data can describe copies of one function differently, with another file or without a
 * symbol. This recognises such copies by their place in the source, and makes them agree.
 */
#pragma once

#include "daemon/views/rows/function_copies.h"

void function_copies_join(struct function_copies *copies);
