#include "daemon/symbols/file_symbols.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "daemon/symbols/plt.h"
#include "unwind/code/instruction.h"

#define MAX_VDSO_TEXT_SIZE (64 << 10)
#define MAX_WRAPPER_SIZE 32
#define MAX_SWEPT_SIZE (16 << 10)
#define X86_JUMP 0xe9
#define X86_JUMP_SIZE 5

uint64_t file_offset(const struct image *image, uint64_t address)
{
	const GElf_Phdr *segment = image->elf ? image_segment_at_address(image, address) : NULL;

	return segment ? address - segment->p_vaddr + segment->p_offset : address;
}

static bool function_start(struct image *image, uint64_t address, uint64_t *start)
{
	return image->elf && !image->overwritten && image->module.arch &&
	       module_function_start(&image->module, address, start);
}

char *file_offset_name(struct image *image, uint64_t address)
{
	uint64_t start = address;

	function_start(image, address, &start);
	return string_format("%s+0x%" PRIx64, basename(image->path), file_offset(image, start));
}

/* MiniDebugInfo: an ELF file with the symbols that .dynsym lacks, compressed into a section. */
static void mini_debug_load(struct dwarf_worker *reader, struct image *image)
{
	struct span packed =
		elf_section_bytes(image->elf, elf_file_section(image->elf, ".gnu_debugdata"));
	scoped_free struct bytes contents = { 0 };

	if (!packed.size || image->mini_debug ||
	    !dwarf_worker_ask(reader, image, MESSAGE_UNXZ, packed, NULL, &contents))
		return;

	scoped_fd fd = memfd_create("unspool-symbols", MFD_CLOEXEC);

	if (fd < 0 || write(fd, contents.items, contents.count) != (ssize_t)contents.count)
		return;

	struct elf_file *file = elf_file_open(take_fd(fd));

	if (file && file->build_id[0] && strcmp(file->build_id, image->elf->build_id) != 0)
		elf_file_close(take(file));
	image->mini_debug = file;
}

static void tables_match(const struct image *image, const uint64_t *addresses, size_t count,
			 struct symbol_match *matches)
{
	const struct elf_file *files[] = { image->overwritten ? NULL : image->elf, image->debug,
					   image->fetched, image->mini_debug };

	for (size_t i = 0; count && i < ARRAY_SIZE(files); i++) {
		if (files[i])
			elf_symbols_match(files[i], addresses, count, matches);
	}
}

static void match_replace(struct symbol_match *match, struct symbol_match better)
{
	free(match->name);
	*match = better;
}

static int resolver_compare(const void *left, const void *right)
{
	const struct plt_stub *a = left, *b = right;

	return COMPARE(a->resolver, b->resolver);
}

/* An indirect function's symbol has the address of its resolver. */
static void stubs_name(const struct image *image, const uint64_t *addresses, size_t count,
		       struct symbol_match *matches)
{
	scoped_free struct plt_stubs stubs = { 0 };

	plt_stubs_find(image->elf, addresses, count, &stubs);
	array_sort(&stubs, resolver_compare);

	scoped_free uint64_t *resolvers = new_array(uint64_t, stubs.count);
	scoped_free struct symbol_match *targets = new_array(struct symbol_match, stubs.count);

	for (size_t i = 0; i < stubs.count; i++)
		resolvers[i] = stubs.items[i].resolver;

	size_t direct = first_not_below(resolvers, stubs.count, 1);

	tables_match(image, resolvers + direct, stubs.count - direct, targets + direct);
	for (size_t i = 0; i < stubs.count; i++) {
		const struct plt_stub *stub = &stubs.items[i];
		const char *name = stub->name
					   ?: targets[i].start == stub->resolver ? targets[i].name
										 : NULL;

		if (name)
			match_replace(&matches[stub->address_index],
				      (struct symbol_match){ .name = string_format("%s@plt", name),
							     .start = stub->start,
							     .size = stub->size });
		free(stub->name);
		free(targets[i].name);
	}
}

/* Where a short function that ends in a jump goes; 0 for any other. */
static uint64_t wrapper_target(const struct span *text, const struct symbol_match *symbol)
{
	uint64_t end = symbol->start + symbol->size;
	struct cursor c = cursor_at(text, end - X86_JUMP_SIZE - text->address);

	if (symbol->size < X86_JUMP_SIZE || symbol->size > MAX_WRAPPER_SIZE ||
	    cursor_uint(&c, 1) != X86_JUMP)
		return 0;
	return end + cursor_sint(&c, 4);
}

