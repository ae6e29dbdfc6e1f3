#include "daemon/symbols/location_lines.h"

#include <limits.h>

#include "daemon/profile/clone_suffix.h"
#include "daemon/symbols/demangle.h"
#include "daemon/symbols/file_symbols.h"
#include "daemon/symbols/function_names.h"

/* One function of a location, before its name is demangled. */
struct draft {
	uint32_t raw_name, shown_name; /* in `names` */
	struct profile_function function;
	struct profile_line line;
};

struct drafts {
	struct profile *profile;
	const struct symbol_files *files;
	const struct findings *findings;
	/* By `source_frame.origin`: the symbol of the out-of-line copy, if that has a sample. */
	const char **symbol_of_origin;
	ARRAY(struct draft) list;
	struct intern names;
};

struct findings findings_make(const uint64_t *addresses, size_t count)
{
	return (struct findings){ .addresses = addresses,
				  .count = count,
				  .symbols = new_array(struct symbol_match, count),
				  .runtime_frames = new_array(struct go_frames, count) };
}

void findings_deinit(struct findings *findings)
{
	for (size_t i = 0; i < findings->count; i++) {
		free(findings->symbols[i].name);
		go_frames_deinit(&findings->runtime_frames[i]);
	}
	free(findings->symbols);
	free(findings->runtime_frames);
	free(findings->lines.answer.items);
}

static char *fallback_name(const struct symbol_files *files, uint64_t address)
{
	/*
	 * Nothing tells where the functions of generated code start, and a row for each address
	 * would bury the other rows.
	 */
	if (files->image->kind == IMAGE_ANONYMOUS)
		return allocated(strdup(files->path));
	return file_placeholder_name(files, address);
}

/*
 * Adds a function to the address at @index. @raw becomes its system name. Its name is made from
 * @shown, without the suffix of a compiler's clone.
 */
static void draft_add(struct drafts *drafts, size_t index, const char *raw, const char *shown,
		      struct draft draft)
{
	bool is_from_runtime = drafts->findings->runtime_frames[index].count;
	bool is_generated = drafts->files->image->kind == IMAGE_ANONYMOUS;
	size_t length = is_from_runtime || is_generated || looks_mangled(shown)
				? 0
				: c_function_length(shown);
	scoped_free char *origin =
		length && shown[length] ? allocated(strndup(shown, length)) : NULL;

	/* Go's names include their packages, so they are unique within a program. */
	if (is_from_runtime)
		draft.function.defined_in =
			profile_add_string(drafts->profile, drafts->files->path);
	draft.raw_name = intern_add_string(&drafts->names, raw);
	draft.shown_name = origin || shown != raw
				   ? intern_add_string(&drafts->names, origin ?: shown)
				   : draft.raw_name;
	array_append(&drafts->list, draft);
}

static struct draft draft_of_frame(struct drafts *drafts, const struct source_frame *frame)
{
	const char *strings = drafts->findings->lines.strings;
	string_id file = profile_add_string(drafts->profile, strings + frame->file);

	return (struct draft){
		.function = { .file = file,
			      .start_line = frame->start_line,
			      .defined_in =
				      frame->defined_in == frame->file
					      ? file
					      : profile_add_string(drafts->profile,
								   strings + frame->defined_in) },
		.line = { .line = frame->line,
			  .column = frame->column,
			  .discriminator = frame->discriminator },
	};
}

/* An inlined copy without a mangled name takes that of its out-of-line copy, to share its row. */
static void inlined_draft_add(struct drafts *drafts, const struct source_frame *frame)
{
	const char *strings = drafts->findings->lines.strings;
	const char *raw = strings[frame->function] ? strings + frame->function : "[inlined]";
	const char *shown = strings[frame->full_name] ? strings + frame->full_name : raw;

	if (strings[frame->function] && !looks_mangled(raw) &&
	    drafts->symbol_of_origin[frame->origin])
		shown = drafts->symbol_of_origin[frame->origin];
	draft_add(drafts, frame->address_index, raw, shown, draft_of_frame(drafts, frame));
}

/* Adds the inlined functions, and returns the file and line of the outermost one. */
static struct draft runtime_drafts_add(struct drafts *drafts, size_t index)
{
	struct draft draft = { 0 };

