#include "daemon/export/pprof_write.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#include "profile.pb-c.h"

/*
 * Protocol buffers that follow one another merge into one. So each sample, location and so on goes
 * out as a Profile of its own, and we never hold a second copy of the whole. pprof's ids are ours
 * plus one.
 */
struct writer {
	const struct profile *profile;
	gzFile file;
	ARRAY(uint8_t) packed;
};

static void part_write(struct writer *writer, const Pprof__Profile *part)
{
	size_t size = pprof__profile__get_packed_size(part);

	writer->packed.count = 0;
	pprof__profile__pack(part, array_extend(&writer->packed, size));
	gzfwrite(writer->packed.items, 1, size, writer->file);
}

/* Writes @item as the only element of the repeated @field. */
#define element_write(writer, field, item)                                                         \
	do {                                                                                       \
		Pprof__Profile part_ = PPROF__PROFILE__INIT;                                       \
		typeof(*part_.field) item_ = (item);                                               \
		part_.n_##field = 1;                                                               \
		part_.field = &item_;                                                              \
		part_write(writer, &part_);                                                        \
	} while (0)

static Pprof__ValueType value_type_convert(struct value_type type)
{
	Pprof__ValueType message = PPROF__VALUE_TYPE__INIT;

	message.type = type.type;
	message.unit = type.unit;
	return message;
}

static void header_write(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	Pprof__ValueType period_type = value_type_convert(profile->period_type);
	Pprof__Profile header = PPROF__PROFILE__INIT;

	array_for_each(type, &profile->sample_types) {
		Pprof__ValueType message = value_type_convert(*type);

		element_write(writer, sample_types, &message);
	}
	header.time_nanos = profile->time;
	header.duration_nanos = profile->duration;
	header.period_type = period_type.type || period_type.unit ? &period_type : NULL;
	header.period = profile->period;
	header.default_sample_type = profile->default_sample_type;
	header.drop_frames = profile->drop_frames;
	header.keep_frames = profile->keep_frames;
	header.doc_url = profile->doc_url;
	part_write(writer, &header);
	array_for_each(comment, &profile->comments)
		element_write(writer, comments, *comment);
}

static void sample_write(struct writer *writer, uint32_t id)
{
	const struct profile *profile = writer->profile;
	const struct profile_sample *sample = profile_sample(profile, id);
	size_t label_count;
	const struct profile_label *set = profile_labels(profile, sample->label_set, &label_count);
	scoped_free uint64_t *location_ids = new_array(uint64_t, sample->depth);
	scoped_free Pprof__Label *labels = new_array(Pprof__Label, label_count);
	scoped_free Pprof__Label **label_list = new_array(Pprof__Label *, label_count);
	Pprof__Sample message = PPROF__SAMPLE__INIT;

	for (size_t i = 0; i < sample->depth; i++)
		location_ids[i] = sample->locations[i] + 1;
	for (size_t i = 0; i < label_count; i++) {
		pprof__label__init(&labels[i]);
		labels[i].key = set[i].key;
		labels[i].text = set[i].text;
		labels[i].number = set[i].number;
		labels[i].unit = (int64_t)set[i].unit;
		label_list[i] = &labels[i];
	}
	message.n_location_ids = sample->depth;
	message.location_ids = location_ids;
	message.n_values = profile->sample_types.count;
	message.values = profile_values(profile, id);
	message.n_labels = label_count;
	message.labels = label_list;
	element_write(writer, samples, &message);
}

static void mapping_write(struct writer *writer, uint32_t id)
{
	const struct profile_mapping *mapping = profile_mapping(writer->profile, id);
	Pprof__Mapping message = PPROF__MAPPING__INIT;

	message.id = id + 1;
	message.start = mapping->start;
	message.limit = mapping->limit;
	message.file_offset = mapping->file_offset;
	message.path = mapping->path;
	message.build_id = mapping->build_id;
	message.has_functions = !!(mapping->flags & MAPPING_HAS_FUNCTIONS);
	message.has_files = !!(mapping->flags & MAPPING_HAS_FILES);
	message.has_lines = !!(mapping->flags & MAPPING_HAS_LINES);
	message.has_inlines = !!(mapping->flags & MAPPING_HAS_INLINES);
	element_write(writer, mappings, &message);
}

static void location_write(struct writer *writer, uint32_t id)
{
	const struct profile_location *location = profile_location(writer->profile, id);
	scoped_free Pprof__Line *lines = new_array(Pprof__Line, location->line_count);
	scoped_free Pprof__Line **line_list = new_array(Pprof__Line *, location->line_count);
	Pprof__Location message = PPROF__LOCATION__INIT;

	for (size_t i = 0; i < location->line_count; i++) {
		pprof__line__init(&lines[i]);
		lines[i].function_id = location->lines[i].function + 1;
		/* Some producers mark an unknown line with a negative number. */
		lines[i].line = (int32_t)location->lines[i].line;
		lines[i].column = (int32_t)location->lines[i].column;
		line_list[i] = &lines[i];
	}
	message.id = id + 1;
	message.mapping_id = location->mapping == PROFILE_NO_MAPPING ? 0 : location->mapping + 1;
	message.address = location->address;
	message.is_folded = location->is_folded;
	message.n_lines = location->line_count;
	message.lines = line_list;
	element_write(writer, locations, &message);
}

static void function_write(struct writer *writer, uint32_t id)
{
	const struct profile_function *function = profile_function(writer->profile, id);
	Pprof__Function message = PPROF__FUNCTION__INIT;

	message.id = id + 1;
	message.name = function->name;
	message.system_name = function->system_name;
	message.file = function->file;
	message.start_line = (int32_t)function->start_line;
	element_write(writer, functions, &message);
}

static void string_write(struct writer *writer, string_id id)
{
	const char *text = profile_string(writer->profile, id);

	element_write(writer, strings, ((ProtobufCBinaryData){ strlen(text), (uint8_t *)text }));
}

static void table_write(struct writer *writer, const struct intern *table,
			void (*entry_write)(struct writer *writer, uint32_t id))
{
	for (size_t id = 0; id < intern_count(table); id++)
		entry_write(writer, id);
}

int pprof_write(const struct profile *profile, int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0), status;

	if (copy < 0)
		return -errno;

	/* The fastest level: the default takes three times as long, to save a fifth of the size. */
	struct writer writer = { .profile = profile, .file = allocated(gzdopen(copy, "wb1")) };

	header_write(&writer);
	table_write(&writer, &profile->samples, sample_write);
	table_write(&writer, &profile->mappings, mapping_write);
	table_write(&writer, &profile->locations, location_write);
	table_write(&writer, &profile->functions, function_write);
	table_write(&writer, &profile->strings, string_write);

	/* After a failed write zlib makes no more system calls, so errno is still that write's. */
	gzflush(writer.file, Z_FINISH);
	gzerror(writer.file, &status);

	int r = status == Z_OK ? 0 : -(errno ?: EIO);

	if (gzclose_w(writer.file) != Z_OK && r == 0)
		r = -(errno ?: EIO);
	free(writer.packed.items);
	return r;
}
