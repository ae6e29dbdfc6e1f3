/* Finds where an argument of a function or of a USDT probe is. @machine is that of the ELF file. */
#pragma once

#include <stdbool.h>

#include "bpf/abi.h"

/* For a function that follows C's calling convention. Returns false if @index is too large. */
bool function_argument(uint16_t machine, unsigned int index, union probe_site *site);

/*
 * @arguments is the list of a USDT note, in which each is SIZE@OPERAND, as the assembler spells
 * that. Returns false if there is no such argument, or if it is not an integer in a simple place.
 */
bool marker_argument(uint16_t machine, const char *arguments, unsigned int index,
		     union probe_site *site);
