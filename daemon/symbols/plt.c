#include "daemon/symbols/plt.h"

#include "daemon/symbols/elf_symbols.h"
#include "daemon/symbols/plt_instructions.h"

#define MAX_RELOCATIONS (1 << 24)

/* A stub that matches a form, with the bytes that stood for the form's operand. */
struct stub_code {
	const struct elf_file *file;
	uint64_t operand;
	uint64_t operand_end; /* an address */
};

struct stub_form {
	/*
	 * The stub's first bytes, in hexadecimal. "xx" is a byte of the operand, and ".." is any
	 * byte.
	 */
	const char *pattern;
	uint8_t size; /* stubs start at multiples of this within their section */
	uint64_t (*slot)(const struct stub_code *code);
};

struct relocations {
	struct span entries;
	size_t entry_size;
	bool has_addends;
};

struct relocation {
	uint64_t slot, type, symbol, addend;
};

static struct relocations relocations_open(const struct elf_file *file, const GElf_Shdr *section)
{
	bool has_addends = section && section->sh_type == SHT_RELA;

	return (struct relocations){ elf_section_bytes(file, section),
				     (size_t)file->word_size * (2 + has_addends), has_addends };
}

/* Returns zeros for an offset past the end of the table. */
static struct relocation relocation_at(const struct elf_file *file, const struct relocations *table,
				       uint64_t offset)
{
	struct cursor c = cursor_at(&table->entries, offset);
	uint64_t slot = cursor_uint(&c, file->word_size), info = cursor_uint(&c, file->word_size);
	bool wide = file->word_size == 8;

	return (struct relocation){ slot, wide ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info),
				    wide ? ELF64_R_SYM(info) : ELF32_R_SYM(info),
				    table->has_addends ? cursor_uint(&c, file->word_size) : 0 };
}

static uint64_t slot_pc_relative(const struct stub_code *code)
{
	return code->operand_end + sign_extend(code->operand, 32);
}

static uint64_t slot_absolute(const struct stub_code *code)
{
	return code->operand;
}

static uint64_t slot_got_relative(const struct stub_code *code)
{
	const GElf_Shdr *got =
		elf_file_section(code->file, ".got.plt") ?: elf_file_section(code->file, ".got");

	return got ? (uint32_t)(got->sh_addr + code->operand) : 0;
}

/* mold points %ebx at .got, even if there is a .got.plt. */
static uint64_t slot_mold_got_relative(const struct stub_code *code)
{
	const GElf_Shdr *got = elf_file_section(code->file, ".got");

	return got ? (uint32_t)(got->sh_addr + code->operand) : 0;
}

static uint64_t slot_of_relocation_index(const struct stub_code *code)
{
	struct relocations table =
		relocations_open(code->file, elf_file_section(code->file, ".rela.plt"));

	return relocation_at(code->file, &table, code->operand * table.entry_size).slot;
}

static uint64_t slot_of_relocation_offset(const struct stub_code *code)
{
	struct relocations table =
		relocations_open(code->file, elf_file_section(code->file, ".rel.plt"));

	return relocation_at(code->file, &table, code->operand).slot;
}

#define ENDBR64 "f30f1efa"
#define ENDBR32 "f30f1efb"

static const struct stub_form x86_64_forms[] = {
	{ "ff25xxxxxxxx68", 16, slot_pc_relative },  /* lazy binding */
	{ "ff25xxxxxxxx6690", 8, slot_pc_relative }, /* .plt.got, and static programs */
	{ "ff25xxxxxxxxcccc", 8, slot_pc_relative },
	{ "f2ff25xxxxxxxx90", 8, slot_pc_relative },	  /* MPX */
	{ ENDBR64 "ff25xxxxxxxx", 16, slot_pc_relative }, /* .plt.sec */
	{ ENDBR64 "f2ff25xxxxxxxx", 16, slot_pc_relative },
	{ ENDBR64 "68xxxxxxxx", 16, slot_of_relocation_index },	      /* lazy, with .plt.sec */
	{ ENDBR64 "41bb........ff25xxxxxxxx", 16, slot_pc_relative }, /* mold */
	{ "41bb........ff25xxxxxxxx", 16, slot_pc_relative },
	{ 0 },
};

