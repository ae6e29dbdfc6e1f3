#include "daemon/symbols/disassembly.h"

#include <sys/param.h>

#include "daemon/base/error.h"
#include "daemon/binary/symbol_table.h"

#define ARM_ALWAYS 0xe

/*
 * Arm's mapping symbols say where Arm code ($a), Thumb code ($t), arm64 code ($x) and data ($d)
 * start (ELF for the Arm Architecture, section 5.5.5). Returns false if none covers @code.
 */
static bool mapping_symbols_apply(const struct elf_file *file, struct span code, uint8_t *flags)
{
	if (!file)
		return false;

	struct symbol_table table = symbol_table_open(file, SHT_SYMTAB);
	scoped_free char *letters = new_array(char, code.size);
	uint64_t nearest = 0, address;

	for (size_t i = 0; i < table.count; i++) {
		char letter = symbol_table_read_mapping(&table, i, &address);

		if (letter && address <= code.address && address >= nearest) {
			nearest = address;
			letters[0] = letter;
		} else if (letter && span_contains(&code, address, 1)) {
			letters[address - code.address] = letter;
		}
	}

	char letter = letters[0];

	for (size_t i = 0; letter && i < code.size; i++) {
		letter = (char)(letters[i] ?: letter);
		flags[i] |= letter == 'd' ? BYTE_IS_DATA : letter == 't' ? BYTE_IS_THUMB : 0;
	}
	return letter;
}

/* Most Arm instructions have the condition "always" in their top bits, and few Thumb pairs do. */
static bool looks_like_thumb(struct span code)
{
	size_t always = 0;

	for (size_t i = 3; i < code.size; i += 4)
		always += code.data[i] >> 4 == ARM_ALWAYS;
	return code.address % 4 || always <= code.size / 4 / 2;
}

/* Returns whether the set had to be guessed. A function's symbol has bit 0 set if it is Thumb. */
static bool arm_set_choose(struct module *module, struct span code, uint8_t *flags)
{
	struct function_range function;
	bool is_known = module->find_function(module, code.address, &function) && function.has_size;
	bool is_thumb = is_known ? function.start & 1 : looks_like_thumb(code);

	for (size_t i = 0; is_thumb && i < code.size; i++)
		flags[i] |= BYTE_IS_THUMB;
	return !is_known;
}

static bool question_write(const struct symbol_files *files, const struct code_range *range,
			   struct span code, struct bytes *question)
{
	struct image *image = files->image;
	uint16_t machine = image->elf->header.e_machine;
	scoped_free uint8_t *flags = new_array(uint8_t, code.size);
	bool is_mapped = (machine == EM_ARM || machine == EM_AARCH64) &&
			 (mapping_symbols_apply(image->elf, code, flags) ||
			  mapping_symbols_apply(image->debug, code, flags) ||
			  mapping_symbols_apply(files->external, code, flags));
	bool finds_data = machine == EM_ARM && !is_mapped;
	bool is_guessed = finds_data && arm_set_choose(&image->module, code, flags);
	struct code_query *query = (void *)array_extend(question, sizeof(*query));

	memset(query, 0, sizeof(*query));
	query->address = code.address;
	query->size = code.size;
	query->machine = machine;
	query->word_size = image->elf->word_size;
	query->uses_intel_syntax = range->uses_intel_syntax;
	query->finds_data = finds_data;
	for (size_t i = 0; i < range->sampled_count; i++) {
		uint64_t address = range->sampled[i] & ~(uint64_t)image->module.arch->mode_bits;

		if (span_contains(&code, address, 1))
			flags[address - code.address] |= BYTE_STARTS_INSTRUCTION;
	}
	bytes_append(question, code.data, code.size);
	bytes_append(question, flags, code.size);
	return is_guessed;
}

static bool items_are_valid(const struct code_items *items, struct span code)
{
	uint64_t next = code.address;

	array_for_each(item, items) {
		if (item->address != next || !item->size || item->kind >= ITEM_KIND_COUNT ||
		    !memchr(item->text, '\0', sizeof(item->text)))
			return false;
		next += item->size;
	}
	return next == code.address + code.size;
}

int disassembly_find(struct dwarf_worker *worker, struct symbol_files *files,
		     const struct code_range *range, struct code_items *items, bool *guessed_set)
{
	const struct module *module = &files->image->module;
	struct span code = module_bytes_from(module, range->start);
	scoped_free struct bytes question = { 0 };
	scoped_free struct bytes answer = { 0 };

	code.size = MIN(code.size, range->end - range->start);
	if (!module->arch)
		return error_set(ENOTSUP, "%s is for an architecture that unspool does not know",
				 files->path);
	if (!code.size)
		return error_set(ENODATA, "%s has no code at a sampled address", files->path);
	if (code.size > MAX_DISASSEMBLED_SIZE)
		return error_set(EFBIG, "the function has more than %d MiB of code",
				 MAX_DISASSEMBLED_SIZE >> 20);
	*guessed_set = question_write(files, range, code, &question);
	if (!dwarf_worker_ask(worker, files, MESSAGE_CODE, bytes_span(&question), NULL, &answer))
		return error_set(EIO, "the disassembler failed on %s", files->path);
	if (!answer.count)
		return error_set(
			ENOPKG,
			"the disassembler is missing; install LLVM's library, such as the package libllvm19");
	items->count = items->capacity = answer.count / sizeof(struct code_item);
	items->items = (void *)take(answer.items);
	if (items_are_valid(items, code))
		return 0;
	items->count = 0;
	return error_set(EIO, "the disassembler gave an unusable answer for %s", files->path);
}
