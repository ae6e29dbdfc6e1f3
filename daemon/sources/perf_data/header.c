#include "daemon/sources/perf_data/header.h"

#include <inttypes.h>
#include <sys/param.h>

#include "daemon/base/log.h"

#define PIPE_HEADER_SIZE 16
#define MAX_ATTRIBUTES 4096
#define MAX_IDS (1 << 20)
#define BUILD_ID_HAS_SIZE (1 << 15)

enum {
	FEATURE_BUILD_ID = 2,
	FEATURE_ARCHITECTURE = 6,
	FEATURE_DIRECTORY = 24,
};

struct section {
	uint64_t offset, size;
};

struct file_header {
	char magic[8];
	uint64_t size;
	uint64_t attribute_size; /* including the section that locates its ids */
	struct section attributes, data, event_types;
	uint64_t features[4];
};

void perf_header_deinit(struct perf_header *header)
{
	array_for_each(id, &header->build_ids)
		free(id->path);
	free(header->build_ids.items);
	free(header->attributes.items);
	free(header->attribute_of_id.items);
	intern_deinit(&header->ids);
}

static void attribute_add(struct perf_header *header, const struct perf_event_attr *attribute)
{
	array_append(
		&header->attributes,
		(struct perf_attribute){
			.type = attribute->type,
			.period = attribute->sample_period,
			.trailer_fields = attribute->sample_id_all ? attribute->sample_type : 0,
		});
	header->other_clock |= attribute->use_clockid;
}

/* Notes that the events with these @ids have the attribute that was added last. */
static void ids_add(struct perf_header *header, struct cursor ids)
{
	while (cursor_left(&ids) >= 8 && intern_count(&header->ids) < MAX_IDS) {
		if (intern_add(&header->ids, cursor_take(&ids, 8), 8) ==
		    header->attribute_of_id.count)
			array_append(&header->attribute_of_id, header->attributes.count - 1);
	}
}

static void attributes_read(struct perf_header *header, struct perf_input *input,
			    const struct file_header *file)
{
	size_t size = file->attribute_size - sizeof(struct section), ids_left = MAX_IDS;

	for (uint64_t i = 0; i < file->attributes.size / file->attribute_size; i++) {
		uint64_t position = file->attributes.offset + i * file->attribute_size;
		struct perf_event_attr attribute = { 0 };
		struct section ids;

		if (perf_input_read(input, position + size, &ids, sizeof(ids)) != sizeof(ids))
			return;
		perf_input_read(input, position, &attribute, MIN(size, sizeof(attribute)));
		attribute_add(header, &attribute);

		size_t count = MIN(ids.size / 8, ids_left);
		scoped_free uint8_t *bytes = new_array(uint8_t, 8 * count);

		ids_left -= count;
		ids_add(header,
			(struct cursor){
				.data = bytes,
				.size = perf_input_read(input, ids.offset, bytes, 8 * count),
			});
	}
}

static void attribute_record_add(struct perf_header *header, struct cursor body)
{
	struct perf_event_attr attribute = { 0 };
	struct cursor start = body;

	cursor_take(&start, offsetof(struct perf_event_attr, size));

	size_t size = cursor_uint(&start, 4) ?: PERF_ATTR_SIZE_VER0;
	const uint8_t *bytes = cursor_take(&body, size);

	if (!bytes || header->attributes.count >= MAX_ATTRIBUTES)
		return;
	memcpy(&attribute, bytes, MIN(size, sizeof(attribute)));
	attribute_add(header, &attribute);
	ids_add(header, body);
}