static const struct stub_form i386_forms[] = {
	{ "ffa3xxxxxxxx68", 16, slot_got_relative },
	{ "ff25xxxxxxxx68", 16, slot_absolute },
	{ "ffa3xxxxxxxx6690", 8, slot_got_relative },
	{ "ff25xxxxxxxx6690", 8, slot_absolute },
	{ ENDBR32 "ffa3xxxxxxxxcc", 16, slot_mold_got_relative },
	{ ENDBR32 "ffa3xxxxxxxx", 16, slot_got_relative },
	{ ENDBR32 "ff25xxxxxxxx", 16, slot_absolute },
	{ ENDBR32 "68xxxxxxxx", 16, slot_of_relocation_offset },
	{ ENDBR32 "b9........ffa3xxxxxxxx", 16, slot_mold_got_relative },
	{ ENDBR32 "b9........ff25xxxxxxxx", 16, slot_absolute },
	{ 0 },
};

static bool form_match(const struct stub_form *form, const struct span *section, uint64_t offset,
		       struct stub_code *code)
{
	struct cursor c = cursor_at(section, offset);
	unsigned int shift = 0;

	for (const char *pair = form->pattern; *pair; pair += 2) {
		uint64_t byte = cursor_uint(&c, 1);

		if (*pair == 'x') {
			code->operand |= byte << shift;
			code->operand_end = section->address + c.pos;
			shift += 8;
		} else if (*pair != '.' &&
			   byte != strtoul((char[]){ pair[0], pair[1], '\0' }, NULL, 16)) {
			return false;
		}
	}
	return !c.failed;
}

static bool decode_x86(const struct elf_file *file, const struct span *section, uint64_t address,
		       struct plt_stub *stub)
{
	const struct stub_form *form = file->header.e_machine == EM_386 ? i386_forms : x86_64_forms;

	for (; form->pattern; form++) {
		uint64_t offset = (address - section->address) / form->size * form->size;
		struct stub_code code = { .file = file };

		if (form_match(form, section, offset, &code)) {
			stub->start = section->address + offset;
			stub->size = form->size;
			stub->slot = form->slot(&code);
			return true;
		}
	}
	return false;
}

static const char *const own_sections[] = { ".plt",	".plt.sec", ".plt.got",
					    ".plt.bnd", ".iplt",    NULL };
/* POWER's .plt is data, and its stubs lie among the functions that call them. */
static const char *const code_sections[] = { ".init", ".text", ".fini", NULL };

static const struct plt_arch {
	uint16_t machine;
	uint32_t irelative;
	const char *const *sections;
	plt_decoder *decode;
} arches[] = {
	{ EM_X86_64, R_X86_64_IRELATIVE, own_sections, decode_x86 },
	{ EM_386, R_386_IRELATIVE, own_sections, decode_x86 },
	{ EM_AARCH64, R_AARCH64_IRELATIVE, own_sections, plt_decode_arm64 },
	{ EM_ARM, R_ARM_IRELATIVE, own_sections, plt_decode_arm },
	{ EM_PPC64, R_PPC64_IRELATIVE, code_sections, plt_decode_ppc64 },
};

/* st_name comes first in both classes of symbol. */
static char *symbol_name(const struct elf_file *file, const GElf_Shdr *relocations, uint64_t index)
{
	const GElf_Shdr *sections = file->sections.items;

	if (relocations->sh_link >= file->sections.count ||
	    sections[relocations->sh_link].sh_link >= file->sections.count)
		return NULL;

	struct span symbols = elf_section_bytes(file, &sections[relocations->sh_link]);
	struct span names =
		elf_section_bytes(file, &sections[sections[relocations->sh_link].sh_link]);
	struct cursor c = cursor_at(
		&symbols, index * (file->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym)));
	uint64_t offset = cursor_uint(&c, 4);

	return offset ? elf_string(&names, offset, MAX_SYMBOL_LENGTH - strlen("@plt")) : NULL;
}

