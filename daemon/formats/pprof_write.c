/*
 * The fields are encoded by hand, because protobuf-c's table-driven encoder took longer than the
 * compression. An id in the file is the profile's id plus one.
 */
#include "daemon/formats/pprof_write.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/formats/pprof_fields.h"
#include "daemon/formats/pprof_times.h"
#include "daemon/formats/protobuf_write.h"

/* The fastest level that compresses. */
#define COMPRESSION_LEVEL 1

struct writer {
	const struct profile *profile;
	struct bytes encoded;
	ARRAY(const char *) account_lines; /* comments whose strings follow the profile's own */
	struct encoded_times times;
	uint32_t label_set; /* of the last sample, which the next usually shares */
	struct bytes labels;
};

static void value_type_put(struct writer *writer, unsigned int field, struct value_type type)
{
	struct bytes *out = &writer->encoded;
	size_t start = nested_begin(out, field);

	number_put(out, VALUE_TYPE_FIELD_TYPE, type.type);
	number_put(out, VALUE_TYPE_FIELD_UNIT, type.unit);
	nested_end(out, start);
}

static void comment_put(struct writer *writer, uint64_t string)
{
	struct bytes *out = &writer->encoded;
	size_t start = nested_begin(out, PROFILE_FIELD_COMMENT);

	varint_put(out, string);
	nested_end(out, start);
}

static void header_put(struct writer *writer)
{
	struct bytes *out = &writer->encoded;
	const struct profile *profile = writer->profile;

	array_for_each(type, &profile->sample_types)
		value_type_put(writer, PROFILE_FIELD_SAMPLE_TYPE, *type);
	number_put(out, PROFILE_FIELD_DROP_FRAMES, profile->drop_frames);
	number_put(out, PROFILE_FIELD_KEEP_FRAMES, profile->keep_frames);
	number_put(out, PROFILE_FIELD_TIME, profile->time);
	number_put(out, PROFILE_FIELD_DURATION, profile->duration);
	if (profile->period_type.type || profile->period_type.unit)
		value_type_put(writer, PROFILE_FIELD_PERIOD_TYPE, profile->period_type);
	number_put(out, PROFILE_FIELD_PERIOD, profile->period);
	number_put(out, PROFILE_FIELD_DEFAULT_SAMPLE_TYPE, profile->default_sample_type);
	number_put(out, PROFILE_FIELD_DOC_URL, profile->doc_url);
	for (size_t i = 0; i < writer->account_lines.count; i++)
		comment_put(writer, intern_count(&profile->strings) + i);
	array_for_each(comment, &profile->comments)
		comment_put(writer, *comment);
}

static void labels_encode(struct writer *writer, uint32_t label_set)
{
	struct bytes *out = &writer->labels;
	size_t count;
	const struct profile_label *labels = profile_labels(writer->profile, label_set, &count);

	writer->label_set = label_set;
	out->count = 0;
	for (size_t i = 0; i < count; i++) {
		size_t start = nested_begin(out, SAMPLE_FIELD_LABEL);

		number_put(out, LABEL_FIELD_KEY, labels[i].key);
		number_put(out, LABEL_FIELD_TEXT, labels[i].text);
		number_put(out, LABEL_FIELD_NUMBER, labels[i].number);
		number_put(out, LABEL_FIELD_UNIT, labels[i].unit);
		nested_end(out, start);
	}
}

static void sample_put(struct writer *writer, uint32_t place)
{
	struct bytes *out = &writer->encoded;
	const struct profile *profile = writer->profile;
	uint32_t id = writer->times.order.items[place];
	const struct profile_sample *sample = profile_sample(profile, id);
	size_t start = nested_begin(out, SAMPLE_FIELD_LOCATION);

	for (size_t i = 0; i < sample->depth; i++)
		varint_put(out, sample->locations[i] + 1);
	nested_end(out, start);

	start = nested_begin(out, SAMPLE_FIELD_VALUE);
	for (size_t i = 0; i < profile->sample_types.count; i++)
		varint_put(out, profile_values(profile, id)[i]);
	nested_end(out, start);

	if (!place || sample->label_set != writer->label_set)
		labels_encode(writer, sample->label_set);
	bytes_append(out, writer->labels.items, writer->labels.count);
}

static void mapping_put(struct writer *writer, uint32_t id)
{
	struct bytes *out = &writer->encoded;
	const struct profile_mapping *mapping = profile_mapping(writer->profile, id);

	number_put(out, MAPPING_FIELD_ID, id + 1);
	number_put(out, MAPPING_FIELD_START, mapping->start);
	number_put(out, MAPPING_FIELD_LIMIT, mapping->limit);
	number_put(out, MAPPING_FIELD_FILE_OFFSET, mapping->file_offset);
	number_put(out, MAPPING_FIELD_PATH, mapping->path);
	number_put(out, MAPPING_FIELD_BUILD_ID, mapping->build_id);
	number_put(out, MAPPING_FIELD_HAS_FUNCTIONS, !!(mapping->flags & MAPPING_HAS_FUNCTIONS));
	number_put(out, MAPPING_FIELD_HAS_FILES, !!(mapping->flags & MAPPING_HAS_FILES));
	number_put(out, MAPPING_FIELD_HAS_LINES, !!(mapping->flags & MAPPING_HAS_LINES));
	number_put(out, MAPPING_FIELD_HAS_INLINES, !!(mapping->flags & MAPPING_HAS_INLINES));
}

