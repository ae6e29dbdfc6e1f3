/* Turns the user registers of a perf sample into those that the unwinder knows. */
#pragma once

#include "daemon/sources/perf_data/sample_fields.h"
#include "daemon/sources/sample.h"

struct perf_machine;

/* @name is as `uname -m` prints it. Returns NULL for a machine whose registers are not known. */
const struct perf_machine *perf_machine_find(const char *name);

/*
 * Sets the architecture and the registers of @user. Returns false if the sample lacks the pc. The
 * architecture stays NULL if the code cannot be unwound.
 */
bool user_registers_read(const struct perf_machine *machine, const struct sample_fields *fields,
			 struct user_state *user);
