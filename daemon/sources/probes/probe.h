/* A probe is the places in the kernel or in a file at which a run takes its samples. */
#pragma once

#include "daemon/sources/options.h"

enum probe_kind {
	PROBE_TRACEPOINT,
	PROBE_UPROBE, /* also a USDT probe */
	PROBE_MEMORY, /* page faults, and the tracepoints of the calls that map memory */
};

struct probe_point {
	uint64_t place;	    /* a tracepoint's id, or an offset in the file */
	uint64_t semaphore; /* the offset of a USDT probe's counter, or 0 */
	union probe_site site;
};

struct probe {
	enum probe_kind kind;
	const char *name; /* as it was typed */
	struct {
		char *name; /* of the argument; NULL if hits have no value */
		const char *unit;
	} weight;
	bool has_kernel_frames;
	int file;
	bool is_stepped; /* the kernel must single-step the instruction at some point */
	ARRAY(struct probe_point) points;
};

void probe_free(struct probe *probe);

/* Makes @options those of a run that samples @probe. */
void probe_use(const struct probe *probe, struct capture_options *options);
