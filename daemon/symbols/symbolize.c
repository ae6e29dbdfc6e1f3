#include "daemon/symbols/symbolize.h"

#include <inttypes.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/symbols/debuginfod.h"
#include "daemon/symbols/file_symbols.h"
#include "daemon/symbols/function_names.h"
#include "daemon/symbols/go_symbols.h"
#include "daemon/symbols/jit_map.h"
#include "daemon/symbols/kernel_symbols.h"
#include "daemon/symbols/source_lines.h"

struct numbered_site {
	struct frame frame;
	uint32_t number;
};

/* The sites of one image, in ascending order. */
struct batch {
	struct image *image;
	const struct numbered_site *sites;
	size_t count;
};

static int site_compare(const void *left, const void *right)
{
	const struct frame *a = left, *b = right;

	return COMPARE((uintptr_t)a->owner, (uintptr_t)b->owner) ?: COMPARE(a->address, b->address);
}

static int batch_compare(const void *left, const void *right)
{
	const struct batch *a = left, *b = right;

	return COMPARE(b->image && b->image->executed, a->image && a->image->executed)
		       ?: COMPARE(b->count, a->count);
}

/* What is known of a batch's addresses. */
struct findings {
	uint64_t *addresses;
	struct symbol_match *symbols;
	struct source_lines lines;
	struct go_frames *go; /* the outermost's name moves to `symbols` */
	bool has_go_lines;
	struct kernel_place *in_kernel; /* NULL for user space */
};

/* One function of a location, before its name is demangled. */
struct draft {
	uint32_t address_index;
	uint32_t raw_name;
	struct profile_function function;
	struct profile_line line;
};

struct drafts {
	ARRAY(struct draft) list;
	struct intern raw_names;
};

/* Addresses stay as they were linked, so each segment is a mapping, at its link-time place. */
static uint32_t mapping_add(struct profile *profile, const struct batch *batch,
			    const struct findings *findings, size_t index)
{
	const struct image *image = batch->image;

	if (!image)
		return PROFILE_NO_MAPPING;

	const GElf_Phdr *segment =
		image->elf ? image_segment_at_address(image, findings->addresses[index]) : NULL;
	struct profile_mapping mapping = {
		.start = segment ? segment->p_vaddr : findings->addresses[0],
		.limit = segment ? segment->p_vaddr + segment->p_memsz
				 : findings->addresses[batch->count - 1] + 1,
		.path = profile_add_string(profile, image->path),
		.build_id = profile_add_string(profile, image->elf ? image->elf->build_id : NULL),
		.flags = MAPPING_HAS_FUNCTIONS,
	};

	if (image->kind == IMAGE_FILE)
		mapping.file_offset = file_offset(image, mapping.start);
	if (findings->lines.count || findings->has_go_lines)
		mapping.flags |= MAPPING_HAS_FILES | MAPPING_HAS_LINES | MAPPING_HAS_INLINES;
	return profile_add_mapping(profile, mapping);
}

static void kernel_find(struct profile *profile, const struct batch *batch,
			const struct symbolize_options *options, struct findings *findings)
{
	findings->in_kernel = new_array(struct kernel_place, batch->count);
	for (size_t i = 0; i < batch->count; i++)
		findings->symbols[i].name =
			kernel_symbol_find(profile, batch->image, findings->addresses[i], options,
					   &findings->in_kernel[i]);
}

/* Go's own names come before its ELF symbols, which have suffixes such as ".abi0". */
static void go_find(const struct batch *batch, bool lines, struct findings *findings)
{
	for (size_t i = 0; i < batch->count; i++) {
		struct go_frames *frames = &findings->go[i];

		go_frames_find(&batch->image->module.go, findings->addresses[i], lines, frames);
		if (!frames->count)
			continue;
		free(findings->symbols[i].name);
		findings->symbols[i].name = take(frames->items[frames->count - 1].name);
		findings->has_go_lines |= frames->items[0].file != NULL;
	}
}

static void file_find(struct reader *reader, const struct batch *batch,
		      const struct symbolize_options *options, struct findings *findings)
{
	struct image *image = batch->image;
	bool lines = options->lines;

	if (!image->elf)
		return;
	if (!image->overwritten && image_is_overwritten(image)) {
		image->overwritten = true;
		log_warning(
			"%s was overwritten during the recording, so its own symbols are lost; replace programs by renaming",
			image->path);
	}
	if (!options->offline && !image->fetched &&
	    (lines ? !image_dwarf_file(image) : !image_has_symbol_table(image)))
		image->fetched = debuginfod_fetch(image->elf->build_id, image->path);
	file_symbols_find(reader, image, findings->addresses, batch->count, findings->symbols);
	if (!image->overwritten)
		go_find(batch, lines, findings);
	if (lines)
		source_lines_find(&findings->lines, reader, image, findings->addresses,
				  batch->count);
}

static char *fallback_name(struct image *image, uint64_t address)
{
	if (!image)
		return string_format("[unknown]+0x%" PRIx64, address);
	/* Nothing tells where its functions start, and one for each address would bury the rest. */
	if (image->kind == IMAGE_ANONYMOUS)
		return allocated(strdup(image->path));
	return file_offset_name(image, address);
}

static void draft_add(struct drafts *drafts, const char *name, struct draft draft)
{
	draft.raw_name = intern_add(&drafts->raw_names, name, strlen(name) + 1);
	array_append(&drafts->list, draft);
}

/* Adds the inlined functions, and leaves the outermost's place in @draft. */
static void go_drafts_add(struct drafts *drafts, struct profile *profile,
			  const struct go_frames *frames, struct draft *draft)
{
	array_for_each(frame, frames) {
		draft->function.file = profile_add_string(profile, frame->file);
		draft->function.start_line = frame->file ? frame->start_line : 0;
		draft->line.line = frame->line;
		if (frame->name)
			draft_add(drafts, frame->name, *draft);
	}
}

