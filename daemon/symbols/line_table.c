#include "daemon/symbols/line_table.h"

#include <dwarf.h>
#include <limits.h>
#include <sys/param.h>

#include "daemon/symbols/elf_symbols.h"

#define LENGTH_OF_DWARF64 0xffffffff

static const char *string_take(struct cursor *c)
{
	const char *start = (const char *)cursor_take(c, 0);

	if (!start)
		return NULL;
	return (const char *)cursor_take(c, strnlen(start, MIN(cursor_left(c), PATH_MAX)) + 1) &&
			       !c->data[c->pos - 1]
		       ? start
		       : NULL;
}

static const char *string_at(const struct span *strings, uint64_t offset)
{
	struct cursor c = cursor_at(strings, offset);

	return string_take(&c);
}

/* Reads one field of a folder's or a file's entry. Returns a string, or stores a @number. */
static const char *field_read(const struct dwarf_file *file, struct cursor *c, uint64_t form,
			      size_t offset_size, uint64_t *number)
{
	switch (form) {
	case DW_FORM_string:
		return string_take(c);
	case DW_FORM_line_strp:
		return string_at(&file->line_strings, cursor_uint(c, offset_size));
	case DW_FORM_strp:
		return string_at(&file->strings, cursor_uint(c, offset_size));
	case DW_FORM_udata:
		*number = cursor_uleb(c);
		break;
	case DW_FORM_data1:
		*number = cursor_uint(c, 1);
		break;
	case DW_FORM_data2:
		*number = cursor_uint(c, 2);
		break;
	case DW_FORM_data4:
		*number = cursor_uint(c, 4);
		break;
	case DW_FORM_data8:
		*number = cursor_uint(c, 8);
		break;
	case DW_FORM_data16:
		cursor_take(c, 16);
		break;
	case DW_FORM_block:
		cursor_take(c, cursor_uleb(c));
		break;
	default:
		c->failed = true;
	}
	return NULL;
}

/* In DWARF 5, a list starts with a description of its entries' fields. */
static void described_list_read(const struct dwarf_file *file, struct cursor *c, size_t offset_size,
				typeof(((struct line_table *)0)->files) *list)
{
	uint64_t kinds[UINT8_MAX], forms[UINT8_MAX], field_count = cursor_uint(c, 1);

	for (size_t i = 0; i < field_count; i++) {
		kinds[i] = cursor_uleb(c);
		forms[i] = cursor_uleb(c);
	}
	for (uint64_t left = cursor_uleb(c); left && field_count && !c->failed; left--) {
		struct line_file entry = { 0 };

		for (size_t i = 0; i < field_count; i++) {
			uint64_t number = 0;
			struct cursor field = *c;
			const char *text = field_read(file, c, forms[i], offset_size, &number);

			if (kinds[i] == DW_LNCT_path)
				entry.name = text;
			else if (kinds[i] == DW_LNCT_directory_index)
				entry.folder = number;
			else if (kinds[i] == DW_LNCT_MD5 && forms[i] == DW_FORM_data16)
				entry.md5 = cursor_take(&field, MD5_SIZE);
		}
		array_append(list, entry);
	}
}

/* Before DWARF 5, both lists count from 1, and folder 0 is that of the compilation. */
static void plain_lists_read(struct line_table *table, struct cursor *c)
{
	const char *name;

	array_append(&table->folders, (struct line_file){ 0 });
	array_append(&table->files, (struct line_file){ 0 });
	while ((name = string_take(c)) && *name)
		array_append(&table->folders, (struct line_file){ .name = name });
	while ((name = string_take(c)) && *name) {
		array_append(&table->files,
			     (struct line_file){ .name = name, .folder = cursor_uleb(c) });
		cursor_uleb(c); /* its time */
		cursor_uleb(c); /* its size */
	}
}

struct line_table line_table_open(const struct dwarf_file *file, uint64_t offset)
{
	struct line_table table = { 0 };
	struct cursor c = cursor_at(&file->lines, offset);
	uint64_t length = cursor_uint(&c, 4);
	size_t offset_size = length == LENGTH_OF_DWARF64 ? 8 : 4;

	cursor_limit(&c, offset_size == 8 ? cursor_uint(&c, 8) : length);

	uint64_t version = cursor_uint(&c, 2);

	cursor_take(&c, version >= 5 ? 2 : 0); /* the sizes of an address and of a segment */

	uint64_t header_size = cursor_uint(&c, offset_size);

