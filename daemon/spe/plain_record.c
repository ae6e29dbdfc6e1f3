#include "daemon/spe/plain_record.h"

#include <string.h>

#define LONGEST_PACKET 9

/* The payload of the packet at *@at, which it steps over. */
static inline uint64_t payload_take(const uint8_t **at, size_t size)
{
	uint64_t payload = 0;

	memcpy(&payload, *at + 1, size);
	*at += 1 + size;
	return payload;
}

/* Up to a packet's length of it. */
static inline void padding_skip(const uint8_t **at)
{
	uint64_t following;

	memcpy(&following, *at + 1, sizeof(following));
	if (!following)
		*at += 9;
	else
		*at += 1 + (unsigned int)__builtin_ctzll(following) / 8;
}

bool spe_plain_record_take(struct spe_scanner *scanner, struct spe_record *record)
{
	if (scanner->size - scanner->pos < LONGEST_PACKET)
		return false;

	const uint8_t *at = scanner->buffer + scanner->pos;
	const uint8_t *last = scanner->buffer + scanner->size - LONGEST_PACKET;
	uint32_t types = 1 << SPE_ADDRESS, addresses = 1 << SPE_PC, counters = 0;

	while (at <= last && !*at)
		padding_skip(&at);
	if (at > last || *at != 0xb0)
		return false;
	record->offset = scanner->offset + (at - scanner->buffer);
	record->addresses[SPE_PC] = payload_take(&at, 8);

	while (at <= last) {
		uint8_t header = *at;

		switch (header) {
		case 0x00:
			padding_skip(&at);
			continue;
		case 0xb1 ... 0xb7:
			addresses |= 1 << (header & 7);
			record->addresses[header & 7] = payload_take(&at, 8);
			continue;
		case 0x98 ... 0x9f:
			counters |= 1 << (header & 7);
			record->counters[header & 7] = payload_take(&at, 2);
			continue;
		case 0x64 ... 0x67:
			types |= 1 << SPE_CONTEXT;
			record->context = payload_take(&at, 4);
			continue;
		case 0x48 ... 0x4b:
			types |= 1 << SPE_OPERATION;
			record->operation_class = header & 3;
			record->operation = payload_take(&at, 1);
			continue;
#define SIZED(size_bits, low_bits, type, field)                                                    \
	case 0x40 | size_bits << 4 | low_bits:                                                     \
		types |= 1 << type;                                                                \
		record->field = payload_take(&at, 1 << size_bits);                                 \
		continue
			SIZED(0, 2, SPE_EVENTS, events);
			SIZED(1, 2, SPE_EVENTS, events);
			SIZED(2, 2, SPE_EVENTS, events);
			SIZED(3, 2, SPE_EVENTS, events);
			SIZED(0, 3, SPE_DATA_SOURCE, data_source);
			SIZED(1, 3, SPE_DATA_SOURCE, data_source);
			SIZED(2, 3, SPE_DATA_SOURCE, data_source);
			SIZED(3, 3, SPE_DATA_SOURCE, data_source);
#undef SIZED
		case 0x71:
			types |= 1 << SPE_TIMESTAMP;
			record->timestamp = payload_take(&at, 8);
			break;
		case 0x01:
			types |= 1 << SPE_END;
			at++;
			break;
		default:
			return false;
		}
		record->types = types | (counters ? 1 << SPE_COUNTER : 0);
		record->address_indexes = addresses;
		record->counter_indexes = counters;
		scanner->pos = at - scanner->buffer;
		return true;
	}
	return false;
}
