/*
 * An SPE stream decodes the same however it is cut into pieces, whether by reads or by a ring that
 * wraps around.
 */
#include <sys/param.h>

#include "daemon/sources/spe/aux_ring.h"
#include "daemon/sources/spe/listing.h"
#include "daemon/sources/spe/rows.h"
#include "tests/support/unit.h"

#define STREAM_SIZE 400
#define RING_SIZE 64

/* Packets of every kind with random payloads, padding, and some bytes that may be anything. */
static void stream_make(uint8_t *bytes, uint64_t seed)
{
	static const uint8_t headers[] = { 0x00, 0x01, 0x01, 0x20, 0x21, 0x23, 0x42,
					   0x48, 0x49, 0x4a, 0x53, 0x62, 0x65, 0x71,
					   0x72, 0x98, 0x9a, 0xb0, 0xb2, 0xb7 };

	for (size_t at = 0; at < STREAM_SIZE;) {
		uint8_t header = random_below(&seed, 30)
					 ? headers[random_below(&seed, sizeof(headers))]
					 : random_next(&seed);
		size_t size = !header	      ? random_below(&seed, 24)
			      : header < 0x40 ? 0
					      : 1u << (header >> 4 & 3);

		bytes[at++] = header;
		for (; size && at < STREAM_SIZE; size--)
			bytes[at++] = header ? random_next(&seed) : 0;
	}
}

struct decoding {
	struct spe_faults faults;
	struct spe_decoder decoder;
	FILE *out;
	char *text;
	size_t size;
};

static void decoding_begin(struct decoding *decoding, bool packets)
{
	/* The count of bad bytes starts high, so that none of them gets a warning of its own. */
	*decoding =
		(struct decoding){ .faults.bad_bytes = 1000,
				   .decoder = { &decoding->faults, 0, { .like_perf = packets } } };
	decoding->out = open_memstream(&decoding->text, &decoding->size);
}

static void decoding_drain(struct decoding *decoding)
{
	struct spe_decoder *decoder = &decoding->decoder;
	struct spe_packet packet;

	while (decoder->scanner.like_perf && spe_scanner_next(&decoder->scanner, &packet))
		spe_listing_print(decoding->out, &packet, packet.offset);
	while (!decoder->scanner.like_perf && spe_decoder_next(decoder))
		spe_row_print(decoding->out, SPE_ROW_CSV, &decoder->record, 0);
}

static char *decoding_end(struct decoding *decoding)
{
	decoding->decoder.scanner.at_end = decoding->decoder.scanner.like_perf;
	decoding_drain(decoding);
	spe_decoder_break(&decoding->decoder);
	fprintf(decoding->out, "%lu bad, %lu cut", decoding->faults.bad_bytes,
		decoding->faults.cut_records);
	fclose(decoding->out);
	spe_scanner_deinit(&decoding->decoder.scanner);
	return decoding->text;
}

/* The first piece has @first bytes, and each of the others @step. */
static char *pieces_decode(const uint8_t *bytes, bool packets, size_t first, size_t step)
{
	struct decoding decoding;

	decoding_begin(&decoding, packets);
	for (size_t at = 0, size = first, capacity; at < STREAM_SIZE; at += size, size = step) {
		size = MIN(size, STREAM_SIZE - at);
		memcpy(spe_scanner_space(&decoding.decoder.scanner, &capacity), bytes + at, size);
		decoding.decoder.scanner.size += size;
		decoding_drain(&decoding);
	}
	return decoding_end(&decoding);
}

