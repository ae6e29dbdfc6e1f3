#include "daemon/sources/spe/file.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/base/log.h"

#define TRACE_KIND_SPE 4
#define LATEST_INFO_VERSION 2

void spe_file_close(struct spe_file *file)
{
	perf_file_close(&file->perf);
}

/* Almost any bytes could be SPE data, so only the likely mistakes are refused. */
static int raw_buffer_open(struct spe_file *file)
{
	static const char cure[] = "give a perf.data file or a raw SPE buffer";
	struct perf_file *perf = &file->perf;
	char magic[SELFMAG] = "";

	if (!perf_input_read(&perf->input, 0, magic, sizeof(magic))) {
		int r = spe_file_finish(file);

		return r < 0 ? r : error_set(ENODATA, "%s is empty; %s", perf->input.name, cure);
	}
	if (!memcmp(magic, ELFMAG, SELFMAG))
		return error_set(ENOTSUP, "%s is a program; %s", perf->input.name, cure);
	file->raw = true;
	array_append(&perf->streams, (struct trace_stream){ .cpu = -1 });
	array_append(&perf->streams.items[0].chunks, 0);
	return 0;
}

static int contents_check(const struct perf_file *file)
{
	static const char *const kinds[] = {
		[1] = "Intel PT",     [2] = "Intel BTS",     [3] = "CoreSight ETM",
		[5] = "s390 CPUM-SF", [6] = "HiSilicon PTT", [7] = "Power VPA-DTL"
	};
	static const char cure[] = "record with `perf record -e arm_spe//`";
	const struct perf_header *header = &file->header;
	const char *name = file->input.name;
	uint32_t kind = header->trace_kind;

	if (header->has_trace_info && kind != TRACE_KIND_SPE)
		return error_set(ENODATA, "%s has no SPE data, but %s trace (type %" PRIu32 "); %s",
				 name, (kind < ARRAY_SIZE(kinds) ? kinds[kind] : NULL) ?: "another",
				 kind, cure);
	if (file->streams.count && !header->has_trace_info)
		return error_set(
			ENODATA,
			"%s has trace data, but no AUXTRACE_INFO record to say that it is SPE's; %s",
			name, cure);
	if (!file->streams.count && header->is_directory)
		return error_set(
			ENOTSUP,
			"%s has no SPE data: it is part of a directory, which we do not read; record without --threads",
			name);
	if (!file->streams.count)
		return error_set(ENODATA, "%s has no SPE data; %s", name,
				 header->has_trace_info
					 ? "SPE was on, so record for longer or with fewer filters"
					 : cure);
	return 0;
}

/*
 * Version 1 of SPE's metadata is two words: the PMU's type and a flag. Later versions start with
 * the version, the size of their header and the PMU's type.
 */
static void metadata_read(struct spe_file *file)
{
	const struct perf_header *header = &file->perf.header;
	bool has_version = header->trace_info_size > 2 * sizeof(uint64_t);
	uint64_t pmu_type = header->trace_info[has_version ? 2 : 0];

	if (has_version && header->trace_info[0] > LATEST_INFO_VERSION)
		log_warning("%s has an AUXTRACE_INFO record of version %" PRIu64
			    ", which is newer than we know; reading it as version %d",
			    file->perf.input.name, header->trace_info[0], LATEST_INFO_VERSION);
	array_for_each(attribute, &header->attributes) {
		if (attribute->type == pmu_type && !file->period)
			file->period = attribute->period;
	}
}

int spe_file_open(struct spe_file *file, const char *path)
{
	*file = (struct spe_file)SPE_FILE_INIT;

	int r = perf_input_open(&file->perf.input, path);

	if (r < 0)
		return r;
	r = perf_file_detect(&file->perf.input);
	if (r < 0)
		return r;
	if (r == 0)
		return raw_buffer_open(file);
	r = perf_file_read(&file->perf);
	if (r < 0)
		return r;
	r = contents_check(&file->perf);
	if (r < 0)
		return r;
	metadata_read(file);
	file->faults.losses = file->perf.losses;
	return 0;
}

struct trace_chunk spe_file_chunk(struct spe_file *file, size_t stream, size_t number)
{
	if (file->raw)
		return (struct trace_chunk){ .size = file->perf.input.size, .tid = -1 };
	return perf_file_chunk(&file->perf, stream, number);
}

void spe_file_for_each_chunk(struct spe_file *file, trace_chunk_visitor *visit, void *context)
{
	if (file->raw)
		visit(context, 0, spe_file_chunk(file, 0, 0));
	else
		perf_file_for_each_chunk(&file->perf, visit, context);
}

bool spe_file_fill(struct spe_file *file, struct trace_chunk *chunk, struct spe_scanner *scanner)
{
	if (!chunk->size)
		return false;

	size_t capacity;
	uint8_t *space = spe_scanner_space(scanner, &capacity);
	size_t size = perf_input_read(&file->perf.input, chunk->position, space,
				      MIN(capacity, chunk->size));

	scanner->size += size;
	chunk->position += size;
	chunk->size -= size;
	return size;
}

int spe_file_finish(const struct spe_file *file)
{
	const struct perf_input *input = &file->perf.input;

	spe_faults_print(&file->faults);
	if (input->error)
		return error_set(input->error, "cannot read %s: %m; copy it again", input->name);
	return 0;
}