static void location_put(struct writer *writer, uint32_t id)
{
	struct bytes *out = &writer->encoded;
	const struct profile_location *location = profile_location(writer->profile, id);

	number_put(out, LOCATION_FIELD_ID, id + 1);
	number_put(out, LOCATION_FIELD_MAPPING,
		   location->mapping == PROFILE_NO_MAPPING ? 0 : location->mapping + 1);
	number_put(out, LOCATION_FIELD_ADDRESS, location->address);
	for (size_t i = 0; i < location->line_count; i++) {
		size_t start = nested_begin(out, LOCATION_FIELD_LINE);

		number_put(out, LINE_FIELD_FUNCTION, location->lines[i].function + 1);
		/* Some producers mark an unknown line with a negative number. */
		number_put(out, LINE_FIELD_LINE, (int32_t)location->lines[i].line);
		number_put(out, LINE_FIELD_COLUMN, (int32_t)location->lines[i].column);
		number_put(out, LINE_FIELD_DISCRIMINATOR, location->lines[i].discriminator);
		nested_end(out, start);
	}
	number_put(out, LOCATION_FIELD_IS_FOLDED, location->is_folded);
}

static void function_put(struct writer *writer, uint32_t id)
{
	struct bytes *out = &writer->encoded;
	const struct profile_function *function = profile_function(writer->profile, id);

	number_put(out, FUNCTION_FIELD_ID, id + 1);
	number_put(out, FUNCTION_FIELD_NAME, function->name);
	number_put(out, FUNCTION_FIELD_SYSTEM_NAME, function->system_name);
	number_put(out, FUNCTION_FIELD_FILE, function->file);
	number_put(out, FUNCTION_FIELD_START_LINE, (int32_t)function->start_line);
	number_put(out, FUNCTION_FIELD_DEFINED_IN, function->defined_in);
}

static void string_put(struct writer *writer, string_id id)
{
	size_t own = intern_count(&writer->profile->strings);
	const char *text = id < own ? profile_string(writer->profile, id)
				    : writer->account_lines.items[id - own];

	bytes_append(&writer->encoded, text, strlen(text));
}

static void table_put(struct writer *writer, unsigned int field, size_t count,
		      void (*entry_put)(struct writer *writer, uint32_t id))
{
	for (size_t id = 0; id < count; id++) {
		size_t start = nested_begin(&writer->encoded, field);

		entry_put(writer, id);
		nested_end(&writer->encoded, start);
	}
}

static void times_put(struct writer *writer, uint32_t id)
{
	(void)id;
	for (size_t field = 1; field < TIMES_FIELDS_END; field++) {
		const struct bytes *numbers = &writer->times.fields[field];

		bytes_put(&writer->encoded, field, numbers->items, numbers->count);
	}
}

static struct bytes profile_encode(const struct profile *profile)
{
	struct writer writer = { .profile = profile, .times = times_encode(profile) };
	scoped_free char *accounts = profile_account_comments(profile);

	for (char *rest = accounts, *line; (line = strtok_r(rest, "\n", &rest));)
		array_append(&writer.account_lines, line);
	header_put(&writer);
	table_put(&writer, PROFILE_FIELD_SAMPLE, intern_count(&profile->samples), sample_put);
	table_put(&writer, PROFILE_FIELD_MAPPING, intern_count(&profile->mappings), mapping_put);
	table_put(&writer, PROFILE_FIELD_LOCATION, intern_count(&profile->locations), location_put);
	table_put(&writer, PROFILE_FIELD_FUNCTION, intern_count(&profile->functions), function_put);
	table_put(&writer, PROFILE_FIELD_TIMES, profile->times.state == TIMES_KNOWN, times_put);
	table_put(&writer, PROFILE_FIELD_STRING,
		  intern_count(&profile->strings) + writer.account_lines.count, string_put);
	free(writer.account_lines.items);
	free(writer.labels.items);
	encoded_times_deinit(&writer.times);
	return writer.encoded;
}

int pprof_write(const struct profile *profile, int fd)
{
	scoped_free struct bytes plain = profile_encode(profile);
	struct libdeflate_compressor *compressor =
		allocated(libdeflate_alloc_compressor(COMPRESSION_LEVEL));
	size_t size = libdeflate_gzip_compress_bound(compressor, plain.count);
	scoped_free char *packed = allocated(malloc(size));

	size = libdeflate_gzip_compress(compressor, plain.items, plain.count, packed, size);
	libdeflate_free_compressor(compressor);

	scoped(file_drop) FILE *file = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");

	return file && fwrite(packed, size, 1, file) == 1 && fflush(file) == 0 ? 0 : -errno;
}

int pprof_write_memfd(const struct profile *profile)
{
	scoped_fd file = memfd_create("unspool-profile", MFD_CLOEXEC);
	int r = file < 0 ? -errno : pprof_write(profile, file);

	return r < 0 ? r : take_fd(file);
}
