#include "unwind/row_finder.h"

#include "unwind/signal_frame.h"

static bool is_allowed(const struct unwind_policy *policy, const struct row_source *source)
{
	return policy->method != UNWIND_FRAME_POINTERS || !source->is_ignored_for_frame_pointers;
}

/* A damaged table does not hide the entry of a later one, but is reported if no table has one. */
static enum unwind_status exact_entry_find(const struct unwind_policy *policy,
					   const struct code_location *location,
					   const struct module_source **found,
					   struct table_entry *entry)
{
	struct module *module = location->module;
	enum unwind_status failure = UNWIND_NO_INFO;

	for (size_t i = 0; i < module->source_count; i++) {
		const struct module_source *each = &module->sources[i];

		if (!each->source->is_exact || !is_allowed(policy, each->source))
			continue;

		enum unwind_status status = each->source->find_entry(
			each->table, module, location_address(location), entry);

		if (status == UNWIND_OK) {
			*found = each;
			return status;
		}
		if (status != UNWIND_NO_INFO)
			failure = status;
	}
	return failure;
}

static enum unwind_status inexact_row_find(struct row_finder *finder,
					   const struct code_location *location, struct row *row)
{
	const struct module *module = location->module;
	enum unwind_status failure = UNWIND_NO_INFO;

	for (size_t i = 0; i < module->source_count; i++) {
		const struct module_source *each = &module->sources[i];

		if (each->source->is_exact || !is_allowed(&finder->policy, each->source))
			continue;

		enum unwind_status status =
			each->source->find_row(each->table, finder, location, NULL, row);

		if (status == UNWIND_CANNOT_UNWIND)
			failure = status;
		else if (status != UNWIND_NO_INFO)
			return status;
	}
	return failure;
}

/*
 * Whether the instructions at @location must be checked before @entry is used. They usually need
 * not be, which saves faulting in the pages of the code.
 */
static bool needs_code_check(const struct code_location *location, const struct table_entry *entry)
{
	if (entry->may_lack_call)
		return true;
	if (location->interrupted)
		return location->module->arch->has_unmarked_trampolines;
	/* A return address at the end of one function may really be the start of the next. */
	return location_address(location) + 1 >= entry->end;
}

static bool follows_thread_start(const struct code_location *location, const struct span *code)
{
	const struct span *signature = &location->module->arch->thread_start;
	struct span before = span_from(code, location->pc - signature->size);

	return !location->interrupted && signature->size && before.data &&
	       before.size >= signature->size &&
	       !memcmp(before.data, signature->data, signature->size);
}

/* Whether makecontext() or a similar function wrote this return address, which follows no call. */
static bool is_fiber_start(const struct code_location *location)
{
	struct module *module = location->module;
	uint64_t address = location_address(location), start;
	struct function_range function;

	/* Usually a fiber returns to the first instruction of a function. */
	if (module_function_start(module, address + 1, &start))
		return start == address + 1;

	/* On i386 it returns into makecontext() itself, whose FDE ends before that address. */
	return module->find_function && module->find_function(module, address, &function) &&
	       function.has_size && location->pc < function.end &&
	       module_function_start(module, function.start, &start);
}

static bool is_in_root_function(const struct code_location *location)
{
	for (size_t i = 0; i < MODULE_MAX_ROOTS; i++) {
		if (function_range_holds(&location->module->roots[i], location_address(location)))
			return true;
	}
	return false;
}

enum unwind_status location_find_row(struct row_finder *finder,
				     const struct code_location *location, struct row *row)
{
	if (is_in_root_function(location))
		return UNWIND_COMPLETE;

	const struct arch *arch = location->module->arch;
	const struct module_source *exact = NULL;
	struct table_entry entry;
	enum unwind_status status = exact_entry_find(&finder->policy, location, &exact, &entry);

	if (exact && !needs_code_check(location, &entry))
		return exact->source->find_row(exact->table, finder, location, &entry, row);

	struct span code = module_segment(location->module, location->pc);

	if (signal_frame_row(location, &code, row) ||
	    (arch->known_code_row && arch->known_code_row(location, &code, row)))
		return UNWIND_OK;
	if (!location->interrupted && !(exact && entry.may_lack_call) &&
	    !location_follows_call(location))
		return is_fiber_start(location) ? UNWIND_FIBER_START : UNWIND_BAD_RETURN_ADDRESS;
	if (exact)
		return exact->source->find_row(exact->table, finder, location, &entry, row);
	if (follows_thread_start(location, &code))
		return UNWIND_COMPLETE;
	return status == UNWIND_NO_INFO ? inexact_row_find(finder, location, row) : status;
}
