#include "daemon/symbols/kernel_symbols.h"

#include <string.h>

#include "daemon/profile/kernel_mapping.h"
#include "daemon/symbols/location_lines.h"
#include "daemon/symbols/placeholder.h"

struct kernel_place {
	uint32_t mapping;
	uint64_t offset;
};

/* Fills in @place. Returns the name, which the caller frees. */
static char *symbol_find(struct profile *profile, const struct image *image, uint64_t address,
			 const struct symbolize_options *options, struct kernel_place *place)
{
	const struct kernel_function *unloadable = image->kernel_function;
	struct kernel_text text = unloadable ? unloadable->text : (struct kernel_text){ 0 };
	const char *name = unloadable
				   ? unloadable->name
				   : options->kernel.find(options->kernel.context, address, &text);
	const char *module = name ? strstr(name, " [") : NULL, *path = KERNEL_MAPPING_PATH;
	bool has_offset = kernel_text_holds(&text, address);

	if (module)
		path = module + 1;
	else if (unloadable || (name && bpf_program_tag(name)))
		path = BPF_MAPPING_PATH;

	struct profile_mapping mapping = {
		.limit = text.size ?: 1,
		.path = profile_add_string(profile, path),
		.build_id = profile_add_string(profile, text.build_id),
		.flags = MAPPING_HAS_FUNCTIONS,
	};

	place->mapping = profile_add_mapping(profile, mapping);
	place->offset = has_offset ? address - text.start : 0;
	if (name)
		return allocated(strndup(name, module ? (size_t)(module - name) : strlen(name)));
	if (has_offset)
		return placeholder_name(KERNEL_PLACEHOLDER, place->offset);
	return allocated(strdup(KERNEL_PLACEHOLDER));
}

void kernel_locations_add(struct profile *profile, struct image *image, const uint64_t *addresses,
			  size_t count, const struct symbolize_options *options,
			  uint32_t *locations)
{
	scoped(dwarf_worker_stop) struct dwarf_worker worker = { .deadline = options->deadline };
	scoped(symbol_files_deinit) struct symbol_files files = { .image = image,
								  .path = image->path,
								  .options = options };
	scoped(findings_deinit) struct findings findings = findings_make(addresses, count);
	scoped_free size_t *starts = new_array(size_t, count + 1);
	scoped_free struct kernel_place *places = new_array(struct kernel_place, count);

	for (size_t i = 0; i < count; i++)
		findings.symbols[i].name =
			symbol_find(profile, image, addresses[i], options, &places[i]);

	scoped_free struct profile_line *lines =
		location_lines_add(profile, &worker, &files, &findings, starts);

	for (size_t i = 0; i < count; i++)
		locations[i] = profile_add_location(profile, places[i].mapping, places[i].offset,
						    lines + starts[i], starts[i + 1] - starts[i]);
}
