/* Lists a function's instructions, with the line that each run of them comes from. */
#include <inttypes.h>
#include <sys/param.h>

#include "daemon/base/text.h"
#include "daemon/profile/clone_suffix.h"
#include "daemon/views/annotation/blocks.h"
#include "daemon/views/annotation/listing.h"

/* A longer block shows only this many instructions on each side of a sampled one. */
#define MAX_WHOLE_INSTRUCTIONS 300
#define CONTEXT_INSTRUCTIONS 8
#define NO_ROW SIZE_MAX

struct lister {
	struct listing_rows *rows;
	struct annotator *annotator;
	struct annotation *annotation;
	const struct code_block *block;
	const struct profile *places;
	struct intern functions; /* the name and the first line of each of the function's copies */
};

static char *function_key(const struct profile *profile, uint32_t id)
{
	const struct profile_function *function = profile_function(profile, id);

	return string_format("%" PRIu32 " %.4096s", function->start_line,
			     profile_string(profile, function->name));
}

/* An instruction without samples has no frames in the profile, and is matched by these keys. */
static void functions_collect(struct lister *lister)
{
	const struct named_stacks *stacks = lister->annotator->stacks;

	array_for_each(index, &lister->annotation->addresses) {
		uint32_t id = lister->annotator->counters.items[*index].location;
		const struct profile_location *location = profile_location(stacks->profile, id);

		for (size_t i = 0; i < location->line_count; i++) {
			uint32_t frame = stacks->by_location.items[stacks->starts[id + 1] - 1 - i];

			if (named_stacks_frame(stacks, frame)->name != lister->annotation->name)
				continue;

			scoped_free char *key =
				function_key(stacks->profile, location->lines[i].function);

			intern_add_string(&lister->functions, key);
		}
	}
}

/* Returns the outermost of the lines of @place that is in the function, or NULL. */
static const struct profile_line *own_line_find(const struct lister *lister,
						const struct profile_location *place)
{
	uint32_t id;

	if (lister->block->host == lister->annotation->name)
		return &place->lines[place->line_count - 1];
	for (size_t i = place->line_count; i--;) {
		scoped_free char *key = function_key(lister->places, place->lines[i].function);

		if (intern_find(&lister->functions, key, strlen(key) + 1, &id))
			return &place->lines[i];
	}
	return NULL;
}

/* Returns, for each instruction, whether it is shown. The caller frees the array. */
static bool *instructions_choose(const struct lister *lister, bool shows_all)
{
	const struct code_block *block = lister->block;
	size_t count = block->instructions.count, own_count = 0;
	bool *is_shown = new_array(bool, count);
	scoped_free bool *is_near = new_array(bool, count);

	for (size_t i = 0; i < count; i++) {
		const struct annotated_instruction *instruction = &block->instructions.items[i];

		is_shown[i] = instruction->frames.count ||
			      own_line_find(lister, block_place(block, instruction->place));
		own_count += is_shown[i];
		for (size_t n = i - MIN(i, CONTEXT_INSTRUCTIONS);
		     instruction->frames.count && n < MIN(count, i + CONTEXT_INSTRUCTIONS + 1); n++)
			is_near[n] = true;
	}
	for (size_t i = 0; !shows_all && own_count > MAX_WHOLE_INSTRUCTIONS && i < count; i++)
		is_shown[i] &= is_near[i];
	return is_shown;
}

/* Returns the function's name with the suffix of the block's symbol, such as "parse.cold". */
static char *block_name(const struct lister *lister, const struct code_block *block)
{
	const char *name = named_stacks_name(lister->annotator->stacks, block->host);
	const char *suffix =
		block->symbol ? block->symbol + clone_origin_length(block->symbol) : "";

	return string_format("%.4096s%s", name, text_ends_with(name, suffix) ? "" : suffix);
}

