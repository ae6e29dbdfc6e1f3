#include "daemon/sources/registers/xsave.h"

#include <string.h>
#include <sys/param.h>

#define XMM_OFFSET 160
#define LEGACY_SIZE 512
#define HEADER_SIZE 64
#define COMPACTED (UINT64_C(1) << 63)
#define LOW_REGISTER_COUNT 16

static bool has(uint64_t components, unsigned int component)
{
	return components >> component & 1;
}

uint8_t xsave_vector_size(const struct xsave_layout *layout)
{
	if (has(layout->enabled, XSAVE_HI16_ZMM))
		return 64;
	return has(layout->enabled, XSAVE_YMM_HI128) ? 32 : 16;
}

uint32_t xsave_prefix_size(const struct xsave_layout *layout, struct vector_shape shape)
{
	unsigned int last = shape.count > LOW_REGISTER_COUNT ? XSAVE_HI16_ZMM
			    : shape.size == 64		     ? XSAVE_ZMM_HI256
			    : shape.masks		     ? XSAVE_OPMASK
			    : shape.size == 32		     ? XSAVE_YMM_HI128
							     : XSAVE_SSE;

	if (last == XSAVE_SSE)
		return LEGACY_SIZE + (layout->enabled ? HEADER_SIZE : 0);
	return layout->components[last].offset + layout->components[last].size;
}

struct reading {
	const struct span *area;
	uint64_t in_use; /* XSTATE_BV */
	uint32_t offsets[XSAVE_COMPONENT_COUNT];
	bool failed;
};

/* 13.4.3: a compacted area has just the components of its XCOMP_BV, one after another. */
static struct reading reading_start(const struct xsave_layout *layout, const struct span *area)
{
	struct reading reading = { area, 1 << XSAVE_SSE, { [XSAVE_SSE] = XMM_OFFSET }, false };

	if (!layout->enabled)
		return reading;

	struct cursor header = cursor_at(area, LEGACY_SIZE);
	uint32_t next = LEGACY_SIZE + HEADER_SIZE;

	reading.in_use = cursor_uint(&header, 8);

	uint64_t present = cursor_uint(&header, 8);

	reading.failed = header.failed;
	for (unsigned int i = XSAVE_YMM_HI128; i < XSAVE_COMPONENT_COUNT; i++) {
		const struct xsave_component *component = &layout->components[i];

		if (!(present & COMPACTED)) {
			reading.offsets[i] = component->offset;
		} else if (has(present, i)) {
			reading.offsets[i] = component->aligned ? roundup(next, 64) : next;
			next = reading.offsets[i] + component->size;
		}
	}
	return reading;
}

/* A component in its initial state is all zeros, and the area may hold anything in its place. */
static void part_copy(struct reading *reading, unsigned int component, size_t offset, uint8_t *to,
		      size_t size)
{
	struct cursor c = cursor_at(reading->area, reading->offsets[component] + offset);
	const uint8_t *from = cursor_take(&c, size);

	if (!has(reading->in_use, component))
		memset(to, 0, size);
	else if (from && !c.failed)
		memcpy(to, from, size);
	else
		reading->failed = true;
}

bool xsave_extract(const struct xsave_layout *layout, const struct span *area,
		   struct vector_shape shape, uint8_t *values)
{
	struct reading reading = reading_start(layout, area);

	for (size_t i = 0; i < shape.count; i++, values += shape.size) {
		if (i >= LOW_REGISTER_COUNT) {
			part_copy(&reading, XSAVE_HI16_ZMM, (i - LOW_REGISTER_COUNT) * 64, values,
				  shape.size);
			continue;
		}
		part_copy(&reading, XSAVE_SSE, i * 16, values, 16);
		if (shape.size >= 32)
			part_copy(&reading, XSAVE_YMM_HI128, i * 16, values + 16, 16);
		if (shape.size == 64)
			part_copy(&reading, XSAVE_ZMM_HI256, i * 32, values + 32, 32);
	}
	if (shape.masks)
		part_copy(&reading, XSAVE_OPMASK, 0, values, mask_bytes(shape));
	return !reading.failed;
}
