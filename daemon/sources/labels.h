/*
 * The labels of a sample, packed into one run of bytes, so that a whole set is hashed and compared
 * at once. Each label is its key, its text and its unit, each ended by a NUL, and then its number.
 */
#pragma once

#include "daemon/binary/bytes_span.h"
#include "unwind/cursor.h"

/* A label has a text, or else a number and perhaps a unit. What it lacks is NULL. */
struct sample_label {
	const char *key, *text;
	int64_t number;
	const char *unit;
};

void label_pack(struct bytes *buffer, struct sample_label label);

/* Takes the first label off @packed, into which it then points. False if there is none left. */
bool label_unpack(struct span *packed, struct sample_label *label);
