/* Loads bpf/probes.bpf.c, attaches it to the points of a probe, and weighs its samples. */
#pragma once

#include "daemon/process/live_processes.h"
#include "daemon/sources/bpf/sample_record.h"
#include "daemon/sources/bpf/sampler.h"
#include "daemon/sources/probes/probe.h"

struct probes;

/* Stores the sample types that follow `samples/count`, and returns the number of all. */
size_t probe_types(const struct probe *probe, struct sample_type types[MAX_SAMPLE_VALUES]);

/*
 * The @processes must be those of the target. Both they and @options must outlive the result, which
 * is set even if this fails.
 */
int probes_open(struct sampler *sampler, const struct capture_options *options,
		struct live_processes *processes, struct probes **result);
void probes_close(struct probes *probes);
void probes_enable(struct probes *probes, bool enabled);

/* Sets the values of a sample. Returns false if its record is not valid. */
bool probes_weigh(struct probes *probes, struct parsed_sample *parsed);

/* Call it after each drain. It follows new processes, and detaches a probe that costs too much. */
void probes_maintain(struct probes *probes, uint64_t now);

/* Fills in the counts that are about the probe. */
void probes_count(const struct probes *probes, struct capture_counts *counts);
