#include "daemon/views/annotation/arrows.h"

#include <stdbool.h>
#include <sys/param.h>

#include "daemon/base/memory.h"

/* A longer arrow could not be followed by eye, and drawing many of them takes quadratic time. */
#define MAX_LENGTH 400
#define TIP (MAX_LANES + 1)

static size_t jump_length(const struct jump *jump)
{
	return MAX(jump->from, jump->to) - MIN(jump->from, jump->to);
}

static int target_compare(const void *left, const void *right)
{
	const struct jump *a = left, *b = right;

	return COMPARE(a->to, b->to) ?: COMPARE(a->from, b->from);
}

/* The jumps to one row share a lane. */
struct bundle {
	const struct jump *jumps;
	size_t count, top, bottom;
};

static int bundle_compare(const void *left, const void *right)
{
	const struct bundle *a = left, *b = right;

	return COMPARE(a->bottom - a->top, b->bottom - b->top) ?: COMPARE(a->top, b->top);
}

static bool lane_is_free(const struct margin *margins, const struct bundle *bundle, size_t column)
{
	for (size_t row = bundle->top; row <= bundle->bottom; row++) {
		if (!strchr(" -", margins[row].text[column]))
			return false;
	}
	return true;
}

static void end_draw(struct margin *margins, const struct bundle *bundle, size_t column, size_t row)
{
	char *text = margins[row].text;

	text[column] = row == bundle->top ? '/' : row == bundle->bottom ? '\\' : '+';
	for (size_t at = column + 1; at <= TIP; at++) {
		if (text[at] == ' ')
			text[at] = '-';
	}
}

/* Returns the column of the lane, or MAX_LANES if none is free. */
static size_t bundle_draw(struct margin *margins, const struct bundle *bundle)
{
	for (size_t column = MAX_LANES; bundle->top < bundle->bottom && column--;) {
		if (!lane_is_free(margins, bundle, column))
			continue;
		for (size_t row = bundle->top; row <= bundle->bottom; row++)
			margins[row].text[column] = '|';
		end_draw(margins, bundle, column, bundle->jumps->to);
		for (size_t i = 0; i < bundle->count; i++) {
			if (jump_length(&bundle->jumps[i]) <= MAX_LENGTH)
				end_draw(margins, bundle, column, bundle->jumps[i].from);
		}
		return column;
	}
	return MAX_LANES;
}

struct margin *arrows_draw(struct jump *jumps, size_t jump_count, size_t row_count)
{
	struct margin *margins = new_array(struct margin, row_count);
	scoped_free ARRAY(struct bundle) bundles = { 0 };
	size_t leftmost = MAX_LANES;

	if (!jump_count)
		return margins;
	for (size_t row = 0; row < row_count; row++)
		memset(margins[row].text, ' ', TIP + 1);
	qsort(jumps, jump_count, sizeof(*jumps), target_compare);
	for (const struct jump *jump = jumps; jump < jumps + jump_count; jump++) {
		if (jump == jumps || jump[-1].to != jump->to)
			array_append(&bundles, (struct bundle){ jump, 0, jump->to, jump->to });

		struct bundle *bundle = &bundles.items[bundles.count - 1];

		bundle->count++;
		margins[jump->to].text[TIP] = '>';
		if (jump_length(jump) <= MAX_LENGTH) {
			bundle->top = MIN(bundle->top, jump->from);
			bundle->bottom = MAX(bundle->bottom, jump->from);
		}
	}
	array_sort(&bundles, bundle_compare);
	array_for_each(bundle, &bundles) {
		size_t column = bundle_draw(margins, bundle);

		leftmost = MIN(leftmost, column);
	}
	for (size_t row = 0; row < row_count; row++)
		memmove(margins[row].text, margins[row].text + leftmost, TIP + 2 - leftmost);
	return margins;
}
