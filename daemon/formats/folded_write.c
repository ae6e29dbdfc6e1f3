#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "daemon/base/text.h"
#include "daemon/formats/folded.h"
#include "daemon/profile/millionths.h"
#include "daemon/profile/waits.h"

/* Counts are written only if no sample's weight is further than this from the mean weight. */
#define MAX_WEIGHT_SPREAD 0.01
#define MIN_PERIOD_NANOSECONDS 1000

struct lines {
	struct intern names;  /* escaped for the format */
	struct intern stacks; /* arrays of ids in `names` */
	ARRAY(int64_t) counts;
	bool largest_first;
};

/* The format has no escapes. A semicolon becomes a colon, as in the FlameGraph scripts. */
static uint32_t name_add(struct lines *lines, const char *name)
{
	scoped_free char *text = text_printable(name);
	char *start = text + strspn(text, " "), *end = start + strlen(start);

	for (char *at = start; (at = strchr(at, ';'));)
		*at = ':';
	/*
	 * Parsers drop the spaces around a name, and take a line that starts with "# " for a
	 * comment.
	 */
	while (end > start && end[-1] == ' ')
		*--end = '\0';
	if (start[0] == '#' && (start[1] == ' ' || !start[1]))
		start[0] = '_';
	return intern_add_string(&lines->names, *start ? start : "_");
}

static void lines_fill(struct lines *lines, struct named_stacks *stacks, size_t type)
{
	const struct profile *profile = stacks->profile;
	scoped_free uint32_t *names = new_array(uint32_t, intern_count(&stacks->names));

	for (size_t id = 0; id < intern_count(&stacks->names); id++)
		names[id] = name_add(lines, named_stacks_name(stacks, id));
	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		int64_t value = profile_values(profile, id)[type];

		named_stacks_expand(stacks, id);
		array_for_each(frame, &stacks->stack)
			*frame = names[named_stacks_frame(stacks, *frame)->name];
		if (!stacks->stack.count)
			array_append(&stacks->stack, name_add(lines, "[no stack]"));

		uint32_t line = intern_add(&lines->stacks, stacks->stack.items,
					   stacks->stack.count * sizeof(*stacks->stack.items));

		if (line == lines->counts.count)
			array_append(&lines->counts, 0);
		lines->counts.items[line] = value_add(lines->counts.items[line], value);
		lines->largest_first |= value < 0;
	}
}

static const uint32_t *line_stack(const struct lines *lines, uint32_t line, size_t *depth)
{
	*depth = intern_size(&lines->stacks, line) / sizeof(uint32_t);
	return intern_key(&lines->stacks, line);
}

static int line_compare(const void *left, const void *right, void *context)
{
	const struct lines *lines = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	uint64_t size_a = value_size(lines->counts.items[a]);
	uint64_t size_b = value_size(lines->counts.items[b]);
	size_t depth_a, depth_b;
	const uint32_t *of_a = line_stack(lines, a, &depth_a),
		       *of_b = line_stack(lines, b, &depth_b);

	if (lines->largest_first && size_a != size_b)
		return COMPARE(size_b, size_a);
	for (size_t i = 0; i < depth_a && i < depth_b; i++) {
		if (of_a[i] != of_b[i])
			return strcmp(intern_key(&lines->names, of_a[i]),
				      intern_key(&lines->names, of_b[i]));
	}
	return COMPARE(depth_a, depth_b);
}

static bool has_one_period(const struct profile *profile)
{
	struct account both = profile_account(profile);

	account_add(&both, &profile->base_account);
	return both.shortest_period == both.longest_period;
}

/*
 * A file states one period, but another tool may have merged it from profiles with several. Only
 * the weights show that. The counts of a difference may have been scaled and then rounded, so they
 * may be off by one.
 */
static bool has_equal_weights(const struct profile *profile, size_t counts, size_t weights)
{
	double all_counts = 0, all_weights = 0, rounding = 0;

	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		const int64_t *values = profile_values(profile, id);

		/* No timer fires this often, so these values cannot be weights. */
		if (value_size(values[weights]) / MIN_PERIOD_NANOSECONDS <
		    value_size(values[counts]))
			return true;
		all_counts += (double)value_size(values[counts]);
		all_weights += (double)value_size(values[weights]);
		rounding = values[weights] < 0 ? 1 : rounding;
	}
	for (size_t id = 0; all_weights > 0 && id < intern_count(&profile->samples); id++) {
		const int64_t *values = profile_values(profile, id);
		double expected = (double)values[weights] * all_counts / all_weights;

		if (fabs(expected - (double)values[counts]) >
		    rounding + MAX_WEIGHT_SPREAD * fabs(expected))
			return false;
	}
	return true;
}

size_t folded_type(const struct profile *profile)
{
	size_t counts = profile_find_type(profile, "samples");
	size_t weights = profile_default_type(profile);

	if (counts == profile->sample_types.count)
		return weights;

	const char *unit = profile_string(profile, profile->sample_types.items[weights].unit);
	bool is_plain = !strcmp(unit, "nanoseconds") && !profile_has_waits(profile) &&
			has_one_period(profile) && has_equal_weights(profile, counts, weights);

	return is_plain ? counts : weights;
}

void folded_write(struct named_stacks *stacks, FILE *file)
{
	size_t type = folded_type(stacks->profile);
	bool has_fractions = profile_has_millionths(stacks->profile, type);
	char text[MILLIONTHS_TEXT_SIZE];
	struct lines lines = { 0 };
	scoped_free ARRAY(uint32_t) order = { 0 };

	lines_fill(&lines, stacks, type);
	for (size_t line = 0; line < lines.counts.count; line++) {
		if (lines.counts.items[line])
			array_append(&order, line);
	}
	if (order.count)
		qsort_r(order.items, order.count, sizeof(*order.items), line_compare, &lines);
	array_for_each(line, &order) {
		size_t depth;
		const uint32_t *stack = line_stack(&lines, *line, &depth);

		for (size_t i = 0; i < depth; i++) {
			fputs_unlocked(intern_key(&lines.names, stack[i]), file);
			putc_unlocked(i + 1 < depth ? ';' : ' ', file);
		}
		if (has_fractions)
			fprintf(file, "%s\n", millionths_format(lines.counts.items[*line], text));
		else
			fprintf(file, "%" PRId64 "\n", lines.counts.items[*line]);
	}
	intern_deinit(&lines.names);
	intern_deinit(&lines.stacks);
	free(lines.counts.items);
}