/* The vDSO is stripped, and some of its exported functions only jump to a body without a name. */
static void vdso_bodies_name(struct image *image, const uint64_t *addresses, size_t count,
			     struct symbol_match *matches)
{
	struct span text = elf_section_bytes(image->elf, elf_file_section(image->elf, ".text"));
	uint16_t machine = image->elf->header.e_machine;

	if ((machine != EM_X86_64 && machine != EM_386) || text.size > MAX_VDSO_TEXT_SIZE)
		return;

	/* No wrapper is short enough to lie between two probes. */
	size_t probe_count = text.size / X86_JUMP_SIZE;
	scoped_free uint64_t *probes = new_array(uint64_t, probe_count);
	scoped_free struct symbol_match *symbols = new_array(struct symbol_match, probe_count);

	for (size_t i = 0; i < probe_count; i++)
		probes[i] = text.address + i * X86_JUMP_SIZE;
	elf_symbols_match(image->elf, probes, probe_count, symbols);
	for (size_t n = 0; n < probe_count; n++) {
		uint64_t body = wrapper_target(&text, &symbols[n]), start;

		for (size_t i = first_not_below(addresses, count, body);
		     body && i < count && !matches[i].name &&
		     function_start(image, addresses[i], &start) && start == body;
		     i++)
			matches[i] =
				(struct symbol_match){ .name = allocated(strdup(symbols[n].name)),
						       .start = body,
						       .is_shared = symbols[n].is_shared };
		free(symbols[n].name);
	}
}

/* x86's vDSO also exports its functions by the names of their callers in libc. Use the others. */
static void vdso_names_prefix(size_t count, struct symbol_match *matches)
{
	for (struct symbol_match *match = matches; match < matches + count; match++) {
		if (match->name && match->is_shared && *match->name != '_')
			free(take_replacing(match->name, string_format("__vdso_%s", match->name)));
	}
}

/* The end of the first return or jump that no branch leads past; UINT64_MAX if that is unclear. */
static uint64_t code_end(const struct module *module, uint64_t start)
{
	struct span code = module_segment(module, start);
	uint64_t furthest = start;

	for (uint64_t address = start; address - start < MAX_SWEPT_SIZE;) {
		struct instruction instruction;

		module->arch->instructions->decode(&code, address, &instruction);
		if (instruction.flow == FLOW_COMPUTED || instruction.flow == FLOW_STOP)
			break;
		address += instruction.size;
		if (instruction.flow == FLOW_JUMP && instruction.target > furthest &&
		    instruction.target - start < MAX_SWEPT_SIZE)
			furthest = instruction.target;
		if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_CALL &&
		    !instruction.conditional && address > furthest)
			return address;
	}
	return UINT64_MAX;
}

/*
 * A symbol without a size does not reach into the next function, which in a stripped file may have
 * no symbol. The unwind tables say where that starts, or else the instructions do.
 */
static void unsized_matches_limit(struct image *image, const uint64_t *addresses, size_t count,
				  struct symbol_match *matches)
{
	const struct arch *arch = image->module.arch;
	/* An address here does not say which of Arm's two instruction sets it has. */
	bool sweeps = arch && !arch->mode_bits && !image_has_symbol_table(image);
	uint64_t swept = 0, end = UINT64_MAX, start;

	for (size_t i = 0; i < count; i++) {
		if (!matches[i].name || matches[i].size)
			continue;

		bool has_table = function_start(image, addresses[i], &start);

		if (!has_table && sweeps && swept != matches[i].start) {
			swept = matches[i].start;
			end = code_end(&image->module, swept);
		}
		if (has_table ? start > matches[i].start : addresses[i] >= end)
			match_replace(&matches[i], (struct symbol_match){ 0 });
	}
}

void file_symbols_find(struct dwarf_worker *reader, struct image *image, const uint64_t *addresses,
		       size_t count, struct symbol_match *matches)
{
	bool readable = image->elf && !image->overwritten;

	if (readable && !image_has_symbol_table(image))
		mini_debug_load(reader, image);
	tables_match(image, addresses, count, matches);
	if (!readable)
		return;
	stubs_name(image, addresses, count, matches);
	unsized_matches_limit(image, addresses, count, matches);
	if (!strcmp(image->path, "[vdso]")) {
		vdso_bodies_name(image, addresses, count, matches);
		vdso_names_prefix(count, matches);
	}
}
