#include "daemon/formats/pprof_read.h"

#include <inttypes.h>
#include <sys/param.h>

#include "daemon/base/error.h"
#include "daemon/formats/pprof_fields.h"
#include "daemon/formats/pprof_times.h"
#include "daemon/formats/protobuf.h"
#include "daemon/os/input_file.h"
#include "daemon/profile/fixed_bounds.h"

enum {
	MAX_SAMPLE_TYPES = 256,
	MAX_LABELS = 1024,
	MAX_LINES = 4096
};

/* This limit includes inlined frames, because a few bytes of a sample can stand for many. */
#define MAX_FRAMES (UINT64_C(1) << 29)

/*
 * Maps the ids in the file to those in the profile. Most producers count up from 1, and such ids
 * need no hashing.
 */
struct id_table {
	const char *kind;
	ARRAY(uint32_t) in_order, others;
	struct intern other_ids;
};

/* Only the first failure is kept. Whatever is parsed after it is thrown away. */
struct parser {
	struct profile *profile;
	int error;
	struct cursor extents[PROFILE_FIELDS_END]; /* the part of the file that holds each field */
	uint64_t scalars[PROFILE_FIELDS_END];
	ARRAY(string_id) strings;
	struct id_table mappings, functions, locations;
	uint64_t frames;
	ARRAY(uint32_t) records; /* the profile's id for each sample of the file */

	ARRAY(struct profile_line) lines;
	ARRAY(struct profile_label) labels;
	ARRAY(uint32_t) stack;
	ARRAY(int64_t) values;
};

#define fail(parser, ...) ((parser)->error = (parser)->error ?: error_set(EBADMSG, __VA_ARGS__))
#define corrupt(parser, format, ...)                                                               \
	fail(parser, "it is corrupt: " format "; copy or record it again", __VA_ARGS__)

static void form_check(struct parser *parser, bool well_formed, const struct field *field)
{
	if (!well_formed)
		corrupt(parser, "the field that ends at byte %zu is malformed",
			field->content.size);
}

