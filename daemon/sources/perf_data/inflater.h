/*
 * Takes out the records that `perf record -z` has compressed. The data of all the compressed
 * records together is one zstd stream, and a record of the kernel's may span two of them.
 */
#pragma once

#include <linux/perf_event.h>
#include <zstd.h>

#include "unwind/cursor.h"

/* Copies of an idle stack shrink to a few thousandths. zstd can express 32,768 times its size. */
#define INFLATER_MAX_RATIO 8192

/* Starts as zeros. */
struct inflater {
	ZSTD_DCtx *context;
	ZSTD_inBuffer in;
	ZSTD_outBuffer out;
	size_t taken; /* of `out` */
	uint64_t total_in, total_out;
};

void inflater_deinit(struct inflater *inflater);

/* @data must stay valid until inflater_next() has returned 0. */
void inflater_feed(struct inflater *inflater, const uint8_t *data, size_t size);

/*
 * Returns 1 for a record, whose @body is valid until the next call, and 0 if it needs more data.
 * Fails with -EBADMSG, or with -EFBIG past INFLATER_MAX_RATIO, and leaves no message.
 */
int inflater_next(struct inflater *inflater, struct perf_event_header *header, struct cursor *body);

/* Whether the data so far ends in the middle of a record. */
static inline bool inflater_has_part(const struct inflater *inflater)
{
	return inflater->taken < inflater->out.pos;
}
