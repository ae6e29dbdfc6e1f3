#include "daemon/symbols/symbolize.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/symbols/debuginfod.h"
#include "daemon/symbols/file_symbols.h"
#include "daemon/symbols/jit_map.h"
#include "daemon/symbols/kernel_symbols.h"
#include "daemon/symbols/location_lines.h"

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

/*
 * Addresses stay as they were linked, so each segment is a mapping, at its link-time place. Other
 * code has the same bounds in every profile, so that its locations merge.
 */
static uint32_t mapping_add(struct profile *profile, const struct batch *batch,
			    const struct findings *findings, size_t index)
{
	const struct image *image = batch->image;

	if (!image)
		return PROFILE_NO_MAPPING;

	const GElf_Phdr *segment =
		image->elf ? image_segment_at_address(image, findings->addresses[index]) : NULL;
	struct profile_mapping mapping = {
		.start = segment ? segment->p_vaddr : 0,
		.limit = segment ? segment->p_vaddr + segment->p_memsz : UINT64_MAX,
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

static void file_find(struct dwarf_worker *reader, const struct batch *batch,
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
				  findings->symbols, batch->count);
}

static void locations_add(struct profile *profile, struct dwarf_worker *reader,
			  const struct batch *batch, const struct findings *findings,
			  uint32_t *locations)
{
	scoped_free size_t *starts = new_array(size_t, batch->count + 1);
	scoped_free struct profile_line *lines =
		location_lines_add(profile, reader, batch->image, findings, starts);

	for (size_t i = 0; i < batch->count; i++) {
		const struct kernel_place *place =
			findings->in_kernel ? &findings->in_kernel[i] : NULL;

		locations[batch->sites[i].number] = profile_add_location(
			profile, place ? place->mapping : mapping_add(profile, batch, findings, i),
			place ? place->offset : findings->addresses[i], lines + starts[i],
			starts[i + 1] - starts[i]);
	}
}

static void batch_symbolize(struct profile *profile, struct dwarf_worker *reader,
			    const struct batch *batch, const struct symbolize_options *options,
			    bool has_time, uint32_t *locations)
{
	struct image *image = has_time ? batch->image : NULL;
	struct findings findings = {
		.count = batch->count,
		.addresses = new_array(uint64_t, batch->count),
		.symbols = new_array(struct symbol_match, batch->count),
		.go = new_array(struct go_frames, batch->count),
	};

	for (size_t i = 0; i < batch->count; i++)
		findings.addresses[i] = batch->sites[i].frame.address;
	if (image && image->kind == IMAGE_KERNEL)
		kernel_find(profile, batch, options, &findings);
	else if (image && image->kind == IMAGE_ANONYMOUS)
		jit_symbols_find(image, profile->time, findings.addresses, batch->count,
				 findings.symbols);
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
	scoped(dwarf_worker_stop) struct dwarf_worker reader = { .deadline = options->deadline };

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

		/*
		 * The kernel's names cost little, and without them its addresses would be written.
		 */
		bool is_kernel = batch->image && batch->image->kind == IMAGE_KERNEL;
		bool is_late = options->deadline && start >= options->deadline && !is_kernel;

		batch_symbolize(profile, &reader, batch, options, has_time && !is_late, locations);
		*time += monotonic_now() - start;
		if (owner && has_time && *time >= limit)
			log_warning(
				"the files of user %u are slow to read, so those after %s get no names; turn lines off",
				owner, batch->image->path);
	}
	debuginfod_finish();
}
