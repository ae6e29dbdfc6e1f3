#include "unwind/tables/go/source.h"

#include <elf.h>

#include "unwind/code/analysis.h"
#include "unwind/row_finder.h"
#include "unwind/tables/go/locate.h"

/* These are matched by name, because their function ids change with Go's version. */
static const struct {
	const char *name;
	enum go_switch kind;
} switches[] = {
	{ "runtime.systemstack", GO_SWITCH_TO_SYSTEM },
	{ "runtime.asmcgocall", GO_SWITCH_TO_SYSTEM },
	{ "runtime.morestack", GO_SWITCH_TO_GROW },
	{ "runtime.mcall", GO_SWITCH_TO_SCHEDULER },
	{ "runtime.cgocallback", GO_SWITCH_TO_GOROUTINE },
};

static void frame_row(const struct arch *arch, int32_t size, struct row *row)
{
	int32_t word = arch->word_size;

	inferred_row_init(row, arch);
	row->inferred = false;
	if (!arch_has_link_register(arch)) {
		row->cfa = (struct rule){ RULE_IS_REGISTER, arch->sp, .offset = size + word };
		row->rules[SLOT_PC] = (struct rule){ RULE_AT_CFA, .offset = -word };
		if (size && word == 8)
			row->rules[arch->fp] = (struct rule){ RULE_AT_CFA, .offset = -2 * word };
	} else {
		/* One instruction builds the frame and saves the link register at its bottom. */
		row->cfa = (struct rule){ RULE_IS_REGISTER, arch->sp, .offset = size };
		row->rules[arch->link] =
			(struct rule){ size ? RULE_AT_CFA : RULE_SAME, .offset = -size };
		if (size && arch->frame_chain == FRAME_CHAIN_RECORDS)
			row->rules[arch->fp] = (struct rule){ RULE_AT_CFA, .offset = -size - word };
	}
}

/* The size of the frame in which Go's signal handler saves the link register (pushCall). */
static int32_t injected_frame_size(const struct arch *arch)
{
	return arch->elf_machine == EM_PPC64 ? 32 : arch->elf_machine == EM_AARCH64 ? 16 : 4;
}

/* Adjusts @row for a function whose call a signal handler injected at an arbitrary instruction. */
static void row_make_injected(const struct arch *arch, struct row *row)
{
	row->interrupts = true;
	if (!arch_has_link_register(arch))
		return;
	/* The handler overwrote the link register, and saved the old value in a small frame. */
	row->return_slot = SLOT_PC;
	row->rules[SLOT_PC] =
		row->rules[arch->link].kind == RULE_SAME
			? (struct rule){ .kind = RULE_IS_REGISTER, .slot = arch->link }
			: row->rules[arch->link];
	row->rules[arch->link] = (struct rule){ .kind = RULE_AT_CFA };
	row->rules[arch->sp] = (struct rule){ RULE_IS_CFA, .offset = injected_frame_size(arch) };
}

static enum unwind_status entry_find(void *table, struct module *module, uint64_t address,
				     struct table_entry *entry)
{
	struct go_function function;

	_Static_assert(sizeof(function) <= sizeof(entry->parsed), "an entry must hold a function");

	(void)module;
	if (!go_table_find(table, address, &function))
		return UNWIND_NO_INFO;
	entry->start = function.start;
	entry->end = function.end;
	entry->may_lack_call = true; /* the runtime injects calls, and the return into goexit */
	memcpy(entry->parsed, &function, sizeof(function));
	return UNWIND_OK;
}

static enum unwind_status row_find(void *table, struct row_finder *finder,
				   const struct code_location *location,
				   const struct table_entry *entry, struct row *row)
{
	struct go_function function;
	int32_t size;

	memcpy(&function, entry->parsed, sizeof(function));
	/* Go marks a signal handler's first frame as outermost, but its caller can be found. */
	if ((function.flags & GO_FUNCTION_TOP_FRAME) &&
	    !go_function_is(table, &function, "runtime.sigtramp"))
		return UNWIND_COMPLETE;
	if (!go_function_value(table, &function, function.frame_sizes, location_address(location),
			       &size) ||
	    size < 0 || size > INT32_MAX / 2)
		return UNWIND_NO_INFO;

	frame_row(location->module->arch, size, row);
	if (go_function_is(table, &function, "runtime.asyncPreempt") ||
	    go_function_is(table, &function, "runtime.sigpanic"))
		row_make_injected(location->module->arch, row);
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
		if (go_function_is(table, &function, switches[i].name))
			row->runtime_action = switches[i].kind;
	}
	if (row->runtime_action || !(function.flags & GO_FUNCTION_WRITES_SP))
		return UNWIND_OK;

	/* Calls into the vDSO borrow the system stack, and keep a frame pointer meanwhile. */
	struct function_range range = { function.start, function.end, true };

	if (!analysis_row_from_entry(&finder->analysis, location, &range, row))
		return UNWIND_NO_INFO;
	/* An explicit rule for the stack pointer allows the walk to move to a lower address. */
	row->rules[location->module->arch->sp] = (struct rule){ .kind = RULE_IS_CFA };
	return UNWIND_OK;
}

const struct row_source go_source = {
	.is_exact = true,
	.find_entry = entry_find,
	.find_row = row_find,
};

int go_table_attach(struct module *module)
{
	struct go_table table;

	if (!go_table_locate(module, &table))
		return 0;
	return module_add_source(module, &go_source, &table, sizeof(table));
}
