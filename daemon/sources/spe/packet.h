/*
 * The packets of Arm's Statistical Profiling Extension, and a scanner that cuts a stream into them.
 *
 * A packet is a header of one or two bytes, followed by a little-endian payload whose size the
 * header gives. So a packet can be stepped over, and kept, even if its meaning is unknown.
 *
 * The stream may arrive in pieces of any size. A packet that a piece splits waits for the next
 * piece.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SPE_MAX_PACKET_SIZE 16 /* of a run of padding; others have at most 10 bytes */
#define SPE_INDEX_COUNT 32
#define SPE_SCANNER_CAPACITY (32 << 10)

enum spe_packet_type {
	SPE_BAD, /* one byte that starts no packet */
	SPE_PAD,
	SPE_END,
	SPE_TIMESTAMP,
	SPE_ADDRESS,
	SPE_COUNTER,
	SPE_CONTEXT,
	SPE_OPERATION,
	SPE_EVENTS,
	SPE_DATA_SOURCE,
};

enum spe_address_index {
	SPE_PC,
	SPE_BRANCH_TARGET,
	SPE_DATA_VIRTUAL,
	SPE_DATA_PHYSICAL,
	SPE_PREVIOUS_TARGET,
	SPE_KNOWN_ADDRESSES,
};

enum spe_counter_index {
	SPE_TOTAL_LATENCY,
	SPE_ISSUE_LATENCY,
	SPE_TRANSLATION_LATENCY,
	SPE_KNOWN_COUNTERS,
};

/* The numbers of some bits in the payload of an events packet. */
enum spe_event {
	SPE_EVENT_L1D_REFILL = 3,
	SPE_EVENT_TLB_WALK = 5,
	SPE_EVENT_MISPREDICTED = 7,
	SPE_EVENT_LLC_MISS = 9,
	SPE_EVENT_MISALIGNED = 11,
	SPE_EVENT_PARTIAL_PREDICATE = 17,
	SPE_EVENT_EMPTY_PREDICATE = 18,
};

struct spe_packet {
	enum spe_packet_type type;
	unsigned int index; /* of an address, a counter or a context; an operation's class */
	uint64_t payload;
	uint64_t offset;      /* in the stream */
	const uint8_t *bytes; /* valid until the scanner is next filled */
	size_t size;
};

/* Starts as zeros. */
struct spe_scanner {
	uint8_t *buffer;
	size_t pos, size;
	uint64_t offset; /* of buffer[0], in the stream */
	/*
	 * Cut the stream as perf does for its listing. A run of padding is then one packet, and an
	 * alignment packet close to the end is bad.
	 */
	bool like_perf;
	/* No more bytes will come, so the first byte of an incomplete packet counts as bad. */
	bool at_end;
};

void spe_scanner_deinit(struct spe_scanner *scanner);

/*
 * Returns where the stream's next bytes go, and sets *@capacity to how many fit. The caller adds
 * the number that it wrote to scanner->size.
 */
uint8_t *spe_scanner_space(struct spe_scanner *scanner, size_t *capacity);

/* Drops what is left, and goes on at @offset of the stream. */
void spe_scanner_restart(struct spe_scanner *scanner, uint64_t offset);

/* Returns false if the scanner needs more bytes. */
bool spe_scanner_next(struct spe_scanner *scanner, struct spe_packet *packet);

/* An address has 56 bits. Above them is a data address's tag, or the state in which code ran. */
static inline uint64_t spe_address_bits(uint64_t payload)
{
	return payload & (UINT64_MAX >> 8);
}

static inline unsigned int spe_exception_level(uint64_t payload)
{
	return payload >> 61 & 3;
}

static inline bool spe_is_non_secure(uint64_t payload)
{
	return payload >> 63;
}
