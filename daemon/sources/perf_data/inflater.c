#include "daemon/sources/perf_data/inflater.h"

#include <errno.h>

#include "daemon/base/memory.h"

/* The buffer is larger than any record. */
#define BUFFER_SIZE (256 << 10)
/*
 * Handling a record costs about as much as inflating this many bytes, so each counts as that much
 * more against the limit. A real record takes at least a byte, since its time differs.
 */
#define RECORD_COST 2048

void inflater_deinit(struct inflater *inflater)
{
	ZSTD_freeDCtx(inflater->context);
	free(inflater->out.dst);
	*inflater = (struct inflater){ 0 };
}

void inflater_feed(struct inflater *inflater, const uint8_t *data, size_t size)
{
	if (!inflater->context) {
		inflater->context = allocated(ZSTD_createDCtx());
		inflater->out = (ZSTD_outBuffer){ new_array(uint8_t, BUFFER_SIZE), BUFFER_SIZE, 0 };
	}
	inflater->in = (ZSTD_inBuffer){ data, size, 0 };
	inflater->total_in += size;
}

/* Returns 1 once @size bytes are ready, and otherwise as inflater_next() does. */
static int bytes_prepare(struct inflater *inflater, size_t size)
{
	ZSTD_outBuffer *out = &inflater->out;

	while (out->pos - inflater->taken < size) {
		if (!inflater->in.src)
			return 0;
		out->pos -= inflater->taken;
		memmove(out->dst, (uint8_t *)out->dst + take_replacing(inflater->taken, 0),
			out->pos);
		if (ZSTD_isError(ZSTD_decompressStream(inflater->context, out, &inflater->in)))
			return -EBADMSG;
		/* zstd holds nothing back if it has left room in the output. */
		if (inflater->in.pos == inflater->in.size && out->pos < out->size)
			inflater->in.src = NULL;
	}
	return 1;
}

int inflater_next(struct inflater *inflater, struct perf_event_header *header, struct cursor *body)
{
	const uint8_t *buffer = inflater->out.dst;
	int r = bytes_prepare(inflater, sizeof(*header));

	if (r <= 0)
		return r;
	memcpy(header, buffer + inflater->taken, sizeof(*header));
	r = header->size < sizeof(*header) ? -EBADMSG : bytes_prepare(inflater, header->size);
	if (r <= 0)
		return r;
	*body = (struct cursor){ buffer + inflater->taken, header->size, sizeof(*header), false };
	inflater->taken += header->size;
	inflater->total_out += header->size + RECORD_COST;
	return inflater->total_out / INFLATER_MAX_RATIO > inflater->total_in ? -EFBIG : 1;
}
