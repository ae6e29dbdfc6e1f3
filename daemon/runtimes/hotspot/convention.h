/*
 * The registers and frame slots that HotSpot's code uses on one architecture. Its tables do not
 * list them. See frame_ARCH.hpp and assembler_ARCH.hpp in OpenJDK's cpu/ folder.
 */
#pragma once

#include "unwind/arch/arch.h"

#define JVM_WORD 8
/* Compiled frames start at multiples of this, and end with a frame record. */
#define JVM_STACK_ALIGNMENT 16
#define JVM_RECORD_SIZE 16

/* Offsets from the frame pointer of an interpreted frame. */
#define SENDER_SP_OFFSET (-1 * JVM_WORD)
#define METHOD_OFFSET (-3 * JVM_WORD)

struct jvm_convention {
	const struct arch *arch;
	int32_t bcp_offset; /* where an interpreted frame saves its bytecode pointer */
	uint8_t bcp;	    /* the register that holds that pointer */
	/* These hold the caller's stack pointer and pc until that frame is built. */
	uint8_t sender_sp, return_address;
};

/* @machine is EM_X86_64 or EM_AARCH64. */
struct jvm_convention jvm_convention_of(uint16_t machine, unsigned int version);
