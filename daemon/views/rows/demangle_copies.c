#include "daemon/views/rows/demangle_copies.h"

#include <string.h>

#include "daemon/symbols/demangle.h"
#include "daemon/symbols/dwarf_worker.h"
#include "daemon/symbols/elf_symbols.h"

/*
 * Sends the symbols of the @wanted copies to the DWARF worker. Returns an array that maps the text
 * of each such symbol to the worker's answer, or to 0. The caller frees the array.
 */
static text_id *symbols_convert(struct function_copies *copies, struct dwarf_worker *worker,
				enum message_kind kind, const bool *wanted)
{
	text_id *answers = new_array(text_id, intern_count(&copies->texts));
	scoped(intern_deinit) struct intern asked = { 0 };
	scoped_free struct bytes question = { 0 };
	scoped_free struct bytes answer = { 0 };

	array_for_each(copy, &copies->list) {
		size_t known = intern_count(&asked);

		if (wanted[copy->id] && intern_add(&asked, &copy->symbol, sizeof(text_id)) == known)
			bytes_append(&question, function_copies_text(copies, copy->symbol),
				     intern_size(&copies->texts, copy->symbol));
	}
	if (!question.count ||
	    !dwarf_worker_ask_about_profile(worker, kind, bytes_span(&question), &answer))
		return answers;

	struct span texts = bytes_span(&answer);
	size_t next = 0;

	for (size_t i = 0; i < intern_count(&asked); i++) {
		scoped_free char *text = elf_string(&texts, next, MAX_SYMBOL_LENGTH);

		if (!text)
			break;
		answers[*(const text_id *)intern_key(&asked, i)] =
			function_copies_add_string(copies, text);
		next += strlen(text) + 1;
	}
	return answers;
}

/* Another profiler may have left names mangled that unspool can demangle. */
static void names_demangle(struct function_copies *copies, struct dwarf_worker *worker)
{
	scoped_free bool *wanted = new_array(bool, copies->list.count);

	array_for_each(copy, &copies->list)
		wanted[copy->id] =
			copy->symbol && looks_mangled(function_copies_text(copies, copy->name));

	scoped_free text_id *names = symbols_convert(copies, worker, MESSAGE_DEMANGLE, wanted);

	array_for_each(copy, &copies->list) {
		if (wanted[copy->id] && names[copy->symbol])
			copy->name = names[copy->symbol];
	}
}

/* Parameters are found only for a name with several symbols, so most reports need no worker. */
static void parameters_find(struct function_copies *copies, struct dwarf_worker *worker,
			    const char *row)
{
	scoped_free struct name_use {
		text_id symbol;
		bool is_seen, is_overloaded;
	} *uses = new_array(struct name_use, intern_count(&copies->texts));
	scoped_free bool *wanted = new_array(bool, copies->list.count);

	array_for_each(copy, &copies->list) {
		struct name_use *use = &uses[copy->name];

		if (copy->is_placeholder || (!copy->symbol && !copy->is_out_of_line))
			continue;
		use->is_overloaded |= use->is_seen && use->symbol != copy->symbol;
		use->is_seen = true;
		use->symbol = copy->symbol;
	}
	array_for_each(copy, &copies->list) {
		size_t length = intern_size(&copies->texts, copy->name) - 1;
		bool is_in_row =
			row && !strncmp(row, function_copies_text(copies, copy->name), length);

		wanted[copy->id] =
			(uses[copy->name].is_overloaded || is_in_row) && copy->has_cxx_symbol;
	}

	scoped_free text_id *parameters =
		symbols_convert(copies, worker, MESSAGE_PARAMETERS, wanted);

	array_for_each(copy, &copies->list) {
		/*
		 * Names that were cut may differ in the missing part, so the symbol tells them
		 * apart.
		 */
		bool is_cut = intern_size(&copies->texts, copy->name) > MAX_DEMANGLED_LENGTH + 1;

		if (wanted[copy->id])
			copy->parameters =
				is_cut ? copy->symbol : parameters[copy->symbol] ?: copy->symbol;
	}
}

void function_copies_demangle(struct function_copies *copies, const char *row)
{
	scoped(dwarf_worker_stop) struct dwarf_worker worker = { 0 };

	names_demangle(copies, &worker);
	parameters_find(copies, &worker, row);
}
