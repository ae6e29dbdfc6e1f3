/*
 * What a perf.data file says about its recording. A file has it in sections around the records; a
 * pipe, in records of their own. Linux's tools/perf/Documentation/perf.data-file-format.txt.
 */
#pragma once

#include "daemon/base/intern.h"
#include "daemon/sources/perf_data/task_record.h"
#include "daemon/sources/perf_data/walk.h"
#include "daemon/sources/spe/clock.h"

#define PERF_MAGIC "PERFILE2"

struct perf_attribute {
	uint32_t type;
	uint64_t period;
	uint64_t trailer_fields; /* a `sample_type` */
};

struct perf_build_id {
	char *path;
	uint8_t bytes[20];
	size_t size;
};

/* Starts as zeros. */
struct perf_header {
	uint64_t data_start, data_end; /* within the file */
	bool cut_off, unfinished;
	bool is_directory; /* its records are in other files */

	ARRAY(struct perf_attribute) attributes;
	struct intern ids; /* of events */
	ARRAY(uint32_t) attribute_of_id;
	ARRAY(struct perf_build_id) build_ids;
	bool names_arm; /* as the machine's architecture */
	struct spe_clock clock;
	bool other_clock; /* the records' times are not those that `clock` leads to */

	bool has_trace_info;
	uint32_t trace_kind;
	uint64_t trace_version, pmu_type;
};

/* Reads the sections of a file that starts with PERF_MAGIC. */
int perf_header_read(struct perf_header *header, struct spe_input *input);
void perf_header_deinit(struct perf_header *header);

/* Takes what it can use from any record. */
void perf_header_add(struct perf_header *header, const struct walked_record *record);

/* Takes the trailer off one of the kernel's records, as the event that made it laid it out. */
struct record_trailer perf_header_trailer(const struct perf_header *header, struct cursor *body);
