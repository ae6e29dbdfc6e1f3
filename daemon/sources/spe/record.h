/* An SPE record: the packets that describe one sampled operation. */
#pragma once

#include "daemon/sources/spe/packet.h"

struct spe_record {
	uint64_t offset; /* in the stream */
	/*
	 * These have a bit for each type of packet, and for each index, that the record holds. The
	 * fields below are undefined if their bit is not set.
	 */
	uint32_t types, address_indexes, counter_indexes;
	bool damaged; /* it has a bad byte or no end, so some packets may have been misread */

	uint8_t operation_class, operation;
	uint32_t context;
	uint64_t events, timestamp, data_source;
	uint16_t counters[SPE_INDEX_COUNT];
	uint64_t addresses[SPE_INDEX_COUNT]; /* whole payloads */
};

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

/* Returns 0 if the record has no such counter. */
static inline uint16_t spe_record_counter(const struct spe_record *record, unsigned int index)
{
	return spe_record_has_counter(record, index) ? record->counters[index] : 0;
}

#define SPE_OPERATION_MASK 0x7ff

/*
 * The operation packet as one number: its class, above its eight bits of payload. A packet's class
 * is at most 3, so class 4 stands for a record without one.
 */
static inline uint32_t spe_record_operation(const struct spe_record *record)
{
	if (!spe_record_has(record, SPE_OPERATION))
		return 4 << 8;
	return record->operation_class << 8 | record->operation;
}

/* The address of an instruction. A packet has no room for its top byte, which this restores. */
static inline uint64_t spe_code_address(uint64_t payload)
{
	unsigned int level = spe_exception_level(payload);
	bool in_kernel = spe_is_non_secure(payload) && (level == 1 || level == 2);

	return spe_address_bits(payload) | (in_kernel ? UINT64_C(0xff) << 56 : 0);
}

static inline bool spe_is_kernel_address(uint64_t code_address)
{
	return code_address >> 63;
}
