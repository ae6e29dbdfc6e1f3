/* Each of these names the current frame, which is at @pc, and moves on to its caller. */
#pragma once

#include "daemon/runtimes/hotspot/walk/state.h"

enum unwind_status interpreter_step(struct jvm_walk *walk, uint64_t pc);
enum unwind_status interrupted_nmethod_step(struct jvm_walk *walk, const struct jvm_code *code,
					    uint64_t pc);
enum unwind_status nmethod_step(struct jvm_walk *walk, const struct jvm_code *code);
enum unwind_status stub_step(struct jvm_walk *walk, const struct jvm_code *code, uint64_t pc);
