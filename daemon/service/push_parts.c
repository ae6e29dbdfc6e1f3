#include "daemon/service/push_parts.h"

#include <string.h>
#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/base/text.h"
#include "daemon/profile/copy.h"
#include "daemon/service/sizes.h"
#include "unwind/cursor.h"

#define MAX_RECORDS 16000
#define MAX_DEPTH 1000
/* With one more stack of the longest names, a part stays below the burst limit of 2 MB. */
#define FULL_PART_BYTES (1 << 20)
#define MAX_NAME_LENGTH 768
#define SERIES_LIFETIME (3600 * SECOND)

/* One series of the limit is kept for all that find no place. */
static bool series_admit(struct series_table *table, const char *labels)
{
	uint64_t now = monotonic_now();
	struct series *unused = NULL;

	array_for_each(series, &table->known) {
		if (!strcmp(series->labels, labels)) {
			series->last_used = now;
			return true;
		}
		if (now - series->last_used > SERIES_LIFETIME)
			unused = series;
	}
	if (unused)
		free(unused->labels);
	else if (table->known.count + 1 < table->limit)
		unused = array_extend(&table->known, 1);
	else
		return false;
	*unused = (struct series){ allocated(strdup(labels)), now };
	return true;
}

static uint32_t label_set_reduce(struct copier *copier, uint32_t id, struct series_table *table)
{
	static const char *const keys[] = { "comm", "unit", "container_id" };
	const char *values[] = { "", "", "" };
	struct profile_label kept[ARRAY_SIZE(keys)];
	size_t count, kept_count = 0;
	const struct profile_label *labels = profile_labels(copier->from, id, &count);

	for (size_t i = 0; i < count; i++) {
		for (size_t key = 0; key < ARRAY_SIZE(keys); key++) {
			if (!strcmp(profile_string(copier->from, labels[i].key), keys[key]))
				values[key] = profile_string(copier->from, labels[i].text);
		}
	}

	scoped_free char *series = string_format("%s/%s/%s", values[2], values[1], values[0]);

	if (!series_admit(table, series)) {
		values[0] = "other";
		values[1] = values[2] = "";
	}
	for (size_t key = 0; key < ARRAY_SIZE(keys); key++) {
		if (*values[key])
			kept[kept_count++] =
				(struct profile_label){ profile_add_string(copier->to, keys[key]),
							.text = profile_add_string(copier->to,
										   values[key]) };
	}
	return profile_add_label_set(copier->to, kept, kept_count);
}

/* Gets ahead of the copier, with short names and no mangled ones, which the server never shows. */
static void functions_shorten(struct copier *copier, uint32_t location_id)
{
	const struct profile_location *location = profile_location(copier->from, location_id);

	for (size_t i = 0; i < location->line_count; i++) {
		uint32_t id = location->lines[i].function;

		if (copier->functions[id])
			continue;

		struct profile_function function = *profile_function(copier->from, id);
		scoped_free char *name = text_shortened(profile_string(copier->from, function.name),
							MAX_NAME_LENGTH);

		function.name = profile_add_string(copier->to, name);
		function.system_name = 0;
		function.file = copy_string(copier, function.file);
		copier->functions[id] = 1 + profile_add_function(copier->to, function);
	}
}

/* The server would keep the root's end of a deep stack, and charge its time to the wrong function.
 */
static void sample_add(struct copier *copier, uint32_t id, struct series_table *series)
{
	const struct profile_sample *sample = profile_sample(copier->from, id);
	size_t depth = sample->depth > MAX_DEPTH ? MAX_DEPTH - 1 : sample->depth;
	uint32_t *label_set = &copier->label_sets[sample->label_set];

	for (size_t i = 0; i < depth; i++)
		functions_shorten(copier, sample->locations[i]);
	copy_stack(copier, sample->locations, depth);
	if (depth < sample->depth)
		array_append(&copier->stack,
			     profile_add_marker(
				     copier->to,
				     profile_add_string(copier->to, "[truncated: push-depth]")));
	if (!*label_set)
		*label_set = 1 + label_set_reduce(copier, sample->label_set, series);
	profile_add_sample(copier->to, *label_set - 1, copier->stack.items, copier->stack.count,
			   profile_values(copier->from, id));
}

struct profile *push_part_make(const struct profile *whole, size_t *next,
			       struct series_table *series)
{
	scoped(copier_deinit) struct copier copier = copier_make_new(whole);

	do
		sample_add(&copier, (*next)++, series);
	while (*next < intern_count(&whole->samples) &&
	       intern_count(&copier.to->samples) < MAX_RECORDS &&
	       profile_bytes(copier.to) < FULL_PART_BYTES);
	return copier.to;
}