/*
 * The outermost function is named by its symbol: DWARF has the name in the source, such as
 * __GI___libc_malloc, and a function should be called the same with lines and without.
 */
static void drafts_fill(struct drafts *drafts, struct profile *profile, const struct batch *batch,
			const struct findings *findings)
{
	const struct source_lines *lines = &findings->lines;
	size_t next = 0;

	for (size_t i = 0; i < batch->count; i++) {
		struct draft draft = { .address_index = i };
		const char *name = NULL;

		for (; next < lines->count && lines->frames[next].address_index == i; next++) {
			const struct source_frame *frame = &lines->frames[next];

			if (name)
				draft_add(drafts, *name ? name : "[inlined]", draft);
			name = lines->strings + frame->function;
			draft.function.file =
				profile_add_string(profile, lines->strings + frame->file);
			draft.function.start_line = frame->start_line;
			draft.line = (struct profile_line){ .line = frame->line,
							    .column = frame->column };
		}
		if (!name)
			go_drafts_add(drafts, profile, &findings->go[i], &draft);
		name = findings->symbols[i].name ?: name;

		scoped_free char *fallback =
			name && *name ? NULL : fallback_name(batch->image, findings->addresses[i]);

		draft_add(drafts, name && *name ? name : fallback, draft);
	}
}

static void locations_add(struct profile *profile, struct reader *reader, const struct batch *batch,
			  const struct findings *findings, uint32_t *locations)
{
	struct drafts drafts = { 0 };

	drafts_fill(&drafts, profile, batch, findings);

	scoped_free struct function_name *names =
		function_names_add(profile, reader, batch->image, &drafts.raw_names);
	scoped_free ARRAY(struct profile_line) lines = { 0 };

	array_for_each(draft, &drafts.list) {
		size_t i = draft->address_index;

		draft->function.name = names[draft->raw_name].name;
		draft->function.system_name = names[draft->raw_name].system_name;
		draft->line.function = profile_add_function(profile, draft->function);
		array_append(&lines, draft->line);
		if (draft + 1 < drafts.list.items + drafts.list.count &&
		    draft[1].address_index == i)
			continue;

		const struct kernel_place *place =
			findings->in_kernel ? &findings->in_kernel[i] : NULL;

		locations[batch->sites[i].number] = profile_add_location(
			profile, place ? place->mapping : mapping_add(profile, batch, findings, i),
			place ? place->offset : findings->addresses[i], lines.items, lines.count);
		lines.count = 0;
	}
	intern_deinit(&drafts.raw_names);
	free(drafts.list.items);
}

static void batch_symbolize(struct profile *profile, struct reader *reader,
			    const struct batch *batch, const struct symbolize_options *options,
			    bool has_time, uint32_t *locations)
{
	struct image *image = has_time ? batch->image : NULL;
	struct findings findings = {
		.addresses = new_array(uint64_t, batch->count),
		.symbols = new_array(struct symbol_match, batch->count),
		.go = new_array(struct go_frames, batch->count),
	};

	for (size_t i = 0; i < batch->count; i++)
		findings.addresses[i] = batch->sites[i].frame.address;
	if (image && image->kind == IMAGE_KERNEL)
		kernel_find(profile, batch, options, &findings);
	else if (image && image->kind == IMAGE_ANONYMOUS)
		jit_symbols_find(image, findings.addresses, batch->count, findings.symbols);
	else if (image)
		file_find(reader, batch, options, &findings);
	locations_add(profile, reader, batch, &findings, locations);

	for (size_t i = 0; i < batch->count; i++) {
		free(findings.symbols[i].name);
		go_frames_deinit(&findings.go[i]);
	}
	free(findings.addresses);
	free(findings.symbols);
	free(findings.go);
	free(findings.in_kernel);
	free(findings.lines.answer.items);
}

void symbolize(struct profile *profile, const struct frame *sites, size_t count,
	       const struct symbolize_options *options, uint32_t *locations)
{
	scoped_free ARRAY(struct numbered_site) sorted = { 0 };
	scoped_free ARRAY(struct batch) batches = { 0 };
	scoped(reader_stop) struct reader reader = { 0 };

	for (size_t i = 0; i < count; i++)
		array_append(&sorted, (struct numbered_site){ sites[i], i });
	array_sort(&sorted, site_compare);
	array_for_each(site, &sorted) {
		if (site == sorted.items || site[-1].frame.owner != site->frame.owner)
			array_append(&batches, (struct batch){ site->frame.owner, site, 0 });
		batches.items[batches.count - 1].count++;
	}
	array_sort(&batches, batch_compare);

	scoped(intern_deinit) struct intern owners = { 0 };
	scoped_free uint64_t *times = new_array(uint64_t, batches.count);

	array_for_each(batch, &batches) {
		uid_t owner = batch->image ? image_owner(batch->image) : 0;
		uint64_t *time = &times[intern_add(&owners, &owner, sizeof(owner))];
		uint64_t limit = owner && options->time_for_each_user ? options->time_for_each_user
								      : UINT64_MAX;
		uint64_t start = monotonic_now();
		bool has_time = *time < limit;

		batch_symbolize(profile, &reader, batch, options, has_time, locations);
		*time += monotonic_now() - start;
		if (owner && has_time && *time >= limit)
			log_warning(
				"the files of user %u are slow to read, so those after %s get no names; turn lines off",
				owner, batch->image->path);
	}
	debuginfod_finish();
}