static const char *target_name(const struct lister *lister,
			       const struct annotated_instruction *instruction)
{
	const struct profile_location *place =
		block_place(lister->block, instruction->target_place);
	uint32_t function = place->lines[place->line_count - 1].function;

	return profile_string(lister->places, profile_function(lister->places, function)->name);
}

static char *target_describe(const struct lister *lister,
			     const struct annotated_instruction *instruction)
{
	uint64_t target = instruction->item.target;

	array_for_each(block, &lister->annotation->blocks) {
		if (block->file != lister->block->file || target < block->start ||
		    target >= block->end)
			continue;

		bool is_local = block == lister->block && instruction->item.kind == ITEM_JUMP;
		scoped_free char *name = is_local ? NULL : block_name(lister, block);

		return target == block->start && name
			       ? take(name)
			       : string_format("%s+0x%" PRIx64, name ?: "", target - block->start);
	}

	return string_format("%s", target_name(lister, instruction));
}

static struct listing_row *instruction_row_add(const struct lister *lister,
					       const struct annotated_instruction *instruction)
{
	const struct code_item *item = &instruction->item;
	const char *doubt = item->is_uncertain && item->kind != ITEM_UNKNOWN ? "? " : "";

	if (item->kind == ITEM_JUMP || item->kind == ITEM_CALL) {
		scoped_free char *target = target_describe(lister, instruction);
		int padding = MAX(0, 8 - (int)strlen(item->text));

		return listing_add(lister->rows, ROW_INSTRUCTION, "%s%s%*s%" PRIx64 " <%s>", doubt,
				   item->text, padding, "", item->target, target);
	}
	if (item->kind == ITEM_REFERENCE &&
	    (instruction->slot_name || instruction->has_slot_target))
		return listing_add(lister->rows, ROW_INSTRUCTION, "%s%s  # %" PRIx64 " <%s>", doubt,
				   item->text, item->target,
				   instruction->slot_name ?: target_name(lister, instruction));
	if (item->kind == ITEM_REFERENCE)
		return listing_add(lister->rows, ROW_INSTRUCTION, "%s%s  # %" PRIx64, doubt,
				   item->text, item->target);
	return listing_add(lister->rows, ROW_INSTRUCTION, "%s%s", doubt, item->text);
}

static char *line_describe(const struct lister *lister, const struct profile_line *line,
			   bool has_name)
{
	const struct profile_function *function = profile_function(lister->places, line->function);

	return place_describe(has_name ? profile_string(lister->places, function->name) : "",
			      profile_string(lister->places, function->file), line->line);
}

/* Adds a row such as "sum.c:12 > mix hash.h:5", with the text of the innermost line. */
static void origin_add(const struct lister *lister, const struct profile_location *place,
		       const struct profile_line *own)
{
	const struct profile_line *inner = &place->lines[0];
	string_id file = profile_function(lister->places, inner->function)->file;
	uint32_t source = annotator_source(lister->annotator, lister->block->file,
					   profile_string(lister->places, file));
	struct listing_row *row = listing_add_source(lister->rows, ROW_ORIGIN, lister->annotator,
						     lister->annotation, source, inner->line);
	scoped_free char *inlined = own > inner ? line_describe(lister, inner, true) : NULL;

	row->line = own->line;
	row->depth = own - inner;
	row->place = line_describe(lister, own, false);
	if (inlined)
		text_append(&row->place, own > inner + 1 ? " > ... > " : " > ", "%s", inlined);
}

static bool lines_are_equal(const struct profile_line *a, const struct profile_line *b)
{
	return a && a->function == b->function && a->line == b->line;
}

static void heading_add(const struct lister *lister, bool names_build)
{
	const struct code_block *block = lister->block;
	const struct image *image = block->file->names->files.image;
	scoped_free char *name = block_name(lister, block);
	scoped_free char *build = string_format(", build %.8s", block->file->build_id);

	listing_add(lister->rows, ROW_HEADING, "Instructions %s %s, in %s (%s%s)",
		    block->host == lister->annotation->name ? "of" : "inlined into", name,
		    block->file->path, image->module.arch->name, names_build ? build : "");
}

