#include "daemon/views/annotation/blocks.h"

#include <sys/param.h>

#include "daemon/base/error.h"
#include "daemon/symbols/file_symbols.h"
#include "daemon/symbols/link_address.h"
#include "daemon/symbols/plt.h"

/* Where nothing gives the bounds of a function, this much is shown from a sampled address on. */
#define UNBOUNDED_SIZE 64
#define LONGEST_INSTRUCTION 15

struct site {
	struct code_file *file;
	uint64_t address; /* link-time */
	const struct counter *counter;
};

struct sites {
	struct site *items;
	size_t count, capacity;
};

static int site_compare(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	return strcmp(a->file->build_id, b->file->build_id) ?: strcmp(a->file->path, b->file->path) ?: COMPARE(a->address, b->address);
}

static int block_compare(const void *left, const void *right)
{
	const struct code_block *a = left, *b = right;

	return COMPARE(value_size(b->weight), value_size(a->weight)) ?: COMPARE(a->start, b->start);
}

static int address_compare(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void site_add(struct annotator *annotator, struct annotation *annotation,
		     const struct counter *counter, struct sites *sites)
{
	struct code_file *file = annotator_code_file(annotator, counter->key.mapping);
	uint64_t bias;

	annotator_seek(annotator, file);
	annotation_remark(annotation, file->remark);
	if (file->problem) {
		scoped_free char *text = string_format("no instructions: %s", file->problem);

		annotation_remark(annotation, text);
	}
	if (!file->names || file->problem)
		return;
	if (!counter->key.address) {
		annotation_remark(
			annotation,
			"no instructions: the profile has no addresses for this function; a difference keeps none");
		return;
	}
	if (link_bias_find(file->names->files.image->elf,
			   profile_mapping(annotator->stacks->profile, counter->key.mapping),
			   file->path, &bias)) {
		array_append(sites, (struct site){ file, counter->key.address + bias, counter });
		return;
	}

	scoped_free char *text = string_format(
		"no instructions: %s has no code where the profile's addresses are, so it is not the file that ran",
		file->names->files.image->path);

	annotation_remark(annotation, text);
}

static bool table_entry_find(struct module *module, uint64_t address, struct table_entry *entry)
{
	for (size_t i = 0; i < module->source_count; i++) {
		const struct module_source *each = &module->sources[i];

		if (each->source->find_entry &&
		    each->source->find_entry(each->table, module, address, entry) == UNWIND_OK)
			return true;
	}
	return false;
}

/* The bounds come from the symbol, or else from the unwind tables. Takes the symbol's name. */
static struct code_block block_around(struct site site, struct symbol_match *symbol)
{
	struct module *module = &site.file->names->files.image->module;
	struct code_block block = { site.file, symbol->start, symbol->start + symbol->size,
				    .symbol = take(symbol->name) };
	struct table_entry entry;

	if (site.address >= block.start && site.address < block.end)
		return block;
	if (module->arch && table_entry_find(module, site.address, &entry) &&
	    entry.end - entry.start <= MAX_DISASSEMBLED_SIZE) {
		block.start = entry.start & ~(uint64_t)module->arch->mode_bits;
		block.end = entry.end;
		return block;
	}
	/* The address of a caller's frame is the last byte of its call. */
	if (!block.symbol || site.address - block.start > MAX_DISASSEMBLED_SIZE / 2)
		block.start = site.address + !site.counter->is_leaf;
	if (module->arch && module->arch->instructions->alignment > 1 && block.start > site.address)
		block.start -= 4;
	block.is_unbounded = true;
	block.end = site.address + 1;
	while (block.end - site.address < UNBOUNDED_SIZE &&
	       !(module->arch && table_entry_find(module, block.end, &entry)))
		block.end++;
	return block;
}

/* Adds a block, without its instructions, for each function that @sites of one file lie in. */
static void blocks_add(struct annotator *annotator, struct annotation *annotation,
		       struct sites sites)
{
	const struct named_stacks *stacks = annotator->stacks;
	scoped_free uint64_t *addresses = new_array(uint64_t, sites.count);
	scoped_free struct symbol_match *symbols = new_array(struct symbol_match, sites.count);
	struct code_block *block = NULL;

	for (size_t i = 0; i < sites.count; i++)
		addresses[i] = sites.items[i].address;
	file_symbols_find(&annotator->worker, &sites.items->file->names->files, addresses,
			  sites.count, symbols);
	for (size_t i = 0; i < sites.count; i++) {
		const struct counter *counter = sites.items[i].counter;

		if (!block || addresses[i] >= block->end) {
			struct code_block next = block_around(sites.items[i], &symbols[i]);
			uint32_t frame =
				stacks->by_location.items[stacks->starts[counter->location]];

			next.host = named_stacks_frame(stacks, frame)->name;
			/* Code without bounds grows to hold all its samples. */
			if (block && next.start < block->end) {
				block->end = MAX(block->end, next.end);
				free(next.symbol);
			} else {
				array_append(&annotation->blocks, next);
				block = &annotation->blocks.items[annotation->blocks.count - 1];
			}
		}
		block->weight = value_add(block->weight, counter->cost.total);
		free(symbols[i].name);
	}
}

/* Rust, and C under -fno-plt, call a library's function through its slot in the GOT. */
static void slots_name(struct code_block *block)
{
	struct image_names *names = block->file->names;
	const struct elf_file *file = names->files.image->elf;
	struct span got = elf_section_bytes(file, elf_file_section(file, ".got"));
	struct span plt_got = elf_section_bytes(file, elf_file_section(file, ".got.plt"));
	scoped_free struct plt_stubs slots = { 0 };

	for (size_t i = 0; i < block->instructions.count; i++) {
		const struct code_item *item = &block->instructions.items[i].item;

		if (item->kind == ITEM_REFERENCE && (span_contains(&got, item->target, 1) ||
						     span_contains(&plt_got, item->target, 1)))
			array_append(&slots,
				     (struct plt_stub){ .address_index = i, .slot = item->target });
	}
	plt_slots_resolve(file, &slots);
	array_for_each(slot, &slots) {
		struct annotated_instruction *instruction =
			&block->instructions.items[slot->address_index];
		const GElf_Phdr *segment =
			image_segment_at_address(names->files.image, slot->resolver);

		instruction->slot_name = slot->name;
		instruction->has_slot_target =
			slot->resolver && segment && (segment->p_flags & PF_X);
		if (instruction->has_slot_target)
			instruction->target_place = image_names_request(names, slot->resolver);
	}
}

static void instructions_add(struct code_block *block, const struct code_items *items,
			     struct sites sites)
{
	struct image_names *names = block->file->names;
	const struct site *site = sites.items;

	array_for_each(item, items) {
		struct annotated_instruction instruction = {
			.item = *item, .place = image_names_request(names, item->address)
		};

		if (item->kind == ITEM_JUMP || item->kind == ITEM_CALL)
			instruction.target_place = image_names_request(names, item->target);
		for (;
		     site < sites.items + sites.count && site->address < item->address + item->size;
		     site++) {
			struct cost *cost = &instruction.cost;

			cost->self = value_add(cost->self, site->counter->cost.self);
			cost->total = value_add(cost->total, site->counter->cost.total);
			array_for_each(frame, &site->counter->frames)
				array_append(&instruction.frames, *frame);
		}
		array_append(&block->instructions, instruction);
	}
	slots_name(block);
}

static struct sites sites_within(const struct sites *sites, const struct code_block *block)
{
	/* A block without bounds may start just after the last byte of a sampled call. */
	struct site from = { block->file, block->start - !!block->start, NULL };
	struct site to = { block->file, block->end, NULL };
	size_t first =
		first_index_where(i, sites->count, site_compare(&sites->items[i], &from) >= 0);
	size_t end = first_index_where(i, sites->count, site_compare(&sites->items[i], &to) >= 0);

	if (first < end && sites->items[first].address < block->start && block->symbol)
		first++;
	return (struct sites){ sites->items + first, end - first, 0 };
}

/* An arbitrary @end may cut an instruction in two, which is then no reason for a warning. */
static void cut_end_drop(struct code_items *items, uint64_t end, uint64_t last_sampled)
{
	array_for_each(item, items) {
		if (item->kind == ITEM_UNKNOWN && item->address > last_sampled &&
		    end - item->address < LONGEST_INSTRUCTION)
			items->count = item - items->items;
	}
}

static void block_disassemble(struct annotator *annotator, struct annotation *annotation,
			      struct code_block *block, const struct sites *all)
{
	struct sites sites = sites_within(all, block);
	scoped_free ARRAY(uint64_t) leaves = { 0 };
	scoped_free struct code_items items = { 0 };
	bool guessed_set = false;

	array_for_each(site, &sites) {
		if (site->counter->is_leaf)
			array_append(&leaves, site->address);
	}

	struct code_range range = { block->start, block->end, leaves.items, leaves.count,
				    annotator->uses_intel_syntax };
	int r = disassembly_find(&annotator->worker, &block->file->names->files, &range, &items,
				 &guessed_set);
	scoped_free char *failure =
		r < 0 ? string_format("no instructions: %s", error_message(r)) : NULL;

	annotation_remark(annotation, failure);
	if (block->is_unbounded && sites.count)
		cut_end_drop(&items, block->end, sites.items[sites.count - 1].address);
	if (guessed_set)
		annotation_remark(
			annotation,
			"no symbol says whether the code is Arm or Thumb, so that was judged from its bytes; pass its debug file to --debug-dir");
	array_for_each(item, &items) {
		if (item->kind == ITEM_UNKNOWN)
			annotation_remark(
				annotation,
				"some bytes are no instruction that the installed LLVM knows, and are shown as .byte; an instruction that may be misread after them is marked with ?");
	}
	instructions_add(block, &items, sites);
}

static bool has_block_at(const struct annotation *annotation, const struct code_file *file,
			 uint64_t address)
{
	array_for_each(block, &annotation->blocks) {
		if (block->file == file && address >= block->start && address < block->end)
			return true;
	}
	return false;
}

/* Adds the parts that block @index jumps to, such as NAME.cold, even if they have no samples. */
static void parts_add(struct annotator *annotator, struct annotation *annotation, size_t index)
{
	const struct code_block from = annotation->blocks.items[index];
	scoped_free ARRAY(uint64_t) targets = { 0 };

	array_for_each(instruction, &from.instructions) {
		const struct code_item *item = &instruction->item;

		if (item->kind == ITEM_JUMP && !has_block_at(annotation, from.file, item->target))
			array_append(&targets, item->target);
	}
	if (!targets.count || !from.symbol || from.host != annotation->name)
		return;
	array_sort(&targets, address_compare);

	scoped_free struct symbol_match *symbols = new_array(struct symbol_match, targets.count);

	file_symbols_find(&annotator->worker, &from.file->names->files, targets.items,
			  targets.count, symbols);
	for (struct symbol_match *symbol = symbols; symbol < symbols + targets.count; symbol++) {
		if (symbol->name && symbol->size &&
		    annotation->blocks.count < annotator->max_blocks &&
		    symbols_are_one_function(symbol->name, from.symbol) &&
		    !has_block_at(annotation, from.file, symbol->start))
			array_append(&annotation->blocks,
				     (struct code_block){
					     from.file, symbol->start, symbol->start + symbol->size,
					     .symbol = take(symbol->name), .host = from.host });
		free(symbol->name);
	}
}

static void annotation_disassemble(struct annotator *annotator, struct annotation *annotation)
{
	scoped_free struct sites sites = { 0 };

	array_for_each(id, &annotation->addresses)
		site_add(annotator, annotation, &annotator->counters.items[*id], &sites);
	array_sort(&sites, site_compare);
	for (size_t first = 0, end = 1; end <= sites.count; end++) {
		if (end < sites.count && sites.items[end].file == sites.items[first].file)
			continue;
		blocks_add(annotator, annotation,
			   (struct sites){ sites.items + first, end - first, 0 });
		first = end;
	}
	array_sort(&annotation->blocks, block_compare);
	for (; annotation->blocks.count > annotator->max_blocks; annotation->blocks_left_out++)
		free(annotation->blocks.items[--annotation->blocks.count].symbol);
	for (size_t i = 0; i < annotation->blocks.count; i++) {
		block_disassemble(annotator, annotation, &annotation->blocks.items[i], &sites);
		parts_add(annotator, annotation, i);
	}
}

void annotator_disassemble(struct annotator *annotator)
{
	array_for_each(annotation, &annotator->annotations)
		annotation_disassemble(annotator, annotation);
	array_for_each(file, &annotator->code_files) {
		if ((*file)->names)
			image_names_look_up((*file)->names, &annotator->worker, true, 0);
	}
}
