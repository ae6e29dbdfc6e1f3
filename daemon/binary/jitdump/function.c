#include "daemon/binary/jitdump/function.h"

#include "daemon/base/memory.h"
#include "unwind/module.h"
#include "unwind/tables/dwarf/program.h"

/* A table describes one function, so it has a CIE and an FDE. It is searched without an index. */
#define MAX_TABLE_ENTRIES 16

static size_t total_bytes;

static bool repeats_file(const struct jit_line *lines, size_t i)
{
	return i && lines[i].file == lines[i - 1].file;
}

struct jit_function *jit_function_new(const struct jit_function *model)
{
	size_t bytes = sizeof(*model) + model->line_count * sizeof(*model->lines) +
		       strlen(model->name) + 1 + model->eh_frame.size +
		       (model->code ? model->size : 0);

	for (size_t i = 0; i < model->line_count; i++)
		bytes += repeats_file(model->lines, i) ? 0 : strlen(model->lines[i].file) + 1;

	struct jit_function *function = allocated(malloc(bytes));
	struct jit_line *lines = (struct jit_line *)(function + 1);
	char *next = (char *)(lines + model->line_count);

	*function = *model;
	function->references = 1;
	function->bytes = bytes;
	function->lines = lines;
	function->name = next;
	next = stpcpy(next, model->name) + 1;
	for (size_t i = 0; i < model->line_count; i++) {
		lines[i] = model->lines[i];
		lines[i].file = repeats_file(model->lines, i) ? lines[i - 1].file : next;
		if (lines[i].file == next)
			next = stpcpy(next, model->lines[i].file) + 1;
	}
	if (model->eh_frame.size)
		function->eh_frame.data = memcpy(next, model->eh_frame.data, model->eh_frame.size);
	if (model->code)
		function->code = memcpy(next + model->eh_frame.size, model->code, model->size);
	total_bytes += bytes;
	return function;
}

void jit_function_unref(struct jit_function *function)
{
	if (!function || --function->references)
		return;
	total_bytes -= function->bytes;
	free(function);
}

size_t jit_functions_bytes(void)
{
	return total_bytes;
}

const struct jit_line *jit_function_line(const struct jit_function *function, uint64_t offset)
{
	size_t low = 0, high = function->line_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (function->lines[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &function->lines[low - 1] : NULL;
}

bool jit_function_row(const struct jit_function *function, uint64_t offset, struct row *row)
{
	if (!function->eh_frame.size || !function->arch)
		return false;

	const struct module module = { .arch = function->arch };
	const struct cfi_section section = { .bytes = function->eh_frame };
	uint64_t next = 0;
	struct fde fde;

	for (int i = 0; i < MAX_TABLE_ENTRIES && next < section.bytes.size; i++) {
		/* An FDE that starts elsewhere was written for another layout of code and table. */
		if (fde_parse(&section, &module, &next, &fde) == UNWIND_OK && !fde.start &&
		    offset < fde.end)
			return fde_row(&fde, offset, row) == UNWIND_OK &&
			       row->rules[row->return_slot].kind != RULE_UNDEFINED;
	}
	return false;
}
