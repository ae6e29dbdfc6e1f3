/*
 * Walks the fields of a protocol buffer in place. protobuf-c would first unpack the whole message,
 * with several allocations for each sample and each label, and with no way to set a limit.
 */
#pragma once

#include "unwind/cursor.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5
};

struct field {
	uint64_t number;
	enum wire_type type;
	uint64_t value; /* of WIRE_VARINT */
	/*
	 * The bytes of a WIRE_BYTES field, or else the encoded value. So a repeated number is read
	 * in the same way whether it is packed or not.
	 */
	struct cursor content;
};

static inline uint64_t protobuf_varint(struct cursor *c)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64 && c->pos < c->size; shift += 7) {
		uint8_t byte = c->data[c->pos++];

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	c->failed = true;
	return 0;
}

/* Reads the next field. Returns false at the end of @message, or if it is malformed. */
static inline bool protobuf_next(struct cursor *message, struct field *field)
{
	if (!cursor_left(message))
		return false;

	uint64_t tag = protobuf_varint(message);
	size_t start = message->pos;

	field->number = tag >> 3;
	field->type = tag & 7;
	field->value = 0;
	if (field->type == WIRE_VARINT) {
		field->value = protobuf_varint(message);
	} else if (field->type == WIRE_BYTES) {
		uint64_t size = protobuf_varint(message);

		start = message->pos;
		cursor_take(message, size);
	} else if (field->type == WIRE_FIXED64 || field->type == WIRE_FIXED32) {
		cursor_take(message, field->type == WIRE_FIXED64 ? 8 : 4);
	} else {
		message->failed = true;
	}
	message->failed |= !field->number;
	field->content = (struct cursor){ message->data, message->pos, start, false };
	return !message->failed;
}

/*
 * Reads a message whose fields 1 to @count - 1 are numbers into @values, which the caller has
 * zeroed. Tells whether the message is well formed.
 */
static inline bool protobuf_numbers(struct field *message, uint64_t *values, size_t count)
{
	struct field field;

	if (message->type != WIRE_BYTES)
		return false;
	while (protobuf_next(&message->content, &field)) {
		if (field.number < count && field.type != WIRE_VARINT)
			return false;
		if (field.number < count)
			values[field.number] = field.value;
	}
	return !message->content.failed;
}
