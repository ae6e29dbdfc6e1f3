#include "daemon/sources/spe/rows.h"

#include <inttypes.h>

#include "daemon/sources/spe/operation.h"

struct row {
	FILE *out;
	enum spe_row_format format;
	bool started;
};

/*
 * Starts a cell, and returns whether the caller is to write its value. In CSV, a missing value is
 * written as @absent, which follows Arm's files.
 */
static bool cell_open(struct row *row, const char *name, bool present, const char *absent)
{
	if (row->started)
		putc_unlocked(',', row->out);
	row->started = true;
	if (row->format != SPE_ROW_CSV) {
		putc_unlocked('"', row->out);
		fputs_unlocked(name, row->out);
		fputs_unlocked(row->format == SPE_ROW_JSON ? "\":" : "\"", row->out);
	}
	if (row->format == SPE_ROW_CSV_HEADER)
		return false;
	if (!present)
		fputs_unlocked(row->format == SPE_ROW_JSON ? "null" : absent, row->out);
	return present;
}

static void quote(const struct row *row)
{
	if (row->format == SPE_ROW_JSON)
		putc_unlocked('"', row->out);
}

static void number_cell(struct row *row, const char *name, bool present, uint64_t value)
{
	if (cell_open(row, name, present, "0"))
		fprintf(row->out, "%" PRIu64, value);
}

static void hex_cell(struct row *row, const char *name, bool present, uint64_t value)
{
	if (!cell_open(row, name, present, ""))
		return;
	quote(row);
	fprintf(row->out, "0x%" PRIx64, value);
	quote(row);
}

static void text_cell(struct row *row, const char *name, const char *text)
{
	if (!cell_open(row, name, text, ""))
		return;
	quote(row);
	fputs_unlocked(text, row->out);
	quote(row);
}

static void flag_cell(struct row *row, const char *name, bool value)
{
	if (cell_open(row, name, true, NULL))
		fputs_unlocked(value ? "true" : "false", row->out);
}

static void code_cells(struct row *row, const char *name, const char *level_name,
		       const struct spe_record *record, unsigned int index)
{
	bool present = spe_record_has_address(record, index);

	hex_cell(row, name, present, spe_code_address(record->addresses[index]));
	number_cell(row, level_name, present, spe_exception_level(record->addresses[index]));
}

static void counter_cell(struct row *row, const char *name, const struct spe_record *record,
			 unsigned int index)
{
	number_cell(row, name, spe_record_has_counter(record, index), record->counters[index]);
}

static void events_cell(struct row *row, const struct spe_record *record)
{
	if (!cell_open(row, "event", spe_record_has(record, SPE_EVENTS), ""))
		return;
	quote(row);
	for (uint64_t bits = record->events; bits; bits &= bits - 1) {
		const char *name = spe_event_name(__builtin_ctzll(bits), false);

		if (bits != record->events)
			putc_unlocked(':', row->out);
		if (name)
			fputs_unlocked(name, row->out);
		else
			fprintf(row->out, "BIT-%d", __builtin_ctzll(bits));
	}
	quote(row);
}

static void data_cells(struct row *row, const struct spe_record *record)
{
	uint64_t virtual = record->addresses[SPE_DATA_VIRTUAL];
	bool has_virtual = spe_record_has_address(record, SPE_DATA_VIRTUAL);
	/* The tag has taken the place of a kernel address's top byte. */
	uint64_t top = (virtual >> 52 & 0xf) == 0xf ? UINT64_C(0xff) << 56 : 0;

	hex_cell(row, "vaddr", has_virtual, top | spe_address_bits(virtual));
	hex_cell(row, "vaddr_tag", has_virtual, virtual >> 56);
	hex_cell(row, "paddr", spe_record_has_address(record, SPE_DATA_PHYSICAL),
		 spe_address_bits(record->addresses[SPE_DATA_PHYSICAL]));
	counter_cell(row, "xlat_lat", record, SPE_TRANSLATION_LATENCY);
	hex_cell(row, "data_source", spe_record_has(record, SPE_DATA_SOURCE), record->data_source);
}

static void unknown_cell(struct row *row, const struct spe_record *record)
{
	const char *separator = "";

	if (!cell_open(row, "unknown",
		       record->address_indexes >> SPE_KNOWN_ADDRESSES ||
			       record->counter_indexes >> SPE_KNOWN_COUNTERS,
		       ""))
		return;
	quote(row);
	for (unsigned int i = SPE_KNOWN_ADDRESSES; i < SPE_INDEX_COUNT; i++) {
		if (!spe_record_has_address(record, i))
			continue;
		fprintf(row->out, "%saddress%u=0x%" PRIx64, separator, i, record->addresses[i]);
		separator = ":";
	}
	for (unsigned int i = SPE_KNOWN_COUNTERS; i < SPE_INDEX_COUNT; i++) {
		if (!spe_record_has_counter(record, i))
			continue;
		fprintf(row->out, "%scounter%u=%u", separator, i, record->counters[i]);
		separator = ":";
	}
	quote(row);
}

void spe_row_print(FILE *out, enum spe_row_format format, const struct spe_record *record, int cpu)
{
	struct row row = { out, format, false };
	bool has_operation = spe_record_has(record, SPE_OPERATION);
	struct spe_operation operation =
		has_operation ? spe_operation_decode(record->operation_class, record->operation)
			      : (struct spe_operation){ 0 };
	const char *classes[] = { "OTHER", operation.store ? "ST" : "LD", "B", "UNKNOWN" };

	if (format == SPE_ROW_JSON)
		putc_unlocked('{', out);
	number_cell(&row, "cpu", cpu >= 0, cpu);
	text_cell(&row, "op", has_operation ? classes[record->operation_class] : NULL);
	code_cells(&row, "pc", "el", record, SPE_PC);
	flag_cell(&row, "condition", operation.conditional);
	flag_cell(&row, "indirect", operation.indirect);
	events_cell(&row, record);
	counter_cell(&row, "issue_lat", record, SPE_ISSUE_LATENCY);
	counter_cell(&row, "total_lat", record, SPE_TOTAL_LATENCY);
	code_cells(&row, "br_tgt", "br_tgt_lvl", record, SPE_BRANCH_TARGET);
	code_cells(&row, "pbt", "pbt_lvl", record, SPE_PREVIOUS_TARGET);
	hex_cell(&row, "context", spe_record_has(record, SPE_CONTEXT), record->context);
	number_cell(&row, "ts", spe_record_has(record, SPE_TIMESTAMP), record->timestamp);

	text_cell(&row, "subclass", operation.subclass);
	flag_cell(&row, "atomic", operation.atomic);
	flag_cell(&row, "excl", operation.exclusive);
	flag_cell(&row, "ar", operation.acquire_release);
	data_cells(&row, record);
	number_cell(&row, "sve_evl", operation.vector_length, operation.vector_length);
	flag_cell(&row, "sve_pred", operation.predicated);
	flag_cell(&row, "sve_sg", operation.gather_scatter);
	flag_cell(&row, "sve_fp", operation.vector_length && operation.floating_point);

	hex_cell(&row, "op_payload", has_operation, record->operation);
	unknown_cell(&row, record);
	number_cell(&row, "offset", true, record->offset);
	fputs_unlocked(format == SPE_ROW_JSON ? "}\n" : "\n", out);
}
