#include "daemon/symbols/kernel_symbols.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/profile/kernel_mapping.h"

char *kernel_symbol_find(struct profile *profile, const struct image *image, uint64_t address,
			 const struct symbolize_options *options, struct kernel_place *place)
{
	const struct kernel_function *unloadable = image->kernel_function;
	struct kernel_text text = { 0 };

	if (unloadable)
		text = unloadable->text;
	else if (options->kernel_text)
		options->kernel_text(options->context, address, &text);

	const char *name =
		unloadable ? unloadable->name : options->kernel_name(options->context, address);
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

	*place = (struct kernel_place){ profile_add_mapping(profile, mapping),
					has_offset ? address - text.start : 0 };
	if (name)
		return allocated(strndup(name, module ? (size_t)(module - name) : strlen(name)));
	if (has_offset)
		return string_format("[kernel]+0x%" PRIx64, place->offset);
	return allocated(strdup("[kernel]"));
}