/* @row_of has the row of each instruction, counted from @first_row, or NO_ROW. */
static void margins_draw(const struct lister *lister, const size_t *row_of, size_t first_row)
{
	const struct annotated_instruction *all = lister->block->instructions.items;
	size_t count = lister->block->instructions.count,
	       row_count = lister->rows->count - first_row;
	scoped_free ARRAY(struct jump) jumps = { 0 };

	for (size_t from = 0; from < count; from++) {
		uint64_t target = all[from].item.target;

		if (all[from].item.kind != ITEM_JUMP || row_of[from] == NO_ROW)
			continue;

		size_t to = first_index_where(i, count, all[i].item.address >= target);

		if (to < count && all[to].item.address == target && row_of[to] != NO_ROW)
			array_append(&jumps, (struct jump){ row_of[from], row_of[to] });
	}

	scoped_free struct margin *margins = arrows_draw(jumps.items, jumps.count, row_count);

	for (size_t row = 0; row < row_count; row++)
		lister->rows->items[first_row + row].margin = margins[row];
}

static void gap_add(const struct lister *lister, size_t count)
{
	if (count)
		listing_add(lister->rows, ROW_GAP, "%zu %sinstruction%s%s", count,
			    lister->block->host == lister->annotation->name ? "" : "other ",
			    count == 1 ? "" : "s",
			    lister->block->host == lister->annotation->name ? " without samples"
									    : "");
}

static void block_rows_add(const struct lister *lister, bool shows_all)
{
	const struct code_block *block = lister->block;
	scoped_free bool *is_shown = instructions_choose(lister, shows_all);
	scoped_free size_t *row_of = new_array(size_t, block->instructions.count);
	const struct profile_line *last_own = NULL, *last_inner = NULL;
	size_t first_row = lister->rows->count, skipped = 0;

	for (size_t i = 0; i < block->instructions.count; i++) {
		const struct annotated_instruction *instruction = &block->instructions.items[i];

		row_of[i] = NO_ROW;
		if (!is_shown[i]) {
			skipped++;
			continue;
		}
		gap_add(lister, take_replacing(skipped, 0));

		const struct profile_location *place = block_place(block, instruction->place);
		const struct profile_line *own =
			own_line_find(lister, place) ?: &place->lines[place->line_count - 1];

		if (own->line && instruction->item.kind != ITEM_DATA &&
		    !(lines_are_equal(last_own, own) && lines_are_equal(last_inner, place->lines)))
			origin_add(lister, place, own);
		last_own = own;
		last_inner = place->lines;
		row_of[i] = lister->rows->count - first_row;

		struct listing_row *row = instruction_row_add(lister, instruction);

		row->cost = instruction->cost;
		row->frames = instruction->frames;
		row->number = instruction->item.address;
		row->target = instruction->item.kind == ITEM_JUMP ? instruction->item.target : 0;
		row->line = own->line;
	}
	gap_add(lister, skipped);
	margins_draw(lister, row_of, first_row);
}

void instruction_rows_add(struct listing_rows *rows, struct annotator *annotator,
			  struct annotation *annotation, bool shows_all)
{
	struct lister lister = { .rows = rows, .annotator = annotator, .annotation = annotation };
	bool has_builds = false;

	functions_collect(&lister);
	array_for_each(block, &annotation->blocks)
		has_builds |= block->file != annotation->blocks.items->file;
	array_for_each(block, &annotation->blocks) {
		if (!block->instructions.count)
			continue;
		lister.block = block;
		lister.places = block->file->names->profile;
		heading_add(&lister, has_builds);
		block_rows_add(&lister, shows_all);
	}
	if (annotation->blocks_left_out && rows->count)
		listing_add(rows, ROW_HEADING,
			    "%zu more copies took less time; `unspool annotate --all` shows them",
			    annotation->blocks_left_out);
	intern_deinit(&lister.functions);
}
