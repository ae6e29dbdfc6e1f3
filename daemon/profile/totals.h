/* Amounts on the two sides of a difference. */
#pragma once

#include <stdint.h>

/* The sums of the absolute values of one sample type, on the newer side and in the base. */
struct totals {
	double current, base;
};

/* Returns the total that percentages refer to, which is the base's if there is a base. */
static inline double totals_whole(struct totals totals)
{
	return totals.base > 0 ? totals.base : totals.current;
}

enum {
	ON_NEWER_SIDE = 1,
	ON_BASE_SIDE = 2,
	ON_BOTH_SIDES = ON_NEWER_SIDE | ON_BASE_SIDE
};

static inline uint8_t totals_sides(struct totals totals)
{
	return (totals.current > 0 ? ON_NEWER_SIDE : 0) | (totals.base > 0 ? ON_BASE_SIDE : 0);
}

static inline void totals_add(struct totals *sum, struct totals more)
{
	sum->current += more.current;
	sum->base += more.base;
}
