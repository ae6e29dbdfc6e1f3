#include "tests/support/synthetic.h"

#include <dwarf.h>
#include <elf.h>

#include "tests/support/fde_lookup.h"
#include "tests/support/row_text.h"
#include "unwind/source_list.h"
#include "unwind/tables/dwarf/program.h"

#define X86_NOP 0x90

struct synthetic_fde {
	uint64_t start, address;
};

void bytes_add(byte_list *list, struct span bytes)
{
	if (bytes.size)
		memcpy(array_extend(list, bytes.size), bytes.data, bytes.size);
}

void bytes_add_number(byte_list *list, uint64_t value, size_t width)
{
	memcpy(array_extend(list, width), &value, width);
}

void synthetic_init(struct synthetic *s, const struct arch *arch, bool is_debug_frame)
{
	static uint32_t last_id;

	*s = (struct synthetic){
		.module = { .arch = arch, .id = ++last_id },
		.is_debug_frame = is_debug_frame,
		.code = memset(new_array(uint8_t, SYNTHETIC_CODE_SIZE), X86_NOP,
			       SYNTHETIC_CODE_SIZE),
	};
}

void synthetic_deinit(struct synthetic *s)
{
	module_deinit(&s->module);
	free(s->code);
	free(s->frames.items);
	free(s->header.items);
	free(s->fdes.items);
}

/* Writes a blank length and the id. Returns where the length counts from. */
static size_t entry_start(struct synthetic *s, bool is_fde)
{
	bytes_add_number(&s->frames, UINT32_MAX, 4);
	bytes_add_number(&s->frames, 0, s->cie.wide ? 8 : 0);

	size_t start = s->frames.count;

	if (s->is_debug_frame)
		bytes_add_number(&s->frames, is_fde ? s->cie_offset : UINT64_MAX,
				 s->cie.wide ? 8 : 4);
	else
		bytes_add_number(&s->frames, is_fde ? start - s->cie_offset : 0, 4);
	return start;
}

static void entry_end(struct synthetic *s, size_t start)
{
	uint64_t length = s->frames.count - start;
	size_t width = s->cie.wide ? 8 : 4;

	memcpy(s->frames.items + start - width, &length, width);
}

static void augmentation_add(struct synthetic *s, struct span data)
{
	if (*s->cie.augmentation != 'z')
		return;
	bytes_add_number(&s->frames, data.size, 1);
	bytes_add(&s->frames, data);
}

void synthetic_cie(struct synthetic *s, struct cie_spec cie)
{
	const struct arch *arch = s->module.arch;
	const uint8_t after_call[] = { DW_CFA_def_cfa, arch->sp, arch->word_size,
				       DW_CFA_offset | arch->pc_column, 1 };
	byte_list *out = &s->frames;

	cie.augmentation = cie.augmentation ?: "";
	s->cie = cie;
	s->cie_offset = out->count;

	size_t start = entry_start(s, false);

	bytes_add_number(out, cie.version ?: 1, 1);
	bytes_add(out, (struct span){ (const uint8_t *)cie.augmentation,
				      strlen(cie.augmentation) + 1, 0 });
	bytes_add(out, cie.before_alignments);
	bytes_add_number(out, cie.code_alignment ?: 1, 1);
	bytes_add_number(out, -arch->word_size & 0x7f, 1);
	bytes_add(out, cie.return_column);
	bytes_add_number(out, arch->pc_column, cie.return_column.size ? 0 : 1);
	augmentation_add(s, cie.data);
	bytes_add(out, cie.instructions.size ? cie.instructions
					     : (struct span){ after_call, sizeof(after_call), 0 });
	entry_end(s, start);
}

void synthetic_fde(struct synthetic *s, uint64_t start, uint64_t size, struct span instructions)
{
	size_t width = s->cie.relative ? 4 : s->module.arch->word_size;

	array_append(&s->fdes, (struct synthetic_fde){ start, SYNTHETIC_FRAMES + s->frames.count });

	size_t entry = entry_start(s, true);

	bytes_add_number(&s->frames,
			 start - (s->cie.relative ? SYNTHETIC_FRAMES + s->frames.count : 0), width);
	bytes_add_number(&s->frames, size, width);
	augmentation_add(s, s->cie.fde_data);
	bytes_add(&s->frames, instructions);
	entry_end(s, entry);
}

static int fde_compare(const void *left, const void *right)
{
	const struct synthetic_fde *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->address, b->address);
}

void synthetic_header(struct synthetic *s, uint8_t encoding)
{
	const uint8_t start[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4, encoding };
	uint64_t base = encoding & DW_EH_PE_datarel ? SYNTHETIC_HEADER : 0;
	size_t width = pointer_size(encoding, &s->module);

	bytes_add(&s->header, (struct span){ start, sizeof(start), 0 });
	bytes_add_number(&s->header, SYNTHETIC_FRAMES - (SYNTHETIC_HEADER + sizeof(start)), 4);
	bytes_add_number(&s->header, s->fdes.count, 4);
	array_sort(&s->fdes, fde_compare);
	array_for_each(fde, &s->fdes) {
		bytes_add_number(&s->header, fde->start - base, width);
		bytes_add_number(&s->header, fde->address - base, width);
	}
}

static struct span section_finish(byte_list *list, uint64_t address)
{
	if (list->count)
		list->items = allocated(realloc(list->items, list->count));
	list->capacity = list->count;
	return (struct span){ list->items, list->count, address };
}

static struct span section_find(const struct module *module, const char *name)
{
	const struct synthetic *s = module->file;

	return !s->is_debug_frame && !strcmp(name, ".eh_frame") ? module->segments[1]
								: (struct span){ 0 };
}

static struct span segment_find(const struct module *module, uint32_t type)
{
	struct synthetic *s = module->file;

	return !s->is_debug_frame && type == PT_GNU_EH_FRAME
		       ? section_finish(&s->header, SYNTHETIC_HEADER)
		       : (struct span){ 0 };
}

static struct span debug_section_load(struct module *module, const char *name)
{
	const struct synthetic *s = module->file;

	if (!s->is_debug_frame || strcmp(name, ".debug_frame") != 0)
		return (struct span){ 0 };
	return (struct span){ s->frames.items, s->frames.count, 0 };
}

struct module *synthetic_finish(struct synthetic *s)
{
	struct module *module = &s->module;

	module_deinit(module);
	module->segments[0] = (struct span){ s->code, SYNTHETIC_CODE_SIZE, SYNTHETIC_CODE };
	module->segments[1] = section_finish(&s->frames, SYNTHETIC_FRAMES);
	module->segment_count = 2;
	module->find_section = section_find;
	module->find_segment = segment_find;
	module->load_debug_section = debug_section_load;
	module->file = s;
	if (module_attach_sources(module) < 0)
		abort();
	return module;
}

char *synthetic_row(struct synthetic *s, uint64_t address)
{
	struct fde fde;
	struct row row;
	enum unwind_status status = module_find_fde(&s->module, address, &fde);

	if (status == UNWIND_OK)
		status = fde_row(&fde, address, &row);
	if (status == UNWIND_OK)
		return row_text(s->module.arch, &row);
	return string_format("%s", unwind_status_name(status));
}
