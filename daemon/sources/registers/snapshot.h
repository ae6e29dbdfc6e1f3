/* The registers of one sampled instant, and their values as text. */
#pragma once

#include "daemon/sources/registers/catalog.h"
#include "daemon/sources/registers/xsave.h"

#define REGISTER_TEXT_SIZE (sizeof("0x") + 2 * (size_t)MAX_VECTOR_SIZE)

struct snapshot {
	enum sample_abi kernel_abi;
	uint64_t words[MACHINE_REGISTER_COUNT]; /* the interrupted pt_regs */
	bool has_words;		  /* if not, only the address and the mode are valid */
	uint16_t vector_granules; /* 0 if there is none */
	struct vector_shape shape;
	const uint8_t *vectors; /* as xsave_extract() stores them; NULL if there are none */
};

bool snapshot_is_user_mode(const struct snapshot *snapshot);
uint64_t snapshot_ip(const struct snapshot *snapshot);

/*
 * Writes the value as one number, "0x...", with lane 0 lowest. Returns false if the register has no
 * value at that instant.
 */
bool snapshot_text(const struct snapshot *snapshot, const struct named_register *wanted,
		   char text[REGISTER_TEXT_SIZE]);

/* The smallest shape that holds the vector and mask registers in @list. */
struct vector_shape vector_shape_of(const struct register_list *list);
