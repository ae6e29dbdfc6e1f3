#include "unwind/tables/dwarf/entry.h"

#include <dwarf.h>

#include "unwind/module.h"

#define FORMAT_MASK 0x0f
#define APPLICATION_MASK 0x70
#define MAX_AUGMENTATION_LENGTH 16

size_t pointer_size(uint8_t encoding, const struct module *module)
{
	if ((encoding & APPLICATION_MASK) == DW_EH_PE_aligned)
		return 0;
	switch (encoding & FORMAT_MASK & ~DW_EH_PE_signed) {
	case DW_EH_PE_absptr:
		return module->arch->word_size;
	case DW_EH_PE_udata2:
		return 2;
	case DW_EH_PE_udata4:
		return 4;
	case DW_EH_PE_udata8:
		return 8;
	default:
		return 0;
	}
}

static uint64_t number_read(struct cursor *c, uint8_t format, const struct module *module)
{
	size_t size = pointer_size(format, module);

	if (format == DW_EH_PE_uleb128 || format == DW_EH_PE_sleb128)
		return cursor_leb128(c, format == DW_EH_PE_sleb128);
	if (size)
		return format & DW_EH_PE_signed ? (uint64_t)cursor_sint(c, size)
						: cursor_uint(c, size);
	c->failed = true;
	return 0;
}

uint64_t pointer_read(struct cursor *c, uint8_t encoding, const struct pointer_bases *bases)
{
	const struct module *module = bases->module;
	size_t word_size = module->arch->word_size;
	uint64_t value = 0;

	if (encoding == DW_EH_PE_omit)
		return 0;

	switch (encoding & APPLICATION_MASK) {
	case DW_EH_PE_absptr:
		break;
	case DW_EH_PE_pcrel:
		value = bases->section + c->pos;
		break;
	case DW_EH_PE_textrel:
		value = module->text_base;
		break;
	case DW_EH_PE_datarel:
		value = bases->data;
		break;
	case DW_EH_PE_funcrel:
		value = bases->function;
		break;
	case DW_EH_PE_aligned:
		cursor_take(c, -(bases->section + c->pos) & (word_size - 1));
		break;
	default:
		c->failed = true;
	}
	value = arch_word(module->arch, value + number_read(c, encoding & FORMAT_MASK, module));

	if (encoding & DW_EH_PE_indirect) {
		struct span bytes = module_bytes_from(module, value);
		struct cursor target = cursor_at(&bytes, 0);

		value = cursor_uint(&target, word_size);
		c->failed |= target.failed;
	}
	return value;
}

struct entry_header {
	struct cursor body;
	uint64_t next;
	bool is_fde;
	uint64_t cie_offset;
};

static enum unwind_status header_parse(const struct cfi_section *section, uint64_t offset,
				       struct entry_header *header)
{
	struct cursor c = cursor_at(&section->bytes, offset);
	uint64_t length = cursor_uint(&c, 4);
	size_t id_size = 4;

	if (length == UINT32_MAX) {
		length = cursor_uint(&c, 8);
		id_size = section->is_debug_frame ? 8 : 4;
	}
	cursor_limit(&c, length);
	header->next = c.failed ? section->bytes.size : c.size;
	if (c.failed || length > CFI_MAX_ENTRY_SIZE)
		return UNWIND_BAD_INFO;
	if (!length)
		return UNWIND_NO_INFO;

	uint64_t id_offset = c.pos, id = cursor_uint(&c, id_size);

	if (section->is_debug_frame) {
		header->is_fde = sign_extend(id, 8 * id_size) != -1;
		header->cie_offset = id;
	} else {
		header->is_fde = id != 0;
		header->cie_offset = id_offset - id;
	}
	header->body = c;
	return c.failed ? UNWIND_BAD_INFO : UNWIND_OK;
}

/*
 * @letters are those after the 'z'. The length of @data is known, so unknown letters can be ignored
 * unless an 'R' follows them.
 */