static void build_id_add(struct perf_header *header, const struct perf_record *record)
{
	unsigned int mode = record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct cursor body = record->body;
	struct perf_build_id id = { .size = sizeof(id.bytes) };

	cursor_take(&body, sizeof(pid_t));

	const uint8_t *field = cursor_take(&body, 24);

	if (!field || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return;
	memcpy(id.bytes, field, sizeof(id.bytes));
	if (record->header.misc & BUILD_ID_HAS_SIZE)
		id.size = MIN(field[sizeof(id.bytes)], sizeof(id.bytes));
	id.path = allocated(strndup((const char *)field + 24, cursor_left(&body)));
	array_append(&header->build_ids, id);
}

/* The feature is a length, and then the text, padded with zeros. */
static void architecture_add(struct perf_header *header, struct cursor c)
{
	cursor_take(&c, 4);

	size_t size = MIN(cursor_left(&c), sizeof(header->architecture) - 1);

	if (size)
		memcpy(header->architecture, cursor_take(&c, size), size);
}

/*
 * The records are followed by a table with one section for each feature that the file has, in the
 * order of their bits. Returns an empty section if the file lacks the feature, and one at offset
 * UINT64_MAX if the table is cut off.
 */
static struct section feature_find(struct perf_input *input, const struct file_header *file,
				   unsigned int bit)
{
	size_t before = __builtin_popcountll(file->features[0] & ((UINT64_C(1) << bit) - 1));
	uint64_t position = file->data.offset + file->data.size + before * sizeof(struct section);
	struct section section;

	if (!(file->features[0] >> bit & 1))
		return (struct section){ 0 };
	if (perf_input_read(input, position, &section, sizeof(section)) != sizeof(section))
		return (struct section){ .offset = UINT64_MAX };
	return section;
}

static void features_read(struct perf_header *header, struct perf_input *input,
			  const struct file_header *file)
{
	struct section ids = feature_find(input, file, FEATURE_BUILD_ID);
	struct section architecture = feature_find(input, file, FEATURE_ARCHITECTURE);
	scoped(perf_walk_deinit) struct perf_walk walk = { .input = input,
							   .position = ids.offset,
							   .end = ids.offset + ids.size };
	struct perf_record record;
	uint8_t name[4 + sizeof(header->architecture)];

	while (perf_walk_next(&walk, &record))
		build_id_add(header, &record);
	if (walk.cut_off || walk.corrupt || ids.offset > input->size)
		log_warning("the build ids in %s are cut off, so some binaries cannot be checked",
			    input->name);
	architecture_add(header,
			 (struct cursor){
				 .data = name,
				 .size = perf_input_read(input, architecture.offset, name,
							 MIN(architecture.size, sizeof(name))),
			 });
}

int perf_header_read(struct perf_header *header, struct perf_input *input)
{
	struct file_header file = { 0 };
	size_t size = perf_input_read(input, 0, &file, sizeof(file));

	header->data_start = PIPE_HEADER_SIZE;
	header->data_end = input->size;
	if (size >= PIPE_HEADER_SIZE && file.size == PIPE_HEADER_SIZE)
		return 0;
	if (size < sizeof(file) || file.data.offset > input->size)
		return error_set(EBADMSG, "%s is cut off before its first record; copy it again",
				 input->name);
	if (file.size < sizeof(file) || file.data.offset < sizeof(file) ||
	    file.attribute_size < PERF_ATTR_SIZE_VER0 + sizeof(struct section) ||
	    file.attributes.size / file.attribute_size > MAX_ATTRIBUTES)
		return error_set(EBADMSG, "the perf.data header of %s is corrupt; copy it again",
				 input->name);
	attributes_read(header, input, &file);

	header->data_start = file.data.offset;
	/* perf fills in the size, and writes the features, as the last thing that it does. */
	header->unfinished = !file.data.size;
	header->cut_off = file.data.size > input->size - file.data.offset;
	header->is_directory = file.features[0] >> FEATURE_DIRECTORY & 1;
	if (!header->unfinished && !header->cut_off) {
		header->data_end = file.data.offset + file.data.size;
		features_read(header, input, &file);
	}
	return 0;
}

static void trace_info_add(struct perf_header *header, struct cursor body)
{
	header->has_trace_info = true;
	header->trace_kind = cursor_uint(&body, 4);
	cursor_take(&body, 4);
	header->trace_info_size = cursor_left(&body);
	for (size_t i = 0; i < ARRAY_SIZE(header->trace_info); i++)
		header->trace_info[i] = cursor_uint(&body, 8);
}

static void clock_add(struct perf_header *header, struct cursor body)
{
	uint64_t shift = cursor_uint(&body, 8), multiplier = cursor_uint(&body, 8);
	uint64_t zero = cursor_uint(&body, 8);

	if (!body.failed && shift <= PERF_CLOCK_SHIFT)
		header->clock =
			(struct perf_clock){ zero, multiplier << (PERF_CLOCK_SHIFT - shift) };
}

void perf_header_add(struct perf_header *header, const struct perf_record *record)
{
	struct cursor body = record->body;

	if (record->header.type == TOOL_RECORD_ATTRIBUTE)
		attribute_record_add(header, body);
	else if (record->header.type == TOOL_RECORD_BUILD_ID)
		build_id_add(header, record);
	else if (record->header.type == TOOL_RECORD_AUXTRACE_INFO)
		trace_info_add(header, body);
	else if (record->header.type == TOOL_RECORD_TIME_CONVERSION)
		clock_add(header, body);
	else if (record->header.type == TOOL_RECORD_FEATURE &&
		 cursor_uint(&body, 8) == FEATURE_ARCHITECTURE)
		architecture_add(header, body);
}

struct record_trailer perf_header_trailer(const struct perf_header *header, struct cursor *body)
{
	uint64_t fields = header->attributes.count ? header->attributes.items[0].trailer_fields : 0;
	uint32_t id;

	/* If the events differ in their layouts, perf makes each record end with its event's id. */
	if ((fields & PERF_SAMPLE_IDENTIFIER) && cursor_left(body) >= 8 &&
	    intern_find(&header->ids, body->data + body->size - 8, 8, &id))
		fields = header->attributes.items[header->attribute_of_id.items[id]].trailer_fields;
	return record_trailer_take(body, fields);
}
