#include "daemon/symbols/function_names.h"

#include "daemon/symbols/demangle.h"
#include "daemon/symbols/elf_symbols.h"

struct function_name *function_names_add(struct profile *profile, struct dwarf_worker *worker,
					 struct symbol_files *files, const struct intern *raw_names)
{
	struct function_name *names = new_array(struct function_name, intern_count(raw_names));
	scoped_free struct bytes mangled = { 0 };
	scoped_free struct bytes answer = { 0 };

	for (size_t i = 0; i < intern_count(raw_names); i++) {
		if (looks_mangled(intern_key(raw_names, i)))
			bytes_append(&mangled, intern_key(raw_names, i), intern_size(raw_names, i));
	}
	if (mangled.count &&
	    !dwarf_worker_ask(worker, files, MESSAGE_DEMANGLE, bytes_span(&mangled), NULL, &answer))
		answer.count = 0;

	struct span demangled = bytes_span(&answer);
	size_t next = 0;

	for (size_t i = 0; i < intern_count(raw_names); i++) {
		const char *raw = intern_key(raw_names, i);
		scoped_free char *readable =
			looks_mangled(raw) ? elf_string(&demangled, next,
							MAX_DEMANGLED_LENGTH + MAX_SYMBOL_LENGTH)
					   : NULL;

		names[i].name = names[i].system_name = profile_add_string(profile, raw);
		if (readable)
			next += strlen(readable) + 1;
		if (readable && *readable)
			names[i].name = profile_add_string(profile, readable);
		else
			names[i].system_name = profile_system_name(profile, names[i].name);
	}
	return names;
}