static bool augmentation_parse(struct cursor data, const char *letters,
			       const struct pointer_bases *bases, struct cie *cie)
{
	for (; *letters; letters++) {
		switch (*letters) {
		case 'R':
			cie->address_encoding = cursor_uint(&data, 1);
			break;
		case 'L':
			cursor_take(&data, 1);
			break;
		case 'P': {
			uint8_t encoding = cursor_uint(&data, 1);

			cie->has_personality = encoding != DW_EH_PE_omit;
			if (cie->has_personality)
				pointer_read(&data, encoding & ~DW_EH_PE_indirect, bases);
			break;
		}
		case 'S':
			cie->signal_frame = true;
			break;
		case 'B': /* arm64: signed with key B */
		case 'G': /* arm64: tags its frame */
			break;
		default:
			return !data.failed && !strchr(letters, 'R');
		}
	}
	return !data.failed;
}

static bool cie_parse(const struct cfi_section *section, uint64_t offset,
		      const struct pointer_bases *bases, struct cie *cie)
{
	size_t word_size = bases->module->arch->word_size;
	char augmentation[MAX_AUGMENTATION_LENGTH + 1] = "";
	struct entry_header header;

	if (header_parse(section, offset, &header) != UNWIND_OK || header.is_fde)
		return false;

	struct cursor *c = &header.body;
	uint64_t version = cursor_uint(c, 1);

	if (version != 1 && version != 3 && version != 4)
		return false;
	for (size_t i = 0; (augmentation[i] = (char)cursor_uint(c, 1)); i++) {
		if (i == MAX_AUGMENTATION_LENGTH)
			return false;
	}

	const char *letters = augmentation;

	if (!strncmp(letters, "eh", 2)) { /* gcc 2's pointer to its exception table */
		cursor_take(c, word_size);
		letters += 2;
	}
	/* Version 4 states the sizes of an address and of a segment selector. */
	if (version == 4 && cursor_uint(c, 2) != word_size)
		return false;

	*cie = (struct cie){ .address_encoding = DW_EH_PE_absptr };
	cie->code_alignment = cursor_uleb(c);
	cie->data_alignment = cursor_sleb(c);
	cie->return_column = version == 1 ? cursor_uint(c, 1) : cursor_uleb(c);

	struct cursor data = { .failed = false };

	if (*letters == 'z') {
		uint64_t size = cursor_uleb(c);

		data = *c;
		cursor_limit(&data, size);
		cursor_take(c, size);
		cie->has_augmentation_data = true;
		letters++;
	} else if (strspn(letters, "SBG") != strlen(letters)) {
		return false;
	}
	cie->instructions = *c;
	return augmentation_parse(data, letters, bases, cie) && !c->failed;
}

enum unwind_status fde_parse(const struct cfi_section *section, const struct module *module,
			     uint64_t *offset, struct fde *fde)
{
	struct entry_header header;
	enum unwind_status status = header_parse(section, *offset, &header);

	*offset = header.next;
	if (status != UNWIND_OK)
		return status;
	if (!header.is_fde)
		return UNWIND_NO_INFO;

	fde->bases = (struct pointer_bases){
		.module = module,
		.section = section->bytes.address,
		.data = module->data_base,
	};
	if (!cie_parse(section, header.cie_offset, &fde->bases, &fde->cie))
		return UNWIND_BAD_INFO;

	struct cursor *c = &header.body;

	fde->start = pointer_read(c, fde->cie.address_encoding, &fde->bases);
	fde->end = fde->start + number_read(c, fde->cie.address_encoding & FORMAT_MASK, module);
	fde->bases.function = fde->start;
	if (fde->cie.has_augmentation_data)
		cursor_take(c, cursor_uleb(c));
	fde->instructions = *c;
	return c->failed || fde->end < fde->start ? UNWIND_BAD_INFO : UNWIND_OK;
}
