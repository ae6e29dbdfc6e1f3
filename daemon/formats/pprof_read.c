#include "daemon/formats/pprof_read.h"

#include <inttypes.h>

#include "daemon/base/error.h"
#include "daemon/formats/pprof_fields.h"
#include "daemon/formats/protobuf.h"
#include "daemon/os/input_file.h"
#include "daemon/profile/fixed_bounds.h"

enum {
	MAX_SAMPLE_TYPES = 256,
	MAX_LABELS = 1024,
	MAX_LINES = 4096
};

/* Inlined ones included: a few bytes can stand for many frames. */
#define MAX_FRAMES (UINT64_C(1) << 29)

/* From the file's ids to ours. Most producers count from 1, which needs no hashing. */
struct id_table {
	const char *kind;
	ARRAY(uint32_t) in_order, others;
	struct intern other_ids;
};

/* The first failure sticks, and what is read after it is thrown away. */
struct reader {
	struct profile *profile;
	int error;
	struct cursor extents[FIELD_COUNT]; /* the part of the file that holds each field */
	ARRAY(string_id) strings;
	struct id_table mappings, functions, locations;
	uint64_t frames;

	ARRAY(struct profile_line) lines;
	ARRAY(struct profile_label) labels;
	ARRAY(uint32_t) stack;
	ARRAY(int64_t) values;
};

#define fail(reader, ...) ((reader)->error = (reader)->error ?: error_set(EBADMSG, __VA_ARGS__))
#define corrupt(reader, format, ...)                                                               \
	fail(reader, "it is corrupt: " format "; copy or record it again", __VA_ARGS__)

static void form_check(struct reader *reader, bool well_formed, const struct field *field)
{
	if (!well_formed)
		corrupt(reader, "the field that ends at byte %zu is malformed",
			field->content.size);
}

static bool limit_check(struct reader *reader, uint64_t count, uint64_t limit, const char *what)
{
	if (count > limit)
		fail(reader, "it has more than the limit of %" PRIu64 " %s", limit, what);
	return count <= limit;
}

static const uint32_t *id_find(const struct id_table *table, uint64_t id)
{
	uint32_t index;

	if (id - 1 < table->in_order.count)
		return &table->in_order.items[id - 1];
	if (intern_find(&table->other_ids, &id, sizeof(id), &index))
		return &table->others.items[index];
	return NULL;
}

static void id_define(struct reader *reader, struct id_table *table, uint64_t id, uint32_t ours)
{
	if (!id) {
		corrupt(reader, "a %s has no id", table->kind);
	} else if (id_find(table, id)) {
		fail(reader,
		     "it has two %ss with the id %" PRIu64
		     "; if profiles were joined with cat, give them one by one",
		     table->kind, id);
	} else if (id == table->in_order.count + 1) {
		array_append(&table->in_order, ours);
	} else {
		intern_add(&table->other_ids, &id, sizeof(id));
		array_append(&table->others, ours);
	}
}

static uint32_t id_resolve(struct reader *reader, const struct id_table *table, uint64_t id)
{
	const uint32_t *ours = id_find(table, id);

	if (!ours)
		corrupt(reader, "it refers to %s %" PRIu64 ", which it lacks", table->kind, id);
	return ours ? *ours : 0;
}

static string_id string_resolve(struct reader *reader, uint64_t index)
{
	if (index < reader->strings.count)
		return reader->strings.items[index];
	if (index)
		corrupt(reader, "it refers to string %" PRIu64 ", which it lacks", index);
	return 0;
}

static void string_read(struct reader *reader, struct field *field)
{
	size_t size = cursor_left(&field->content);

	form_check(reader, field->type == WIRE_BYTES, field);
	if (size && !reader->strings.count)
		corrupt(reader, "%s", "its first string is not empty");
	array_append(&reader->strings,
		     profile_add_text(reader->profile,
				      (const char *)field->content.data + field->content.pos,
				      size));
}

static struct value_type value_type_read(struct reader *reader, struct field *field)
{
	uint64_t v[3] = { 0 };

	form_check(reader, protobuf_numbers(field, v, ARRAY_SIZE(v)), field);
	return (struct value_type){ string_resolve(reader, v[1]), string_resolve(reader, v[2]) };
}

static void sample_type_read(struct reader *reader, struct field *field)
{
	array_append(&reader->profile->sample_types, value_type_read(reader, field));
	limit_check(reader, reader->profile->sample_types.count, MAX_SAMPLE_TYPES, "sample types");
}

