/*
 * Gathers one stream's packets into records. A record ends with a timestamp or an end packet.
 *
 * A bad byte is skipped, and the record around it goes on. If that byte took the place of the
 * packet that ends a record, the PC of the next record ends it instead.
 */
#pragma once

#include "daemon/sources/perf_data/task_record.h"
#include "daemon/sources/spe/record.h"

/* What was wrong with a set of streams. Starts as zeros. */
struct spe_faults {
	uint64_t bad_bytes;
	uint64_t cut_records; /* within which the data ended or had a gap */
	uint64_t records_without_pc;
	struct perf_losses losses;
};

/* Starts as zeros, apart from the first two fields. */
struct spe_decoder {
	struct spe_faults *faults;
	int cpu; /* -1 if unknown */
	struct spe_scanner scanner;
	struct spe_record record;
	bool record_is_done;
};

/* Completes decoder->record. Returns false if the scanner must be filled first. */
bool spe_decoder_next(struct spe_decoder *decoder);

/* Marks the end of the stream, or a gap in it, once spe_decoder_next() has returned false. */
void spe_decoder_break(struct spe_decoder *decoder);

/* Counts a bad byte. Each of the first few also gets a warning. */
void spe_decoder_report(const struct spe_decoder *decoder, const struct spe_packet *bad);

/* Prints one warning for each kind of fault that occurred. */
void spe_faults_print(const struct spe_faults *faults);