	table.program = c;
	cursor_take(&table.program, header_size);
	cursor_limit(&c, header_size);
	table.instruction_size = cursor_uint(&c, 1);
	cursor_take(&c, version >= 4 ? 2 : 1); /* operations in an instruction; default_is_stmt */
	table.line_base = (int8_t)cursor_sint(&c, 1);
	table.line_range = cursor_uint(&c, 1);
	table.first_special = cursor_uint(&c, 1);
	table.operand_counts = cursor_take(&c, (uint64_t)table.first_special - 1);
	if (version >= 5) {
		described_list_read(file, &c, offset_size, &table.folders);
		described_list_read(file, &c, offset_size, &table.files);
	} else {
		plain_lists_read(&table, &c);
	}
	if (c.failed || version < 2 || version > 5 || !table.line_range) {
		table.program.failed = true;
		table.files.count = 0;
	}
	return table;
}

void line_table_deinit(struct line_table *table)
{
	free(table->folders.items);
	free(table->files.items);
}

char *line_table_path(const struct line_table *table, uint64_t index, const char *folder)
{
	const struct line_file *file =
		index < table->files.count ? &table->files.items[index] : NULL;

	if (!file || !file->name)
		return NULL;

	const char *own = file->name[0] != '/' && file->folder < table->folders.count
				  ? table->folders.items[file->folder].name
				  : NULL;
	scoped_free char *path =
		string_format("%s%s%s", own ?: "", own && *own ? "/" : "", file->name);
	size_t length = folder ? strlen(folder) : 0;

	/* The folder of the compilation may itself be relative, and be in the table already. */
	if (*path == '/' || !length || (!strncmp(path, folder, length) && path[length] == '/'))
		return take(path);
	return string_format("%s/%s", folder, path);
}

/* The state machine of section 6.2.2, with only the registers that lines need. */
struct machine {
	const struct line_search *search;
	struct line_row now, previous, first;
	bool is_in_sequence;
	size_t next; /* the first of the addresses that the sequence has not passed */
};

/* A row holds from its address to that of the next. */
static void row_emit(struct machine *machine)
{
	const struct line_search *search = machine->search;
	uint64_t address = machine->now.address;

	if (!take_replacing(machine->is_in_sequence, true)) {
		machine->first = machine->now;
		machine->next =
			address < search->code_start || address >= search->code_end
				? search->count
				: first_not_below(search->addresses, search->count, address);
	}
	for (; machine->next < search->count && search->addresses[machine->next] < address;
	     machine->next++)
		search->found(search->context, machine->next, &machine->previous, &machine->first);
	machine->previous = machine->now;
	machine->now.discriminator = 0;
}

static void sequence_begin(struct machine *machine)
{
	machine->now = (struct line_row){ .file = 1, .line = 1 };
	machine->is_in_sequence = false;
}

static void extended_run(struct machine *machine, struct cursor *c)
{
	uint64_t size = cursor_uleb(c);
	struct cursor operation = *c;

	cursor_take(c, size);
	cursor_limit(&operation, size);

	uint64_t opcode = cursor_uint(&operation, 1);

	if (opcode == DW_LNE_end_sequence) {
		row_emit(machine);
		sequence_begin(machine);
	} else if (opcode == DW_LNE_set_address) {
		machine->now.address = cursor_uint(&operation, size - 1);
	} else if (opcode == DW_LNE_set_discriminator) {
		machine->now.discriminator = cursor_uleb(&operation);
	}
}

void line_table_search(const struct line_table *table, const struct line_search *search)
{
	struct machine machine = { .search = search };
	struct line_row *now = &machine.now;

	sequence_begin(&machine);
	for (struct cursor c = table->program; cursor_left(&c);) {
		unsigned int opcode = cursor_uint(&c, 1);

		if (opcode >= table->first_special) {
			opcode -= table->first_special;
			now->address += opcode / table->line_range * table->instruction_size;
			now->line += table->line_base + opcode % table->line_range;
			row_emit(&machine);
			continue;
		}
		switch (opcode) {
		case 0:
			extended_run(&machine, &c);
			break;
		case DW_LNS_copy:
			row_emit(&machine);
			break;
		case DW_LNS_advance_pc:
			now->address += cursor_uleb(&c) * table->instruction_size;
			break;
		case DW_LNS_advance_line:
			now->line += (uint32_t)cursor_sleb(&c);
			break;
		case DW_LNS_set_file:
			now->file = cursor_uleb(&c);
			break;
		case DW_LNS_set_column:
			now->column = cursor_uleb(&c);
			break;
		case DW_LNS_const_add_pc:
			now->address += (UINT8_MAX - table->first_special) / table->line_range *
					table->instruction_size;
			break;
		case DW_LNS_fixed_advance_pc:
			now->address += cursor_uint(&c, 2);
			break;
		default:
			for (size_t i = 0; i < table->operand_counts[opcode - 1]; i++)
				cursor_uleb(&c);
		}
	}
}
