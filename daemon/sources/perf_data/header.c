#include "daemon/sources/perf_data/header.h"

#include <inttypes.h>
#include <sys/param.h>

#include "daemon/base/log.h"

#define MAX_ATTRIBUTES 4096
#define MAX_IDS (1 << 20)
#define MAX_FEATURE_SIZE (16 << 20)
#define MAX_EVENT_NAME_LENGTH 256
#define BUILD_ID_HAS_SIZE (1 << 15)
#define EVENT_UPDATE_NAME 2

enum {
	FEATURE_BUILD_ID = 2,
	FEATURE_HOST = 3,
	FEATURE_RELEASE = 4,
	FEATURE_ARCHITECTURE = 6,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_DIRECTORY = 24,
	FEATURE_CLOCK_REFERENCE = 29,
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
	array_for_each(attribute, &header->attributes)
		free(attribute->name);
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
			.whole = *attribute,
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
static void text_read(char *text, size_t room, struct cursor c)
{
	cursor_take(&c, 4);

	size_t size = MIN(cursor_left(&c), room - 1);

	if (size)
		memcpy(text, cursor_take(&c, size), size);
}

static void name_set(struct perf_attribute *attribute, const uint8_t *name, size_t size)
{
	if (attribute && name && size && *name && !attribute->name)
		attribute->name =
			allocated(strndup((const char *)name, MIN(size, MAX_EVENT_NAME_LENGTH)));
}

/* Each event has its attribute, a count of ids, its name and those ids, in the header's order. */
static void event_names_add(struct perf_header *header, struct cursor c)
{
	size_t count = cursor_uint(&c, 4), attribute_size = cursor_uint(&c, 4);

	for (size_t i = 0; i < MIN(count, header->attributes.count); i++) {
		cursor_take(&c, attribute_size);

		uint64_t id_count = cursor_uint(&c, 4), size = cursor_uint(&c, 4);

		name_set(&header->attributes.items[i], cursor_take(&c, size), size);
		cursor_take(&c, 8 * id_count);
	}
}

static void event_update_add(struct perf_header *header, struct cursor body)
{
	uint64_t kind = cursor_uint(&body, 8), id = cursor_uint(&body, 8);
	size_t size = cursor_left(&body);

	if (kind == EVENT_UPDATE_NAME)
		name_set(perf_header_attribute(header, id), cursor_take(&body, size), size);
}

static void feature_add(struct perf_header *header, uint64_t feature, struct cursor c)
{
	if (feature == FEATURE_HOST) {
		text_read(header->host, sizeof(header->host), c);
	} else if (feature == FEATURE_RELEASE) {
		text_read(header->release, sizeof(header->release), c);
	} else if (feature == FEATURE_ARCHITECTURE) {
		text_read(header->architecture, sizeof(header->architecture), c);
	} else if (feature == FEATURE_EVENT_NAMES) {
		event_names_add(header, c);
	} else if (feature == FEATURE_CLOCK_REFERENCE) {
		cursor_take(&c, 8); /* a version, and the id of the clock */
		header->reference_date = cursor_uint(&c, 8);
		header->reference_time = cursor_uint(&c, 8);
	}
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
	static const uint8_t others[] = { FEATURE_HOST, FEATURE_RELEASE, FEATURE_ARCHITECTURE,
					  FEATURE_EVENT_NAMES, FEATURE_CLOCK_REFERENCE };
	struct section ids = feature_find(input, file, FEATURE_BUILD_ID);
	scoped(perf_walk_deinit) struct perf_walk walk = { .input = input,
							   .position = ids.offset,
							   .end = ids.offset + ids.size };
	struct perf_record record;

	while (perf_walk_next(&walk, &record))
		build_id_add(header, &record);
	if (walk.cut_off || walk.corrupt || ids.offset > input->size)
		log_warning("the build ids in %s are cut off, so some binaries cannot be checked",
			    input->name);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		struct section section = feature_find(input, file, others[i]);
		size_t size = MIN(section.size, MAX_FEATURE_SIZE);
		scoped_free uint8_t *bytes = new_array(uint8_t, size);

		size = perf_input_read(input, section.offset, bytes, size);
		feature_add(header, others[i], (struct cursor){ .data = bytes, .size = size });
	}
}

int perf_header_read(struct perf_header *header, struct perf_input *input)
{
	struct file_header file = { 0 };
	size_t size = input->is_stream ? 0 : perf_input_read(input, 0, &file, sizeof(file));

	header->data_start = PERF_PIPE_HEADER_SIZE;
	header->data_end = input->size;
	if (input->is_stream ||
	    (size >= PERF_PIPE_HEADER_SIZE && file.size == PERF_PIPE_HEADER_SIZE))
		return 0;
	if (size < sizeof(file) || file.data.offset > input->size)
		return error_set(EBADMSG, "%s is cut off before its first record; copy it again",
				 input->name);
	if (file.size < sizeof(file) || file.data.offset < sizeof(file) ||
	    file.attribute_size < PERF_ATTR_SIZE_VER0 + sizeof(struct section) ||
	    file.attributes.size / file.attribute_size > MAX_ATTRIBUTES)
		return error_set(
			EBADMSG,
			"cannot read %s: it is a perf.data file whose header is corrupt; copy it again",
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

static void feature_record_add(struct perf_header *header, struct cursor body)
{
	uint64_t feature = cursor_uint(&body, 8);

	feature_add(header, feature, body);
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
	else if (record->header.type == TOOL_RECORD_EVENT_UPDATE)
		event_update_add(header, body);
	else if (record->header.type == TOOL_RECORD_FEATURE)
		feature_record_add(header, body);
}

struct perf_attribute *perf_header_attribute(const struct perf_header *header, uint64_t id)
{
	uint32_t index;

	if (!intern_find(&header->ids, &id, sizeof(id), &index))
		return NULL;
	return &header->attributes.items[header->attribute_of_id.items[index]];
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