	array_for_each(frame, &drafts->findings->runtime_frames[index]) {
		draft.function.file = profile_add_string(drafts->profile, frame->file);
		draft.function.start_line = frame->file ? frame->start_line : 0;
		draft.line.line = frame->line;
		if (frame->name)
			draft_add(drafts, index, frame->name, frame->name, draft);
	}
	return draft;
}

/* What the symbol table says of where @symbol is defined: see `profile_function.defined_in`. */
static string_id symbol_file_add(struct drafts *drafts, const struct symbol_match *symbol)
{
	if (!symbol->name || !drafts->files->image->elf)
		return 0;

	scoped_free char *unit = elf_string(&symbol->unit, 0, PATH_MAX);

	/* Rust's compilation units are not files, and their names change with each build. */
	return profile_add_string(drafts->profile, unit && *unit && !looks_like_rust(symbol->name)
							   ? unit
							   : drafts->files->path);
}

/*
 * The outermost function is named by its symbol, so that it has the same name with lines and
 * without. DWARF has the name in the source, which may be an alias such as __GI___libc_malloc.
 */
static void outermost_draft_add(struct drafts *drafts, size_t index,
				const struct source_frame *frame)
{
	const struct findings *findings = drafts->findings;
	const struct symbol_match *symbol = &findings->symbols[index];
	struct draft draft =
		frame ? draft_of_frame(drafts, frame) : runtime_drafts_add(drafts, index);
	const char *own = frame ? findings->lines.strings + frame->function : "";
	const char *full = frame ? findings->lines.strings + frame->full_name : "";

	draft.function.defined_in = draft.function.defined_in ?: symbol_file_add(drafts, symbol);
	if (*own && (!symbol->name || frame->overrides_symbol)) {
		draft_add(drafts, index, own, *full ? full : own, draft);
	} else if (symbol->name && *symbol->name) {
		draft_add(drafts, index, symbol->name, symbol->name, draft);
	} else {
		scoped_free char *name = fallback_name(drafts->files, findings->addresses[index]);

		draft_add(drafts, index, name, name, draft);
	}
}

static bool is_outermost(const struct source_lines *lines, size_t i)
{
	return i + 1 == lines->count ||
	       lines->frames[i + 1].address_index != lines->frames[i].address_index;
}

static void drafts_fill(struct drafts *drafts, size_t *starts)
{
	const struct findings *findings = drafts->findings;
	const struct source_lines *lines = &findings->lines;
	size_t next = 0;

	for (size_t i = 0; i < lines->count; i++) {
		const struct source_frame *frame = &lines->frames[i];

		if (frame->origin && is_outermost(lines, i) && !frame->overrides_symbol)
			drafts->symbol_of_origin[frame->origin] =
				findings->symbols[frame->address_index].name;
	}
	for (size_t i = 0; i < findings->count; i++) {
		bool has_frames = next < lines->count && lines->frames[next].address_index == i;

		while (has_frames && !is_outermost(lines, next))
			inlined_draft_add(drafts, &lines->frames[next++]);
		outermost_draft_add(drafts, i, has_frames ? &lines->frames[next++] : NULL);
		starts[i + 1] = drafts->list.count;
	}
}

struct profile_line *location_lines_add(struct profile *profile, struct dwarf_worker *worker,
					struct symbol_files *files, const struct findings *findings,
					size_t *starts)
{
	scoped_free const char **symbols = new_array(const char *, findings->lines.count + 1);
	struct drafts drafts = { .profile = profile,
				 .files = files,
				 .findings = findings,
				 .symbol_of_origin = symbols };

	drafts_fill(&drafts, starts);

	scoped_free struct function_name *names =
		function_names_add(profile, worker, files, &drafts.names);
	struct profile_line *lines = new_array(struct profile_line, drafts.list.count);

	for (size_t i = 0; i < drafts.list.count; i++) {
		struct draft *draft = &drafts.list.items[i];
		struct function_name raw = names[draft->raw_name];

		draft->function.name = names[draft->shown_name].name;
		draft->function.system_name =
			draft->function.name == raw.name ? raw.system_name : raw.system_name ?: raw.name;
		lines[i] = draft->line;
		lines[i].function = profile_add_function(profile, draft->function);
	}
	intern_deinit(&drafts.names);
	free(drafts.list.items);
	return lines;
}
