#include "daemon/sources/spe/decode_fast.h"

#include <string.h>

#define LONGEST_PACKET 9

/* Returns the payload of the packet at *@at, and steps over that packet. */
static inline uint64_t payload_take(const uint8_t **at, size_t size)
{
	uint64_t payload = 0;

	memcpy(&payload, *at + 1, size);
	*at += 1 + size;
	return payload;
}

static inline uint64_t sized_payload_take(const uint8_t **at)
{
	switch (**at >> 4 & 3) {
	case 0:
		return payload_take(at, 1);
	case 1:
		return payload_take(at, 2);
	case 2:
		return payload_take(at, 4);
	default:
		return payload_take(at, 8);
	}
}

/* Returns the first byte that is not 0, or a position past @last. */
static inline const uint8_t *padding_skip(const uint8_t *at, const uint8_t *last)
{
	for (uint64_t bytes; at <= last; at += sizeof(bytes)) {
		memcpy(&bytes, at, sizeof(bytes));
		if (bytes)
			return at + (unsigned int)__builtin_ctzll(bytes) / 8;
	}
	return at;
}

/* Whether the next packet has such a header, and is certain to be whole. */
#define NEXT_IS(mask, value) (at <= last && (*at & (mask)) == (value))

bool spe_decode_fast(struct spe_scanner *scanner, struct spe_record *record)
{
	if (scanner->size - scanner->pos < LONGEST_PACKET)
		return false;

	const uint8_t *at = scanner->buffer + scanner->pos;
	const uint8_t *last = scanner->buffer + scanner->size - LONGEST_PACKET;
	uint32_t types = 1 << SPE_ADDRESS, addresses = 1 << SPE_PC, counters = 0;

	if (!*at)
		at = padding_skip(at, last);
	if (!NEXT_IS(0xff, 0xb0))
		return false;
	record->offset = scanner->offset + (at - scanner->buffer);
	record->addresses[SPE_PC] = payload_take(&at, 8);

	/*
	 * The packets are tested in the order that CPUs write them. Other orders take more rounds.
	 */
	for (const uint8_t *before = NULL; at != before;) {
		before = at;
		if (NEXT_IS(0xfc, 0x64)) {
			types |= 1 << SPE_CONTEXT;
			record->context = payload_take(&at, 4);
		}
		if (NEXT_IS(0xfc, 0x48)) {
			types |= 1 << SPE_OPERATION;
			record->operation_class = *at & 3;
			record->operation = payload_take(&at, 1);
		}
		if (NEXT_IS(0xcf, 0x42)) {
			types |= 1 << SPE_EVENTS;
			record->events = sized_payload_take(&at);
		}
		while (NEXT_IS(0xf8, 0x98)) {
			unsigned int index = *at & 7;

			counters |= 1 << index;
			record->counters[index] = payload_take(&at, 2);
		}
		if (NEXT_IS(0xf8, 0xb0) && *at != 0xb0) {
			unsigned int index = *at & 7;

			addresses |= 1 << index;
			record->addresses[index] = payload_take(&at, 8);
		}
		if (NEXT_IS(0xcf, 0x43)) {
			types |= 1 << SPE_DATA_SOURCE;
			record->data_source = sized_payload_take(&at);
		}
		if (NEXT_IS(0xff, 0x00))
			at = padding_skip(at, last);
		if (NEXT_IS(0xff, 0x71)) {
			types |= 1 << SPE_TIMESTAMP;
			record->timestamp = payload_take(&at, 8);
		} else if (NEXT_IS(0xff, 0x01)) {
			types |= 1 << SPE_END;
			at++;
		} else {
			continue;
		}
		record->types = types | (counters ? 1 << SPE_COUNTER : 0);
		record->address_indexes = addresses;
		record->counter_indexes = counters;
		scanner->pos = at - scanner->buffer;
		return true;
	}
	return false;
}
