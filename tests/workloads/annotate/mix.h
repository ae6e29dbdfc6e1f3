#pragma once

static inline __attribute__((always_inline)) unsigned long mix(unsigned long value)
{
	value ^= value >> 7;
	return value * 1000003 / (value | 1); /* the inlined line */
}
