/*
 * What the ptrace tools need to know about the host. Each CPU family has a file that implements it.
 */
#pragma once

#include <sys/types.h>

#include "unwind/arch/arch.h"

enum instruction_kind {
	INSTRUCTION_PLAIN,
	INSTRUCTION_CALL,
	INSTRUCTION_LEAVE,  /* a return or an indirect jump: it may leave any number of frames */
	INSTRUCTION_BRANCH, /* a jump that may leave a function which has no frame */
	INSTRUCTION_SYSCALL,
};

/* Bytes below the stack pointer that the BPF program copies. */
extern const size_t native_red_zone;

/* Reads the registers of a thread in a ptrace stop, and returns its architecture. */
const struct arch *native_registers(pid_t tid, struct registers *registers);

enum instruction_kind native_classify(const struct arch *arch, struct span code);

/* Lets a thread in a ptrace stop run freely until it gets to @address. */
void native_run_to(pid_t tid, uint64_t address);
