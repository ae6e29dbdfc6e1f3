/*
 * The row source for Go's table of functions, which gives the size of each frame.
 *
 * A row cannot describe the functions that move between a goroutine's stack and the thread's own
 * stack, which Go calls the system stack. Their rows carry an enum go_switch as `runtime_action`.
 */
#pragma once

#include "unwind/module.h"
#include "unwind/tables/go/table.h"

enum go_switch {
	GO_SWITCH_TO_SYSTEM = 1,
	GO_SWITCH_TO_GROW,
	GO_SWITCH_TO_SCHEDULER,
	GO_SWITCH_TO_GOROUTINE,
};

/* Its table is a struct go_table. */
extern const struct row_source go_source;

int go_table_attach(struct module *module);

/* Returns NULL if the module has no Go code. */
static inline const struct go_table *go_table_of(const struct module *module)
{
	return module_table(module, &go_source);
}
