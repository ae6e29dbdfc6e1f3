/*
 * Gathers one stream's packets into records. A record describes one sampled operation, and ends
 * with a timestamp or an end packet.
 *
 * A bad byte costs only itself: the record around it goes on. If it took the place of the packet
 * that ends a record, the next record's PC ends that one.
 */
#pragma once

#include "daemon/sources/spe/packet.h"

struct spe_record {
	uint64_t offset; /* in the stream */
	/* A bit for each packet type, and for each index. Only those fields below have a value. */
	uint32_t types, address_indexes, counter_indexes;
	bool damaged; /* it had a bad byte, or no end: what followed may have been misread */

	uint8_t operation_class, operation;
	uint32_t context;
	uint64_t events, timestamp, data_source;
	uint16_t counters[SPE_INDEX_COUNT];
	uint64_t addresses[SPE_INDEX_COUNT]; /* whole payloads */
};

/* What was wrong with a set of streams. Starts as zeros. */
struct spe_faults {
	uint64_t bad_bytes;
	uint64_t cut_records; /* that the data ended or broke off within */
	/* As the kernel marked them: it stopped for lack of room, or skipped samples. */
	uint64_t truncated_chunks, collided_chunks;
	uint64_t lost_task_records;
};

/* Starts as zeros, apart from the first two. */
struct spe_decoder {
	struct spe_faults *faults;
	int cpu; /* -1 if unknown */
	struct spe_scanner scanner;
	struct spe_record record;
	bool record_is_done;
};

/* Completes decoder->record. False if the scanner must be filled first. */
bool spe_decoder_next(struct spe_decoder *decoder);

/* Call it, once that has returned false, where the stream ends or has a gap. */
void spe_decoder_break(struct spe_decoder *decoder);

/* Counts a bad byte, and gives the first few a warning of their own. */
void spe_decoder_report(const struct spe_decoder *decoder, const struct spe_packet *bad);

/* A warning for each kind of fault that there was. */
void spe_faults_print(const struct spe_faults *faults);

static inline bool spe_record_has(const struct spe_record *record, enum spe_packet_type type)
{
	return record->types >> type & 1;
}

static inline bool spe_record_has_address(const struct spe_record *record, unsigned int index)
{
	return record->address_indexes >> index & 1;
}

static inline bool spe_record_has_counter(const struct spe_record *record, unsigned int index)
{
	return record->counter_indexes >> index & 1;
}

/* An instruction's address as programs know it. The packet has no room for the kernel's top byte.
 */
static inline uint64_t spe_code_address(uint64_t payload)
{
	unsigned int level = spe_exception_level(payload);
	bool in_kernel = spe_is_non_secure(payload) && (level == 1 || level == 2);

	return spe_address_bits(payload) | (in_kernel ? UINT64_C(0xff) << 56 : 0);
}