static uint64_t word_at(const struct elf_file *file, uint64_t address)
{
	array_for_each(segment, &file->segments) {
		struct span bytes = elf_segment_bytes(file, segment);
		struct cursor c = cursor_at(&bytes, address - bytes.address);
		uint64_t word = cursor_uint(&c, file->word_size);

		if (segment->p_type == PT_LOAD && !c.failed)
			return word;
	}
	return 0;
}

/* Symbols are matched without the bit that marks Thumb code. */
static uint64_t resolver_of(const struct elf_file *file, const struct relocations *table,
			    const struct relocation *relocation)
{
	uint64_t address =
		table->has_addends ? relocation->addend : word_at(file, relocation->slot);

	return file->header.e_machine == EM_ARM ? address & ~UINT64_C(1) : address;
}

static int slot_compare(const void *left, const void *right)
{
	const struct plt_stub *a = left, *b = right;

	return COMPARE(a->slot, b->slot);
}

static void targets_find(const struct elf_file *file, const struct plt_arch *arch,
			 struct plt_stubs *stubs)
{
	scoped_free uint64_t *slots = new_array(uint64_t, stubs->count);
	scoped_free bool *found = new_array(bool, stubs->count);
	size_t left = stubs->count, work = MAX_RELOCATIONS;

	array_sort(stubs, slot_compare);
	for (size_t i = 0; i < stubs->count; i++)
		slots[i] = stubs->items[i].slot;
	/*
	 * The sections are read backwards, because the PLT's relocations follow the far more
	 * numerous others.
	 */
	for (size_t n = file->sections.count; n--;) {
		const GElf_Shdr *section = &file->sections.items[n];
		struct relocations table = relocations_open(file, section);

		if ((section->sh_type != SHT_RELA && section->sh_type != SHT_REL) ||
		    !(section->sh_flags & SHF_ALLOC))
			continue;
		for (size_t at = 0; at < table.entries.size && left && work;
		     at += table.entry_size, work--) {
			struct relocation relocation = relocation_at(file, &table, at);

			for (size_t i = first_not_below(slots, stubs->count, relocation.slot);
			     i < stubs->count && slots[i] == relocation.slot && !found[i];
			     i++, left--) {
				found[i] = true;
				if (relocation.type != arch->irelative && relocation.symbol)
					stubs->items[i].name =
						symbol_name(file, section, relocation.symbol);
				else
					stubs->items[i].resolver =
						resolver_of(file, &table, &relocation);
			}
		}
	}
}

static const struct plt_arch *arch_of(const struct elf_file *file)
{
	for (size_t i = 0; i < ARRAY_SIZE(arches); i++) {
		if (arches[i].machine == file->header.e_machine)
			return &arches[i];
	}
	return NULL;
}

void plt_slots_resolve(const struct elf_file *file, struct plt_stubs *stubs)
{
	if (stubs->count && arch_of(file))
		targets_find(file, arch_of(file), stubs);
}

void plt_stubs_find(const struct elf_file *file, const uint64_t *addresses, size_t count,
		    struct plt_stubs *stubs)
{
	const struct plt_arch *arch = arch_of(file);

	if (!arch)
		return;
	for (const char *const *name = arch->sections; *name; name++) {
		struct span section = elf_section_bytes(file, elf_file_section(file, *name));

		for (size_t i = first_not_below(addresses, count, section.address);
		     i < count && span_contains(&section, addresses[i], 1); i++) {
			struct plt_stub stub = { .address_index = i };

			if (arch->decode(file, &section, addresses[i], &stub))
				array_append(stubs, stub);
		}
	}
	plt_slots_resolve(file, stubs);
}
