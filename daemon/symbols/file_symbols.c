#include "daemon/symbols/file_symbols.h"

#include "daemon/symbols/placeholder.h"
#include "daemon/symbols/plt.h"
#include "daemon/symbols/symbol_lookup.h"
#include "unwind/code/instruction.h"

#define MAX_VDSO_TEXT_SIZE (64 << 10)
#define MAX_WRAPPER_SIZE 32
#define MAX_SWEPT_SIZE (16 << 10)
#define X86_JUMP 0xe9
#define X86_JUMP_SIZE 5

static bool function_start(const struct symbol_files *files, uint64_t address, uint64_t *start)
{
	struct module *module = &files->image->module;

	return symbol_files_code(files) && module->arch &&
	       module_function_start(module, address, start);
}

char *file_placeholder_name(const struct symbol_files *files, uint64_t address)
{
	function_start(files, address, &address);

	const GElf_Phdr *segment =
		files->image->elf ? image_segment_at_address(files->image, address) : NULL;

	return placeholder_name(files->path,
				segment ? address - segment->p_vaddr + segment->p_offset : address);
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

/*
 * Names PLT stubs. The relocation of an indirect function holds no name, only the address of its
 * resolver, which is also the address of the function's symbol.
 */
static void stubs_name(struct dwarf_worker *worker, struct symbol_files *files,
		       const uint64_t *addresses, size_t count, struct symbol_match *matches)
{
	scoped_free struct plt_stubs stubs = { 0 };

	plt_stubs_find(files->image->elf, addresses, count, &stubs);
	array_sort(&stubs, resolver_compare);

	scoped_free uint64_t *resolvers = new_array(uint64_t, stubs.count);
	scoped_free struct symbol_match *targets = new_array(struct symbol_match, stubs.count);

	for (size_t i = 0; i < stubs.count; i++)
		resolvers[i] = stubs.items[i].resolver;

	size_t direct = first_not_below(resolvers, stubs.count, 1);

	symbols_look_up(worker, files, resolvers + direct, stubs.count - direct, targets + direct);
	for (size_t i = 0; i < stubs.count; i++) {
		const struct plt_stub *stub = &stubs.items[i];
		const char *name = stub->name;

		if (!name && targets[i].start == stub->resolver)
			name = targets[i].name;
		if (name)
			match_replace(&matches[stub->address_index],
				      (struct symbol_match){ .name = string_format("%s@plt", name),
							     .start = stub->start,
							     .size = stub->size });
		free(stub->name);
		free(targets[i].name);
	}
}

/* Returns the target of a short function that ends in a jump, and 0 for any other function. */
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
static void vdso_bodies_name(const struct symbol_files *files, const uint64_t *addresses,
			     size_t count, struct symbol_match *matches)
{
	const struct image *image = files->image;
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
	elf_symbols_match(image->elf, probes, probe_count, symbols, NULL);
	for (size_t n = 0; n < probe_count; n++) {
		uint64_t body = wrapper_target(&text, &symbols[n]), start;

		for (size_t i = first_not_below(addresses, count, body);
		     body && i < count && !matches[i].name &&
		     function_start(files, addresses[i], &start) && start == body;
		     i++)
			matches[i] =
				(struct symbol_match){ .name = allocated(strdup(symbols[n].name)),
						       .start = body,
						       .is_shared = symbols[n].is_shared };
		free(symbols[n].name);
	}
}

/*
 * x86's vDSO exports each function twice, as __vdso_NAME and as NAME. The first form is used, since
 * the caller in libc is also called NAME.
 */
static void vdso_names_prefix(size_t count, struct symbol_match *matches)
{
	for (struct symbol_match *match = matches; match < matches + count; match++) {
		if (match->name && match->is_shared && *match->name != '_')
			free(take_replacing(match->name, string_format("__vdso_%s", match->name)));
	}
}

/*
 * Finds where the function at @start ends, which is after the first return or jump that no branch
 * leads past. Returns UINT64_MAX if the instructions do not tell.
 */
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
 * A symbol without a size must not reach into the next function, which in a stripped file may have
 * no symbol. The unwind tables say where that function starts, or else the instructions do.
 */
static void unsized_matches_limit(const struct symbol_files *files, const uint64_t *addresses,
				  size_t count, struct symbol_match *matches)
{
	const struct arch *arch = files->image->module.arch;
	/* An address here does not say which of Arm's two instruction sets it has. */
	bool sweeps = arch && !arch->mode_bits && !symbol_files_have_table(files);
	uint64_t swept = 0, end = UINT64_MAX, start;

	for (size_t i = 0; i < count; i++) {
		if (!matches[i].name || matches[i].size)
			continue;

		bool has_table = function_start(files, addresses[i], &start);

		if (!has_table && sweeps && swept != matches[i].start) {
			swept = matches[i].start;
			end = code_end(&files->image->module, swept);
		}
		if (has_table ? start > matches[i].start : addresses[i] >= end)
			match_replace(&matches[i], (struct symbol_match){ 0 });
	}
}

void file_symbols_find(struct dwarf_worker *worker, struct symbol_files *files,
		       const uint64_t *addresses, size_t count, struct symbol_match *matches)
{
	symbols_look_up(worker, files, addresses, count, matches);
	if (!symbol_files_code(files))
		return;
	stubs_name(worker, files, addresses, count, matches);
	unsized_matches_limit(files, addresses, count, matches);
	if (!strcmp(files->path, "[vdso]")) {
		vdso_bodies_name(files, addresses, count, matches);
		vdso_names_prefix(count, matches);
	}
}
