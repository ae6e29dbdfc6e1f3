/* What the programs that read x86's vector registers share with the daemon. */
#pragma once

#include "bpf/abi.h"

/* The numbers are those of the kernel patch's enum bpf_x86_register_set. */
enum vector_set {
	VECTOR_SET_XMM,
	VECTOR_SET_YMM,
	VECTOR_SET_ZMM,
	VECTOR_SET_MASK,
};

#define MAX_VECTOR_COUNT 32
#define MAX_VECTOR_SIZE 64
#define MASK_COUNT 8
#define MASK_SIZE 8
/* The standard XSAVE format up to the end of Hi16_ZMM. The compacted one is never larger. */
#define MAX_XSAVE_SIZE 2688

struct vector_settings {
	/* For the kernel function: which of XMM, YMM and ZMM, and how many bytes from register 0.
	 */
	uint32_t set, vector_bytes;
	uint32_t mask_bytes;
	/* For the forced switch: how much of the XSAVE area holds the same. */
	uint32_t xsave_bytes;
	uint32_t wake_shift;
};

/*
 * Follows its sample, perhaps by milliseconds. Then comes an XSAVE area, or the vectors and then
 * the masks; or nothing, if the values were not to be had.
 */
struct vector_record {
	struct sample_key {
		uint64_t time, cpu;
	} sample;
};
