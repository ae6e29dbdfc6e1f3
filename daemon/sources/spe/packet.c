#include "daemon/sources/spe/packet.h"

#include <string.h>

#include "daemon/base/memory.h"

/* The first byte of a two-byte header. It holds the upper bits of an index, or an alignment. */
#define EXTENDED (SPE_DATA_SOURCE + 1)

static const struct {
	uint8_t type, index_mask;
} headers[256] = {
	[0x00] = { SPE_PAD, 0 },
	[0x01] = { SPE_END, 0 },
	[0x20 ... 0x23] = { EXTENDED, 0 },
	[0x42] = { SPE_EVENTS, 0 },
	[0x43] = { SPE_DATA_SOURCE, 0 },
	[0x48 ... 0x4b] = { SPE_OPERATION, 3 },
	[0x52] = { SPE_EVENTS, 0 },
	[0x53] = { SPE_DATA_SOURCE, 0 },
	[0x62] = { SPE_EVENTS, 0 },
	[0x63] = { SPE_DATA_SOURCE, 0 },
	[0x64 ... 0x67] = { SPE_CONTEXT, 3 },
	[0x71] = { SPE_TIMESTAMP, 0 },
	[0x72] = { SPE_EVENTS, 0 },
	[0x73] = { SPE_DATA_SOURCE, 0 },
	[0x98 ... 0x9f] = { SPE_COUNTER, 7 },
	[0xb0 ... 0xb7] = { SPE_ADDRESS, 7 },
};

void spe_scanner_deinit(struct spe_scanner *scanner)
{
	free(take(scanner->buffer));
}

uint8_t *spe_scanner_space(struct spe_scanner *scanner, size_t *capacity)
{
	/* The spare bytes let payload_parse() load eight bytes for a payload of any size. */
	if (!scanner->buffer)
		scanner->buffer = new_array(uint8_t, SPE_SCANNER_CAPACITY + sizeof(uint64_t));
	scanner->size -= scanner->pos;
	memmove(scanner->buffer, scanner->buffer + scanner->pos, scanner->size);
	scanner->offset += take_replacing(scanner->pos, 0);
	*capacity = SPE_SCANNER_CAPACITY - scanner->size;
	return scanner->buffer + scanner->size;
}

void spe_scanner_restart(struct spe_scanner *scanner, uint64_t offset)
{
	scanner->pos = scanner->size = 0;
	scanner->offset = offset;
	scanner->at_end = false;
}

/* The next four functions return the packet's size, or 0 if @left bytes are too few. */

static size_t padding_extend(const struct spe_scanner *scanner, const struct spe_packet *packet,
			     size_t size, size_t left)
{
	while (size < SPE_MAX_PACKET_SIZE && size < left && !packet->bytes[size])
		size++;

	bool may_go_on = size == left && size < SPE_MAX_PACKET_SIZE && !scanner->at_end;

	return may_go_on && scanner->like_perf ? 0 : size;
}

static size_t alignment_parse(const struct spe_scanner *scanner, struct spe_packet *packet,
			      size_t left)
{
	size_t alignment = 2u << (packet->bytes[0] & 3);
	size_t size = alignment - packet->offset % alignment;

	packet->type = SPE_PAD;
	if (left < (scanner->like_perf ? alignment : size))
		return 0;
	return padding_extend(scanner, packet, size, left);
}

static size_t payload_parse(struct spe_packet *packet, size_t header_size, size_t left)
{
	uint8_t header = packet->bytes[header_size - 1];
	size_t size = 1u << (header >> 4 & 3);

	if (left < header_size + size)
		return 0;
	packet->type = headers[header].type;
	packet->index |= header & headers[header].index_mask;
	memcpy(&packet->payload, packet->bytes + header_size, sizeof(packet->payload));
	packet->payload &= UINT64_MAX >> (64 - 8 * size);
	return header_size + size;
}

static size_t extended_parse(const struct spe_scanner *scanner, struct spe_packet *packet,
			     size_t left)
{
	if (left < 2)
		return 0;

	enum spe_packet_type second = headers[packet->bytes[1]].type;

	if (second == SPE_PAD)
		return alignment_parse(scanner, packet, left);
	if (second != SPE_ADDRESS && second != SPE_COUNTER) {
		packet->type = SPE_BAD;
		return 1;
	}
	packet->index = (packet->bytes[0] & 3) << 3;
	return payload_parse(packet, 2, left);
}

bool spe_scanner_next(struct spe_scanner *scanner, struct spe_packet *packet)
{
	size_t left = scanner->size - scanner->pos, size = 1;

	if (!left)
		return false;

	const uint8_t *bytes = scanner->buffer + scanner->pos;
	unsigned int type = headers[*bytes].type;

	*packet = (struct spe_packet){ .offset = scanner->offset + scanner->pos, .bytes = bytes };
	if (type == EXTENDED) {
		size = extended_parse(scanner, packet, left);
	} else if (type > SPE_END) {
		size = payload_parse(packet, 1, left);
	} else {
		packet->type = type;
		if (type == SPE_PAD)
			size = padding_extend(scanner, packet, 1, left);
	}
	if (!size && !scanner->at_end)
		return false;
	if (!size)
		packet->type = SPE_BAD;
	packet->size = size ?: 1;
	scanner->pos += packet->size;
	return true;
}
