/* Puts vector registers together from an XSAVE area (Intel SDM volume 1, chapter 13). */
#pragma once

#include "bpf/abi.h"
#include "unwind/cursor.h"

enum {
	XSAVE_SSE = 1,
	XSAVE_YMM_HI128 = 2,
	XSAVE_OPMASK = 5,
	XSAVE_ZMM_HI256 = 6,
	XSAVE_HI16_ZMM = 7,
	XSAVE_COMPONENT_COUNT,
};

struct xsave_layout {
	uint32_t enabled; /* XCR0; 0 without XSAVE, when the area is FXSAVE's and has no header */
	struct xsave_component {
		uint32_t offset; /* in the standard format */
		uint32_t size;
		bool aligned; /* to 64 bytes, in the compacted format */
	} components[XSAVE_COMPONENT_COUNT];
};

/* The first `count` registers of one width, and perhaps the masks. */
struct vector_shape {
	uint8_t size, count;
	bool masks;
};

struct xsave_layout xsave_layout_probe(void);

/* The size of the widest vector register: 16, 32 or 64 bytes. */
uint8_t xsave_vector_size(const struct xsave_layout *layout);

/* How much of an area, in either format, holds those registers. */
uint32_t xsave_prefix_size(const struct xsave_layout *layout, struct vector_shape shape);

/* Stores the vectors in a row, lane 0 first, and then the masks. False if @area is too short. */
bool xsave_extract(const struct xsave_layout *layout, const struct span *area,
		   struct vector_shape shape, uint8_t *values);

static inline uint32_t vector_bytes(struct vector_shape shape)
{
	return shape.size * shape.count;
}

static inline uint32_t mask_bytes(struct vector_shape shape)
{
	return shape.masks ? MASK_COUNT * MASK_SIZE : 0;
}

static inline uint32_t vector_shape_bytes(struct vector_shape shape)
{
	return vector_bytes(shape) + mask_bytes(shape);
}
