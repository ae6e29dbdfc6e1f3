/*
 * What a perf.data file says about its recording. In a file, these facts are in sections before and
 * after the records. In a pipe, they are records themselves.
 */
#pragma once

#include "daemon/base/intern.h"
#include "daemon/sources/perf_data/clock.h"
#include "daemon/sources/perf_data/task_record.h"
#include "daemon/sources/perf_data/walk.h"

struct perf_attribute {
	uint32_t type;
	uint64_t period;
	uint64_t trailer_fields; /* a `sample_type` */
	struct perf_event_attr whole;
	char *name; /* as perf shows it; NULL if the recording does not say */
};

struct perf_build_id {
	char *path;
	uint8_t bytes[20];
	size_t size;
};

/* Starts as zeros. */
struct perf_header {
	uint64_t data_start, data_end; /* within the file */
	bool cut_off;		       /* the file is shorter than its header says */
	bool unfinished;	       /* perf ended before it had completed the header */
	bool is_directory;	       /* its records are in other files */

	ARRAY(struct perf_attribute) attributes;
	struct intern ids; /* of events */
	ARRAY(uint32_t) attribute_of_id;
	ARRAY(struct perf_build_id) build_ids;
	char architecture[16];	    /* as `uname -m` prints it; empty if unknown */
	char host[72], release[72]; /* the same for `uname -n` and `uname -r` */
	/* One instant, in nanoseconds since 1970 and in the records' time. Only -k records it. */
	uint64_t reference_date, reference_time;
	struct perf_clock clock;
	bool other_clock; /* the records were timed by another clock than `clock` gives */

	/* From the AUXTRACE_INFO record: the kind of trace, and the start of its metadata. */
	bool has_trace_info;
	uint32_t trace_kind;
	uint64_t trace_info[4];
	size_t trace_info_size; /* in bytes, of all that the record has */
};

/* Reads the sections of a file. For a pipe, it only finds where the records start. */
int perf_header_read(struct perf_header *header, struct perf_input *input);
void perf_header_deinit(struct perf_header *header);

/* Takes the facts in @record, if it is of a kind that has any. */
void perf_header_add(struct perf_header *header, const struct perf_record *record);

/* Returns the attribute of the event with that @id, or NULL. */
struct perf_attribute *perf_header_attribute(const struct perf_header *header, uint64_t id);

/* Takes the trailer off one of the kernel's records. Its layout depends on the record's event. */
struct record_trailer perf_header_trailer(const struct perf_header *header, struct cursor *body);