static bool limit_check(struct parser *parser, uint64_t count, uint64_t limit, const char *what)
{
	if (count > limit)
		fail(parser, "it has more than the limit of %" PRIu64 " %s", limit, what);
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

static void id_define(struct parser *parser, struct id_table *table, uint64_t id, uint32_t own_id)
{
	if (!id) {
		corrupt(parser, "a %s has no id", table->kind);
	} else if (id_find(table, id)) {
		fail(parser,
		     "it has two %ss with the id %" PRIu64
		     "; if profiles were joined with cat, give them one by one",
		     table->kind, id);
	} else if (id == table->in_order.count + 1) {
		array_append(&table->in_order, own_id);
	} else {
		intern_add(&table->other_ids, &id, sizeof(id));
		array_append(&table->others, own_id);
	}
}

static uint32_t id_resolve(struct parser *parser, const struct id_table *table, uint64_t id)
{
	const uint32_t *own_id = id_find(table, id);

	if (!own_id)
		corrupt(parser, "it refers to %s %" PRIu64 ", which it lacks", table->kind, id);
	return own_id ? *own_id : 0;
}

static string_id string_resolve(struct parser *parser, uint64_t index)
{
	if (index < parser->strings.count)
		return parser->strings.items[index];
	if (index)
		corrupt(parser, "it refers to string %" PRIu64 ", which it lacks", index);
	return 0;
}

static void string_read(struct parser *parser, struct field *field)
{
	size_t size = cursor_left(&field->content);

	form_check(parser, field->type == WIRE_BYTES, field);
	if (size && !parser->strings.count)
		corrupt(parser, "%s", "its first string is not empty");
	array_append(&parser->strings,
		     profile_add_text(parser->profile,
				      (const char *)field->content.data + field->content.pos,
				      size));
}

static struct value_type value_type_read(struct parser *parser, struct field *field)
{
	uint64_t v[VALUE_TYPE_FIELDS_END] = { 0 };

	form_check(parser, protobuf_numbers(field, v, ARRAY_SIZE(v)), field);
	return (struct value_type){ string_resolve(parser, v[VALUE_TYPE_FIELD_TYPE]),
				    string_resolve(parser, v[VALUE_TYPE_FIELD_UNIT]) };
}

static void sample_type_read(struct parser *parser, struct field *field)
{
	array_append(&parser->profile->sample_types, value_type_read(parser, field));
	limit_check(parser, parser->profile->sample_types.count, MAX_SAMPLE_TYPES, "sample types");
}

static void mapping_read(struct parser *parser, struct field *field)
{
	uint64_t v[MAPPING_FIELDS_END] = { 0 };

	form_check(parser, protobuf_numbers(field, v, ARRAY_SIZE(v)), field);

	struct profile_mapping mapping = {
		.start = v[MAPPING_FIELD_START],
		.limit = v[MAPPING_FIELD_LIMIT],
		.file_offset = v[MAPPING_FIELD_FILE_OFFSET],
		.path = string_resolve(parser, v[MAPPING_FIELD_PATH]),
		.build_id = string_resolve(parser, v[MAPPING_FIELD_BUILD_ID]),
		.flags = (v[MAPPING_FIELD_HAS_FUNCTIONS] ? MAPPING_HAS_FUNCTIONS : 0) |
			 (v[MAPPING_FIELD_HAS_FILES] ? MAPPING_HAS_FILES : 0) |
			 (v[MAPPING_FIELD_HAS_LINES] ? MAPPING_HAS_LINES : 0) |
			 (v[MAPPING_FIELD_HAS_INLINES] ? MAPPING_HAS_INLINES : 0),
	};

	id_define(parser, &parser->mappings, v[MAPPING_FIELD_ID],
		  profile_add_mapping(parser->profile, mapping));
}

static void function_read(struct parser *parser, struct field *field)
{
	uint64_t v[FUNCTION_FIELDS_END] = { 0 };

	form_check(parser, protobuf_numbers(field, v, ARRAY_SIZE(v)), field);

	struct profile_function function = {
		.name = string_resolve(parser, v[FUNCTION_FIELD_NAME]),
		.system_name = string_resolve(parser, v[FUNCTION_FIELD_SYSTEM_NAME]),
		.file = string_resolve(parser, v[FUNCTION_FIELD_FILE]),
		.start_line = v[FUNCTION_FIELD_START_LINE],
		.defined_in = string_resolve(parser, v[FUNCTION_FIELD_DEFINED_IN]),
	};

	id_define(parser, &parser->functions, v[FUNCTION_FIELD_ID],
		  profile_add_function(parser->profile, function));
}

static void line_read(struct parser *parser, struct field *field)
{
	uint64_t v[LINE_FIELDS_END] = { 0 };

	form_check(parser, protobuf_numbers(field, v, ARRAY_SIZE(v)), field);

	uint32_t function =
		v[LINE_FIELD_FUNCTION]
			? id_resolve(parser, &parser->functions, v[LINE_FIELD_FUNCTION])
			: profile_add_function(parser->profile, (struct profile_function){ 0 });

	array_append(&parser->lines,
		     (struct profile_line){ function, v[LINE_FIELD_LINE], v[LINE_FIELD_COLUMN],
					    v[LINE_FIELD_DISCRIMINATOR] });
	limit_check(parser, parser->lines.count, MAX_LINES, "inlined functions at one address");
}

static void location_read(struct parser *parser, struct field *message)
{
	uint64_t v[LOCATION_FIELDS_END] = { 0 };
	struct field field;

	parser->lines.count = 0;
	while (!parser->error && protobuf_next(&message->content, &field)) {
		if (field.number == LOCATION_FIELD_LINE) {
			line_read(parser, &field);
		} else if (field.number < ARRAY_SIZE(v)) {
			form_check(parser, field.type == WIRE_VARINT, &field);
			v[field.number] = field.value;
		}
	}
	form_check(parser, message->type == WIRE_BYTES && !message->content.failed, message);

	/* Some producers write no mappings and yet refer to one, and pprof accepts that. */
	struct profile_location location = {
		.address = v[LOCATION_FIELD_ADDRESS],
		.mapping =
			v[LOCATION_FIELD_MAPPING] && intern_count(&parser->profile->mappings)
				? id_resolve(parser, &parser->mappings, v[LOCATION_FIELD_MAPPING])
				: PROFILE_NO_MAPPING,
		.line_count = parser->lines.count,
		.is_folded = v[LOCATION_FIELD_IS_FOLDED] != 0,
	};

	id_define(parser, &parser->locations, v[LOCATION_FIELD_ID],
		  profile_add_location_like(parser->profile, &location, parser->lines.items));
}

static void label_read(struct parser *parser, struct field *field)
{
	uint64_t v[LABEL_FIELDS_END] = { 0 };

	form_check(parser, protobuf_numbers(field, v, ARRAY_SIZE(v)), field);
	array_append(&parser->labels,
		     (struct profile_label){ .key = string_resolve(parser, v[LABEL_FIELD_KEY]),
					     .text = string_resolve(parser, v[LABEL_FIELD_TEXT]),
					     .number = (int64_t)v[LABEL_FIELD_NUMBER],
					     .unit = string_resolve(parser, v[LABEL_FIELD_UNIT]) });
	limit_check(parser, parser->labels.count, MAX_LABELS, "labels on one sample");
}

/* Reads the next value of a repeated number, which may be packed or not. */
static inline bool number_next(struct parser *parser, struct field *field, uint64_t *value)
{
	if (parser->error || !cursor_left(&field->content))
		return false;
	*value = protobuf_varint(&field->content);
	form_check(parser,
		   !field->content.failed &&
			   (field->type == WIRE_VARINT || field->type == WIRE_BYTES),
		   field);
	return !parser->error;
}

static void sample_read(struct parser *parser, struct field *message)
{
	struct profile *profile = parser->profile;
	size_t width = profile->sample_types.count;
	uint64_t number, frames = 0;
	struct field field;

	parser->stack.count = parser->values.count = parser->labels.count = 0;
	while (!parser->error && protobuf_next(&message->content, &field)) {
		while (field.number == SAMPLE_FIELD_LOCATION &&
		       parser->stack.count <= PROFILE_MAX_DEPTH &&
		       number_next(parser, &field, &number))
			array_append(&parser->stack,
				     id_resolve(parser, &parser->locations, number));
		while (field.number == SAMPLE_FIELD_VALUE && parser->values.count <= width &&
		       number_next(parser, &field, &number))
			array_append(&parser->values, (int64_t)number);
		if (field.number == SAMPLE_FIELD_LABEL)
			label_read(parser, &field);
	}
	form_check(parser, message->type == WIRE_BYTES && !message->content.failed, message);
	if (!width || parser->values.count != width)
		corrupt(parser, "a sample lacks one value for each of the %zu sample types", width);
	if (parser->error)
		return;
	array_for_each(location, &parser->stack)
		frames += profile_location(profile, *location)->line_count ?: 1;
	parser->frames += frames;
	if (limit_check(parser, frames, PROFILE_MAX_DEPTH, "frames in one stack") &&
	    limit_check(parser, parser->frames, MAX_FRAMES, "frames"))
		array_append(&parser->records,
			     profile_add_sample(profile,
						profile_add_label_set(profile, parser->labels.items,
								      parser->labels.count),
						parser->stack.items, parser->stack.count,
						parser->values.items));
}

static void period_type_read(struct parser *parser, struct field *field)
{
	parser->profile->period_type = value_type_read(parser, field);
}

static void comment_read(struct parser *parser, struct field *field)
{
	for (uint64_t index; number_next(parser, field, &index);)
		profile_add_comment_id(parser->profile, string_resolve(parser, index));
}

static void scalar_read(struct parser *parser, struct field *field)
{
	form_check(parser, field->type == WIRE_VARINT, field);
	if (field->number == PROFILE_FIELD_TIME && parser->scalars[PROFILE_FIELD_TIME])
		fail(parser, "it is several profiles joined; give them one by one");
	parser->scalars[field->number] = field->value;
}

static void scalars_apply(struct parser *parser)
{
	struct profile *profile = parser->profile;
	const uint64_t *v = parser->scalars;

	profile->drop_frames = string_resolve(parser, v[PROFILE_FIELD_DROP_FRAMES]);
	profile->keep_frames = string_resolve(parser, v[PROFILE_FIELD_KEEP_FRAMES]);
	profile->default_sample_type = string_resolve(parser, v[PROFILE_FIELD_DEFAULT_SAMPLE_TYPE]);
	profile->doc_url = string_resolve(parser, v[PROFILE_FIELD_DOC_URL]);
	profile->time = (int64_t)v[PROFILE_FIELD_TIME];
	profile->duration = (int64_t)v[PROFILE_FIELD_DURATION];
	profile->period = (int64_t)v[PROFILE_FIELD_PERIOD];
}

/*
 * The fields of a file come in any order. They are parsed in this order, in which each refers only
 * to those before it.
 */
static const struct {
	unsigned int number;
	void (*read)(struct parser *parser, struct field *field);
} steps[] = {
	{ PROFILE_FIELD_TIME, scalar_read },
	{ PROFILE_FIELD_STRING, string_read },
	{ PROFILE_FIELD_SAMPLE_TYPE, sample_type_read },
	{ PROFILE_FIELD_MAPPING, mapping_read },
	{ PROFILE_FIELD_FUNCTION, function_read },
	{ PROFILE_FIELD_LOCATION, location_read },
	{ PROFILE_FIELD_SAMPLE, sample_read },
	{ PROFILE_FIELD_PERIOD_TYPE, period_type_read },
	{ PROFILE_FIELD_COMMENT, comment_read },
	{ PROFILE_FIELD_DROP_FRAMES, scalar_read },
	{ PROFILE_FIELD_KEEP_FRAMES, scalar_read },
	{ PROFILE_FIELD_DEFAULT_SAMPLE_TYPE, scalar_read },
	{ PROFILE_FIELD_DOC_URL, scalar_read },
	{ PROFILE_FIELD_DURATION, scalar_read },
	{ PROFILE_FIELD_PERIOD, scalar_read },
};

static void fields_locate(struct parser *parser, struct cursor file)
{
	struct field field;
	size_t start = 0;

	for (; protobuf_next(&file, &field); start = file.pos) {
		if (field.number >= PROFILE_FIELDS_END)
			continue;

		struct cursor *extent = &parser->extents[field.number];

		*extent = (struct cursor){ file.data, file.pos, extent->data ? extent->pos : start,
					   false };
	}
	if (file.failed)
		fail(parser,
		     "it is cut off, corrupt or not a profile: no whole field starts at byte %zu; "
		     "copy it again, or unpack it if it is packed with anything but gzip",
		     start);
	/* Most producers write the strings last, so a file that is cut off tends to lack them. */
	else if (file.size && !parser->extents[PROFILE_FIELD_STRING].data)
		fail(parser, "it is cut off or not a profile: it has no strings; copy it again");
}

static void id_table_deinit(struct id_table *table)
{
	free(table->in_order.items);
	free(table->others.items);
	intern_deinit(&table->other_ids);
}

static void parser_deinit(struct parser *parser)
{
	profile_free(parser->profile);
	id_table_deinit(&parser->mappings);
	id_table_deinit(&parser->functions);
	id_table_deinit(&parser->locations);
	free(parser->strings.items);
	free(parser->records.items);
	free(parser->lines.items);
	free(parser->labels.items);
	free(parser->stack.items);
	free(parser->values.items);
}

/*
 * A merge by pprof keeps only one of equal comments, so its account lacks each file that had the
 * same counts as another. Their samples are still there, and are counted back in.
 */
static void account_complete(struct profile *profile)
{
	struct account *account = &profile->account;
	bool has_counts = profile->sample_types.count && profile_find_type(profile, "samples") == 0;

	if (!account->has_samples || !has_counts || profile->base_account.has_samples)
		return;

	int64_t count = profile_sample_count(profile);
	uint64_t missing = count > 0 ? count - MIN(account->written, (uint64_t)count) : 0;

	account_add(account, &(struct account){ .taken = missing, .written = missing });
}

/* Another producer may use the number of this field for something else, so its type is checked. */
static void times_read(struct parser *parser)
{
	struct field field;

	if (protobuf_next(&parser->extents[PROFILE_FIELD_TIMES], &field) &&
	    field.type == WIRE_BYTES)
		times_decode(parser->profile, field.content, parser->records.items,
			     parser->records.count);
}

int pprof_parse(const uint8_t *bytes, size_t size, struct profile **ret)
{
	scoped(parser_deinit) struct parser parser = {
		.profile = profile_new(),
		.mappings.kind = "mapping",
		.functions.kind = "function",
		.locations.kind = "location",
	};
	struct field field;

	fields_locate(&parser, (struct cursor){ .data = bytes, .size = size });
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		while (!parser.error && protobuf_next(&parser.extents[steps[i].number], &field)) {
			if (field.number == steps[i].number)
				steps[i].read(&parser, &field);
		}
	}
	scalars_apply(&parser);
	if (parser.error)
		return parser.error;
	times_read(&parser);
	account_complete(parser.profile);
	profile_fix_bounds(&parser.profile);
	*ret = take(parser.profile);
	return 0;
}

int pprof_read(int fd, struct profile **ret)
{
	scoped_free struct bytes content = { 0 };
	int r = input_file_read(fd, &content);

	return r < 0 ? r : pprof_parse(content.items, content.count, ret);
}
