/*
 * The page's long lists of numbers are encoded as strings in base 64, which assets/profile.js
 * reads. Each character holds five bits of a number, lowest first, and a sixth bit that says
 * whether more follow.
 */
#pragma once

#include <stdio.h>

#include "daemon/profile/profile.h"

static inline void page_number_write(FILE *file, uint64_t number)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (; number >= 32; number >>= 5)
		putc_unlocked(digits[32 | (number & 31)], file);
	putc_unlocked(digits[number], file);
}

static inline void page_value_write(FILE *file, int64_t value)
{
	page_number_write(file, value < 0);
	page_number_write(file, value_size(value));
}