static void mapping_read(struct reader *reader, struct field *field)
{
	uint64_t v[11] = { 0 };

	form_check(reader, protobuf_numbers(field, v, ARRAY_SIZE(v)), field);

	struct profile_mapping mapping = {
		.start = v[2],
		.limit = v[3],
		.file_offset = v[4],
		.path = string_resolve(reader, v[5]),
		.build_id = string_resolve(reader, v[6]),
		.flags = (v[7] ? MAPPING_HAS_FUNCTIONS : 0) | (v[8] ? MAPPING_HAS_FILES : 0) |
			 (v[9] ? MAPPING_HAS_LINES : 0) | (v[10] ? MAPPING_HAS_INLINES : 0),
	};

	id_define(reader, &reader->mappings, v[1], profile_add_mapping(reader->profile, mapping));
}

static void function_read(struct reader *reader, struct field *field)
{
	uint64_t v[FUNCTION_DEFINED_IN + 1] = { 0 };

	form_check(reader, protobuf_numbers(field, v, ARRAY_SIZE(v)), field);

	struct profile_function function = {
		.name = string_resolve(reader, v[2]),
		.system_name = string_resolve(reader, v[3]),
		.file = string_resolve(reader, v[4]),
		.start_line = v[5],
		.defined_in = string_resolve(reader, v[FUNCTION_DEFINED_IN]),
	};

	id_define(reader, &reader->functions, v[1],
		  profile_add_function(reader->profile, function));
}

static void line_read(struct reader *reader, struct field *field)
{
	uint64_t v[4] = { 0 };

	form_check(reader, protobuf_numbers(field, v, ARRAY_SIZE(v)), field);

	uint32_t function =
		v[1] ? id_resolve(reader, &reader->functions, v[1])
		     : profile_add_function(reader->profile, (struct profile_function){ 0 });

	array_append(&reader->lines, (struct profile_line){ function, v[2], v[3] });
	limit_check(reader, reader->lines.count, MAX_LINES, "inlined functions at one address");
}

static void location_read(struct reader *reader, struct field *message)
{
	uint64_t v[6] = { 0 };
	struct field field;

	reader->lines.count = 0;
	while (!reader->error && protobuf_next(&message->content, &field)) {
		if (field.number == 4) {
			line_read(reader, &field);
		} else if (field.number < ARRAY_SIZE(v)) {
			form_check(reader, field.type == WIRE_VARINT, &field);
			v[field.number] = field.value;
		}
	}
	form_check(reader, message->type == WIRE_BYTES && !message->content.failed, message);

	/* Some producers write no mappings and yet number one, and pprof lets them. */
	struct profile_location location = {
		.address = v[3],
		.mapping = v[2] && intern_count(&reader->profile->mappings)
				   ? id_resolve(reader, &reader->mappings, v[2])
				   : PROFILE_NO_MAPPING,
		.line_count = reader->lines.count,
		.is_folded = v[5] != 0,
	};

	id_define(reader, &reader->locations, v[1],
		  profile_add_location_like(reader->profile, &location, reader->lines.items));
}

static void label_read(struct reader *reader, struct field *field)
{
	uint64_t v[5] = { 0 };

	form_check(reader, protobuf_numbers(field, v, ARRAY_SIZE(v)), field);
	array_append(&reader->labels,
		     (struct profile_label){ .key = string_resolve(reader, v[1]),
					     .text = string_resolve(reader, v[2]),
					     .number = (int64_t)v[3],
					     .unit = string_resolve(reader, v[4]) });
	limit_check(reader, reader->labels.count, MAX_LABELS, "labels on one sample");
}

/* Takes the next of a repeated number's values, be they packed or not. */
static inline bool number_next(struct reader *reader, struct field *field, uint64_t *value)
{
	if (reader->error || !cursor_left(&field->content))
		return false;
	*value = protobuf_varint(&field->content);
	form_check(reader,
		   !field->content.failed &&
			   (field->type == WIRE_VARINT || field->type == WIRE_BYTES),
		   field);
	return !reader->error;
}

static void sample_read(struct reader *reader, struct field *message)
{
	struct profile *profile = reader->profile;
	size_t width = profile->sample_types.count;
	uint64_t number, frames = 0;
	struct field field;

	reader->stack.count = reader->values.count = reader->labels.count = 0;
	while (!reader->error && protobuf_next(&message->content, &field)) {
		while (field.number == 1 && reader->stack.count <= PROFILE_MAX_DEPTH &&
		       number_next(reader, &field, &number))
			array_append(&reader->stack,
				     id_resolve(reader, &reader->locations, number));
		while (field.number == 2 && reader->values.count <= width &&
		       number_next(reader, &field, &number))
			array_append(&reader->values, (int64_t)number);
		if (field.number == 3)
			label_read(reader, &field);
	}
	form_check(reader, message->type == WIRE_BYTES && !message->content.failed, message);
	if (!width || reader->values.count != width)
		corrupt(reader, "a sample lacks one value for each of the %zu sample types", width);
	if (reader->error)
		return;
	array_for_each(location, &reader->stack)
		frames += profile_location(profile, *location)->line_count ?: 1;
	reader->frames += frames;
	if (limit_check(reader, frames, PROFILE_MAX_DEPTH, "frames in one stack") &&
	    limit_check(reader, reader->frames, MAX_FRAMES, "frames"))
		profile_add_sample(
			profile,
			profile_add_label_set(profile, reader->labels.items, reader->labels.count),
			reader->stack.items, reader->stack.count, reader->values.items);
}

