#include "daemon/sources/spe/decoder.h"

#include <inttypes.h>

#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/sources/spe/decode_fast.h"

#define MAX_REPORTED_BAD_BYTES 10

static void record_reset(struct spe_record *record)
{
	record->types = record->address_indexes = record->counter_indexes = 0;
	record->damaged = false;
}

/* Returns whether the packet ends the record. */
static bool record_add(struct spe_record *record, const struct spe_packet *packet)
{
	if (!record->types)
		record->offset = packet->offset;
	record->types |= 1u << packet->type;

	switch (packet->type) {
	case SPE_ADDRESS:
		record->address_indexes |= 1u << packet->index;
		record->addresses[packet->index] = packet->payload;
		return false;
	case SPE_COUNTER:
		record->counter_indexes |= 1u << packet->index;
		record->counters[packet->index] = packet->payload;
		return false;
	case SPE_CONTEXT:
		record->context = packet->payload;
		return false;
	case SPE_OPERATION:
		record->operation_class = packet->index;
		record->operation = packet->payload;
		return false;
	case SPE_EVENTS:
		record->events = packet->payload;
		return false;
	case SPE_DATA_SOURCE:
		record->data_source = packet->payload;
		return false;
	default:
		record->timestamp = packet->payload;
		return true;
	}
}

/* The general path. It is not inlined, so that the fast path needs few registers. */
__attribute__((noinline)) static void packets_take(struct spe_decoder *decoder)
{
	struct spe_record *record = &decoder->record;
	struct spe_packet packet;

	while (!decoder->record_is_done && spe_scanner_next(&decoder->scanner, &packet)) {
		if (packet.type == SPE_PAD)
			continue;
		if (packet.type == SPE_BAD) {
			spe_decoder_report(decoder, &packet);
			record->damaged |= record->types != 0;
		} else if (packet.type == SPE_ADDRESS && packet.index == SPE_PC &&
			   spe_record_has_address(record, SPE_PC)) {
			/* A second PC starts the next record, so this one has lost its end. */
			decoder->scanner.pos -= packet.size;
			decoder->record_is_done = record->damaged = true;
		} else if (record->types || packet.type > SPE_TIMESTAMP) {
			/* The test skips the end of a record that began before the data did. */
			decoder->record_is_done = record_add(record, &packet);
		}
	}
}

bool spe_decoder_next(struct spe_decoder *decoder)
{
	struct spe_record *record = &decoder->record;

	if (decoder->record_is_done)
		record_reset(record);
	decoder->record_is_done = !record->types && spe_decode_fast(&decoder->scanner, record);
	if (!decoder->record_is_done)
		packets_take(decoder);
	return decoder->record_is_done;
}

void spe_decoder_break(struct spe_decoder *decoder)
{
	struct spe_scanner *scanner = &decoder->scanner;

	decoder->faults->cut_records += decoder->record.types || scanner->pos < scanner->size;
	record_reset(&decoder->record);
	spe_scanner_restart(scanner, scanner->offset + scanner->size);
}

void spe_decoder_report(const struct spe_decoder *decoder, const struct spe_packet *bad)
{
	if (decoder->faults->bad_bytes++ >= MAX_REPORTED_BAD_BYTES)
		return;

	scoped_free char *cpu = decoder->cpu < 0 ? NULL : string_format(" of CPU %d", decoder->cpu);

	log_warning("bad byte 0x%02x at offset 0x%" PRIx64 " (%" PRIu64 ") in the SPE data%s",
		    bad->bytes[0], bad->offset, bad->offset, cpu ?: "");
}

void spe_faults_print(const struct spe_faults *faults)
{
#define COUNTED(count) (count), (count) == 1 ? "" : "s"
	if (faults->bad_bytes)
		log_warning("%" PRIu64 " bad byte%s skipped", COUNTED(faults->bad_bytes));
	if (faults->cut_records)
		log_warning("%" PRIu64 " incomplete record%s, where the SPE data is cut off",
			    COUNTED(faults->cut_records));
	if (faults->records_without_pc)
		log_warning("records without a PC are left out: %" PRIu64,
			    faults->records_without_pc);
	if (faults->losses.truncated_chunks)
		log_warning(
			"%" PRIu64
			" truncated chunk%s: the buffer was full, and sampling paused; record with a longer period or a larger buffer",
			COUNTED(faults->losses.truncated_chunks));
	if (faults->losses.collided_chunks)
		log_warning(
			"%" PRIu64
			" collided chunk%s: samples were due while the last was still in flight; record with a longer period",
			COUNTED(faults->losses.collided_chunks));
	if (faults->losses.records)
		log_warning(
			"the kernel lost %" PRIu64
			" record%s of tasks and mappings, so some operations may lack their program or have another's",
			COUNTED(faults->losses.records));
#undef COUNTED
}
