#include "daemon/symbols/symbolize.h"

#include <inttypes.h>

#include "daemon/base/log.h"
#include "daemon/process/image.h"
#include "daemon/symbols/elf_symbols.h"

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

static uint64_t file_offset(const struct image *image, uint64_t address)
{
	const GElf_Phdr *segment = image->elf ? image_segment_at_address(image, address) : NULL;

	return segment ? address - segment->p_vaddr + segment->p_offset : address;
}

/* Addresses stay as they were linked, so each segment is a mapping, at its link-time place. */
static uint32_t mapping_add(struct profile *profile, const struct batch *batch, uint64_t address)
{
	const struct image *image = batch->image;

	if (!image)
		return PROFILE_NO_MAPPING;

	const GElf_Phdr *segment = image->elf ? image_segment_at_address(image, address) : NULL;
	struct profile_mapping mapping = {
		.start = segment ? segment->p_vaddr : batch->sites[0].frame.address,
		.limit = segment ? segment->p_vaddr + segment->p_memsz
				 : batch->sites[batch->count - 1].frame.address + 1,
		.path = profile_add_string(profile, image->path),
		.build_id = profile_add_string(profile, image->elf ? image->elf->build_id : NULL),
		.flags = MAPPING_HAS_FUNCTIONS,
	};

	if (image->kind == IMAGE_FILE)
		mapping.file_offset = file_offset(image, mapping.start);
	return profile_add_mapping(profile, mapping);
}

/* A name for the function around @address, which has no symbol, or whose symbol we doubt. */
static void name_settle(struct image *image, uint64_t address, bool trusted,
			struct symbol_match *match)
{
	if (match->name && match->size)
		return;

	uint64_t start = address;
	bool has_start = trusted && image->module.arch &&
			 module_function_start(&image->module, address, &start);

	if (match->name && (!has_start || start <= match->start))
		return;
	free(match->name);
	match->name =
		string_format("%s+0x%" PRIx64, basename(image->path), file_offset(image, start));
}

static void file_names_find(const struct batch *batch, struct symbol_match *matches)
{
	struct image *image = batch->image;
	scoped_free uint64_t *addresses = new_array(uint64_t, batch->count);
	bool trusted = image->elf && !image_is_overwritten(image);

	for (size_t i = 0; i < batch->count; i++)
		addresses[i] = batch->sites[i].frame.address;
	if (trusted)
		elf_symbols_match(image->elf, addresses, batch->count, matches);
	else if (image->elf)
		log_warning(
			"%s was overwritten during the recording, so its own symbols are lost; replace programs by renaming",
			image->path);
	if (image->debug)
		elf_symbols_match(image->debug, addresses, batch->count, matches);
	for (size_t i = 0; i < batch->count; i++)
		name_settle(image, addresses[i], trusted, &matches[i]);
}

static void kernel_names_find(const struct batch *batch, const struct symbolize_options *options,
			      struct symbol_match *matches)
{
	for (size_t i = 0; i < batch->count; i++) {
		uint64_t address = batch->sites[i].frame.address;
		const char *name = options->kernel_name(options->context, address);

		matches[i].name = name ? allocated(strdup(name))
				       : string_format("[kernel]+0x%" PRIx64, address);
	}
}

static void batch_symbolize(struct profile *profile, const struct batch *batch,
			    const struct symbolize_options *options, uint32_t *locations)
{
	scoped_free struct symbol_match *matches = new_array(struct symbol_match, batch->count);

	if (batch->image && batch->image->kind == IMAGE_KERNEL)
		kernel_names_find(batch, options, matches);
	else if (batch->image)
		file_names_find(batch, matches);

	for (size_t i = 0; i < batch->count; i++) {
		uint64_t address = batch->sites[i].frame.address;
		scoped_free char *text =
			matches[i].name ?: string_format("[unknown]+0x%" PRIx64, address);
		string_id name = profile_add_string(profile, text);
		struct profile_line line = {
			.function = profile_add_function(
				profile,
				(struct profile_function){ .name = name, .system_name = name }),
		};

		locations[batch->sites[i].number] = profile_add_location(
			profile, mapping_add(profile, batch, address), address, &line, 1);
	}
}

void symbolize(struct profile *profile, const struct frame *sites, size_t count,
	       const struct symbolize_options *options, uint32_t *locations)
{
	scoped_free ARRAY(struct numbered_site) sorted = { 0 };
	scoped_free ARRAY(struct batch) batches = { 0 };

	for (size_t i = 0; i < count; i++)
		array_append(&sorted, (struct numbered_site){ sites[i], i });
	array_sort(&sorted, site_compare);
	array_for_each(site, &sorted) {
		if (site == sorted.items || site[-1].frame.owner != site->frame.owner)
			array_append(&batches, (struct batch){ site->frame.owner, site, 0 });
		batches.items[batches.count - 1].count++;
	}
	array_sort(&batches, batch_compare);
	array_for_each(batch, &batches)
		batch_symbolize(profile, batch, options, locations);
}