static void period_type_read(struct reader *reader, struct field *field)
{
	reader->profile->period_type = value_type_read(reader, field);
}

static void comment_read(struct reader *reader, struct field *field)
{
	for (uint64_t index; number_next(reader, field, &index);)
		profile_add_comment_id(reader->profile, string_resolve(reader, index));
}

static void scalar_read(struct reader *reader, struct field *field)
{
	struct profile *profile = reader->profile;

	form_check(reader, field->type == WIRE_VARINT, field);
	switch (field->number) {
	case DROP_FRAMES:
		profile->drop_frames = string_resolve(reader, field->value);
		break;
	case KEEP_FRAMES:
		profile->keep_frames = string_resolve(reader, field->value);
		break;
	case DEFAULT_SAMPLE_TYPE:
		profile->default_sample_type = string_resolve(reader, field->value);
		break;
	case DOC_URL:
		profile->doc_url = string_resolve(reader, field->value);
		break;
	case TIME:
		if (profile->time)
			fail(reader, "it is several profiles joined; give them one by one");
		profile->time = (int64_t)field->value;
		break;
	case DURATION:
		profile->duration = (int64_t)field->value;
		break;
	default:
		profile->period = (int64_t)field->value;
	}
}

/* Fields come in any order in the file. In this one, each refers only to those before it. */
static const struct {
	unsigned int number;
	void (*read)(struct reader *reader, struct field *field);
} steps[] = {
	{ TIME, scalar_read },
	{ STRING, string_read },
	{ SAMPLE_TYPE, sample_type_read },
	{ MAPPING, mapping_read },
	{ FUNCTION, function_read },
	{ LOCATION, location_read },
	{ SAMPLE, sample_read },
	{ PERIOD_TYPE, period_type_read },
	{ COMMENT, comment_read },
	{ DROP_FRAMES, scalar_read },
	{ KEEP_FRAMES, scalar_read },
	{ DEFAULT_SAMPLE_TYPE, scalar_read },
	{ DOC_URL, scalar_read },
	{ DURATION, scalar_read },
	{ PERIOD, scalar_read },
};

static void fields_locate(struct reader *reader, struct cursor file)
{
	struct field field;
	size_t start = 0;

	for (; protobuf_next(&file, &field); start = file.pos) {
		if (field.number >= FIELD_COUNT)
			continue;

		struct cursor *extent = &reader->extents[field.number];

		*extent = (struct cursor){ file.data, file.pos, extent->data ? extent->pos : start,
					   false };
	}
	if (file.failed)
		fail(reader,
		     "it is cut off, corrupt or not a profile: no whole field starts at byte %zu; "
		     "copy or record it again",
		     start);
	/* Most producers write the strings last. */
	else if (file.size && !reader->extents[STRING].data)
		fail(reader, "it is cut off or not a profile: it has no strings; copy it again");
}

static void id_table_deinit(struct id_table *table)
{
	free(table->in_order.items);
	free(table->others.items);
	intern_deinit(&table->other_ids);
}

static void reader_deinit(struct reader *reader)
{
	profile_free(reader->profile);
	id_table_deinit(&reader->mappings);
	id_table_deinit(&reader->functions);
	id_table_deinit(&reader->locations);
	free(reader->strings.items);
	free(reader->lines.items);
	free(reader->labels.items);
	free(reader->stack.items);
	free(reader->values.items);
}

int pprof_parse(const uint8_t *bytes, size_t size, struct profile **ret)
{
	scoped(reader_deinit) struct reader reader = {
		.profile = profile_new(),
		.mappings.kind = "mapping",
		.functions.kind = "function",
		.locations.kind = "location",
	};
	struct field field;

	fields_locate(&reader, (struct cursor){ .data = bytes, .size = size });
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		while (!reader.error && protobuf_next(&reader.extents[steps[i].number], &field)) {
			if (field.number == steps[i].number)
				steps[i].read(&reader, &field);
		}
	}
	if (reader.error)
		return reader.error;
	profile_fix_bounds(&reader.profile);
	*ret = take(reader.profile);
	return 0;
}

int pprof_read(int fd, struct profile **ret)
{
	scoped_free byte_array content = { 0 };

	return input_file_read(fd, &content) ?: pprof_parse(content.items, content.count, ret);
}
