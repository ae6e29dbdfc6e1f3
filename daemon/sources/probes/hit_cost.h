/*
 * Estimates what one hit of a probe costs the thread that makes it. For a breakpoint that is from
 * under one to twenty microseconds, depending on the instruction, the CPU and the hypervisor. So it
 * is measured, with a breakpoint in unspool itself.
 */
#pragma once

#include "daemon/sources/probes/probe.h"

/* Returns nanoseconds. */
uint64_t probe_hit_cost(const struct probe *probe);

/* Whether the kernel emulates the instruction at @code, and so need not single-step it. */
bool is_emulated_instruction(uint16_t machine, const uint8_t *code, size_t size);