static void test_splitting_at_any_byte_changes_nothing(UNUSED_STATE)
{
	uint8_t bytes[STREAM_SIZE];

	for (uint64_t seed = 0; seed < 12; seed++) {
		bool packets = seed % 2;

		stream_make(bytes, seed);

		scoped_free char *whole = pieces_decode(bytes, packets, STREAM_SIZE, 0);

		assert_true(strlen(whole) > STREAM_SIZE);
		for (size_t at = 1; at < STREAM_SIZE; at++) {
			scoped_free char *halves = pieces_decode(bytes, packets, at, STREAM_SIZE);

			assert_string_equal(halves, whole);
		}
		for (size_t step = 1; step <= SPE_MAX_PACKET_SIZE + 1; step++) {
			scoped_free char *pieces = pieces_decode(bytes, packets, step, step);

			assert_string_equal(pieces, whole);
		}
	}
}

static void test_ring_wraps_anywhere(UNUSED_STATE)
{
	uint8_t bytes[STREAM_SIZE], data[RING_SIZE];

	for (uint64_t seed = 0; seed < 4 * RING_SIZE; seed++) {
		/* The head starts near 2^32, so it soon no longer fits in 32 bits. */
		uint64_t start = (UINT64_C(1) << 32) - 100 + seed, random = seed;
		struct perf_event_mmap_page page = { .aux_head = start, .aux_tail = start };
		struct aux_ring ring = { .page = &page, .data = data, .size = RING_SIZE };
		struct decoding decoding;

		stream_make(bytes, seed);
		decoding_begin(&decoding, false);
		while (page.aux_head - start < STREAM_SIZE) {
			size_t size = random_below(&random, RING_SIZE + 1);

			for (; size && page.aux_head - start < STREAM_SIZE; size--, page.aux_head++)
				data[page.aux_head % RING_SIZE] = bytes[page.aux_head - start];
			aux_ring_update(&ring);
			while (aux_ring_fill(&ring, &decoding.decoder))
				decoding_drain(&decoding);
			assert_int_equal(page.aux_tail, page.aux_head);
		}

		scoped_free char *wrapped = decoding_end(&decoding);
		scoped_free char *whole = pieces_decode(bytes, false, STREAM_SIZE, 0);

		assert_string_equal(wrapped, whole);
	}
}

static void chunk_note(struct aux_ring *ring, struct spe_faults *faults, uint64_t offset,
		       uint64_t size, uint64_t flags)
{
	const uint64_t body[] = { offset, size, flags };

	aux_ring_note(ring, &(struct perf_event_header){ .type = PERF_RECORD_AUX },
		      (struct cursor){ .data = (const uint8_t *)body, .size = sizeof(body) },
		      &faults->losses);
}

static void test_partial_record_does_not_run_into_the_next(UNUSED_STATE)
{
	/* Three bytes of an address packet, and then two whole records. */
	uint8_t data[RING_SIZE] = { 0xb0, 0x11, 0x22, 0x49, 0x00, 0x01, 0x4a, 0x01, 0x01 };
	struct perf_event_mmap_page page = { .aux_head = 9 };
	struct aux_ring ring = { .page = &page, .data = data, .size = RING_SIZE };
	struct decoding decoding;

	decoding_begin(&decoding, false);
	aux_ring_update(&ring);
	chunk_note(&ring, &decoding.faults, 0, 3, PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL);
	chunk_note(&ring, &decoding.faults, 3, 3, PERF_AUX_FLAG_COLLISION);
	chunk_note(&ring, &decoding.faults, 6, 3, PERF_AUX_FLAG_TRUNCATED);
	while (aux_ring_fill(&ring, &decoding.decoder))
		decoding_drain(&decoding);

	scoped_free char *text = decoding_end(&decoding);

	assert_memory_equal(text, "0,LD,", 5);
	assert_non_null(strstr(text, "\n0,B,"));
	assert_int_equal(decoding.faults.cut_records, 1);
	assert_int_equal(decoding.faults.losses.truncated_chunks, 2);
	assert_int_equal(decoding.faults.losses.collided_chunks, 1);
	free(ring.breaks.items);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_splitting_at_any_byte_changes_nothing),
		cmocka_unit_test(test_ring_wraps_anywhere),
		cmocka_unit_test(test_partial_record_does_not_run_into_the_next),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
