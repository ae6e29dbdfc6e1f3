/*
 * The file consists of words of the program's size. The header is 0, 3, 0, the period in
 * microseconds, and 0. Each stack has its count, its depth and its addresses, leaf first. The
 * trailer is 0, 1, 0, and the text of /proc/self/maps follows it.
 */
#include "daemon/formats/gperftools.h"

#include <inttypes.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "daemon/base/error.h"
#include "unwind/cursor.h"

/* Naming holds a descriptor for each mapping. */
#define MAX_MAPPINGS 512

static size_t word_size(const uint8_t *bytes, size_t size)
{
	for (size_t word = 4; word <= 8; word += 4) {
		struct cursor c = { .data = bytes, .size = size };
		uint64_t count = cursor_uint(&c, word), words = cursor_uint(&c, word);
		uint64_t version = cursor_uint(&c, word);

		if (count == 0 && words == 3 && version == 0 && !c.failed)
			return word;
	}
	return 0;
}

bool gperftools_recognise(const uint8_t *bytes, size_t size)
{
	return word_size(bytes, size);
}

/* Steps over a stack. Returns false at the trailer, and if the cursor fails. */
static bool record_next(struct cursor *c, size_t word, int64_t *count, struct cursor *addresses)
{
	*count = (int64_t)cursor_uint(c, word);

	uint64_t depth = cursor_uint(c, word);

	c->failed |= depth > PROFILE_MAX_DEPTH;
	*addresses = *c;
	cursor_limit(addresses, depth * word);
	return cursor_take(c, depth * word) && *count;
}

/* A line is "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". Only code is kept. */
static void mapping_parse(struct profile *profile, char *line)
{
	char *fields[5], *rest = line, *end;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if (!(fields[i] = strtok_r(i ? NULL : line, " ", &rest)))
			return;
	}

	struct profile_mapping mapping = { .start = strtoull(fields[0], &end, 16),
					   .file_offset = strtoull(fields[2], NULL, 16) };

	if (*end != '-' || !strchr(fields[1], 'x'))
		return;
	mapping.limit = strtoull(end + 1, NULL, 16);

	unsigned int major = strtoul(fields[3], &end, 16);
	uint64_t device = makedev(major, strtoul(end + (*end == ':'), NULL, 16));
	scoped_free char *file_id = string_format(GPERFTOOLS_FILE_ID "%" PRIu64 " %llu", device,
						  strtoull(fields[4], NULL, 10));

	mapping.path = profile_add_string(profile, rest + strspn(rest, " "));
	mapping.build_id = profile_add_string(profile, file_id);
	profile_add_mapping(profile, mapping);
}

static void mappings_parse(struct profile *profile, struct cursor c)
{
	scoped_free char *text = allocated(strndup((const char *)c.data + c.pos, cursor_left(&c)));

	for (char *rest = text; rest && intern_count(&profile->mappings) < MAX_MAPPINGS;)
		mapping_parse(profile, strsep(&rest, "\n"));
}

static uint32_t location_add(struct profile *profile, uint64_t address)
{
	for (size_t id = 0; id < intern_count(&profile->mappings); id++) {
		const struct profile_mapping *mapping = profile_mapping(profile, id);

		if (address >= mapping->start && address < mapping->limit)
			return profile_add_location(profile, id, address, NULL, 0);
	}
	return profile_add_location(profile, PROFILE_NO_MAPPING, address, NULL, 0);
}

static struct profile *profile_start(uint64_t microseconds)
{
	struct profile *profile = profile_new();

	profile->period = (int64_t)(microseconds * 1000);
	profile->period_type = (struct value_type){ profile_add_string(profile, "cpu"),
						    profile_add_string(profile, "nanoseconds") };
	array_append(&profile->sample_types,
		     (struct value_type){ profile_add_string(profile, "samples"),
					  profile_add_string(profile, "count") });
	array_append(&profile->sample_types, profile->period_type);
	return profile;
}

int gperftools_parse(const uint8_t *bytes, size_t size, struct profile **ret)
{
	size_t word = word_size(bytes, size);
	struct cursor records = { .data = bytes, .size = size, .pos = 3 * word }, addresses;
	uint64_t microseconds = cursor_uint(&records, word);
	int64_t count;

	cursor_take(&records, word);

	struct cursor c = records;

	while (record_next(&c, word, &count, &addresses))
		continue;
	if (c.failed)
		return error_set(EBADMSG, "it is a gperftools profile that is cut off or corrupt; "
					  "let the program exit normally");

	struct profile *profile = profile_start(microseconds);
	uint32_t no_labels = profile_add_label_set(profile, NULL, 0);
	scoped_free ARRAY(uint32_t) stack = { 0 };

	mappings_parse(profile, c);
	while (record_next(&records, word, &count, &addresses)) {
		const int64_t values[] = { count, (int64_t)((uint64_t)count * profile->period) };

		for (stack.count = 0; cursor_left(&addresses);) {
			uint64_t address = cursor_uint(&addresses, word) - (stack.count > 0);

			array_append(&stack, location_add(profile, address));
		}
		profile_add_sample(profile, no_labels, stack.items, stack.count, values);
	}
	*ret = profile;
	return 0;
}
