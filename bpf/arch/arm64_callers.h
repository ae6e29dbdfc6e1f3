/*
 * Adds the callers that arm64's kernel leaves out of its own stacks.
 *
 * The kernel follows frame records. A leaf makes none, and no function has one in its prologue or
 * its epilogue. If such a function is sampled, or takes a fault or an interrupt, its caller is only
 * in the link register. At any other place that register is stale.
 *
 * The function's code tells which case holds. A scan follows one path from the interrupted
 * instruction; any path will do, since all find the frame in the same state. If the path comes to a
 * call, or loads x29, the function has a record. If it first points x29 at a new record, or
 * returns, the function has none. If it shows neither, the stack is cut there.
 *
 * The loops are nested global functions, for the reason given in stack/copy.h.
 */
#pragma once

#include "bpf/slots.h"

#define MAX_SCANNED_INSTRUCTIONS 256

/* With ftrace, a function starts with this, and then with a nop or a call of the tracer. */
#define MOV_X9_X30 0xaa1e03e9

/* An exception's registers. The record inside them links the handler to the interrupted code. */
struct pt_regs___arm64 {
	uint64_t stackframe[2];
} RELOCATED;

/* From Linux 6.13 on, that member is a structure. */
struct frame_record_meta {
	uint64_t type;
} RELOCATED;

struct pt_regs___arm64_meta {
	struct frame_record_meta stackframe;
} RELOCATED;

enum caller_place {
	CALLER_NOT_YET_KNOWN,
	CALLER_IN_RECORD,
	CALLER_IN_LINK,
	CALLER_UNKNOWN,
};

struct code_scan {
	uint64_t address;
	uint64_t other_path; /* the way not taken at the last branch, or 0 */
	uint64_t choices;    /* pseudo-random; 0 until the path has jumped backwards */
	uint64_t link_is_lost;
};

/* x29, x30, sp and pc, as they follow each other in pt_regs. */
struct interrupted_frame {
	uint64_t fp, link, sp, pc;
};

struct record_walk {
	uint64_t record, previous;
	uint64_t index; /* of the frame whose address `record` holds */
};

static inline bool is_call(uint32_t word)
{
	return (word & 0xfc000000) == 0x94000000 || (word & 0xfffffc1f) == 0xd63f0000;
}

/*
 * Whether @word is an ldp, an ldr or a mov of a whole register, with register @number as a target.
 */
static inline bool is_load_of(uint32_t word, uint32_t number)
{
	if ((word & 0xfe400000) == 0xa8400000)
		return (word & 31) == number || (word >> 10 & 31) == number;
	return ((word & 0xfec00000) == 0xf8400000 || (word & 0xffe0ffe0) == 0xaa0003e0) &&
	       (word & 31) == number;
}

/* The signed number of instructions in the @width bits of @word from bit @low up, in bytes. */
static inline uint64_t branch_distance(uint32_t word, uint32_t low, uint32_t width)
{
	return (uint64_t)((long)((uint64_t)word << (64 - low - width)) >> (64 - width)) << 2;
}

/* Returns an enum caller_place. The encodings are in the Arm ARM, C4.1. */
__noinline int kernel_instruction_scan(struct code_scan *scan)
{
	uint32_t words[2];

	if (!scan || bpf_probe_read_kernel(words, sizeof(words), (void *)(scan->address - 4)))
		return CALLER_UNKNOWN;

	uint32_t before = words[0], word = words[1];
	uint64_t address = scan->address, next = address + 4, target = 0;
	/* Tail calls and veneers jump through x16 or x17. A jump table adds to it just before. */
	bool is_tail_call = (word & 0xffffffdf) == 0xd61f0200 && before >> 24 != 0x8b;
	bool returns = word == 0xd65f03c0 || (word & 0xfffffbff) == 0xd65f0bff;
	bool sets_fp = (word & 0xffc003ff) == 0x910003fd; /* add x29, sp, #N */

	if (is_load_of(word, PT_REGS_FP) || (is_call(word) && before != MOV_X9_X30))
		return CALLER_IN_RECORD;
	if (sets_fp || returns || is_tail_call)
		return scan->link_is_lost ? CALLER_UNKNOWN : CALLER_IN_LINK;

	if (is_load_of(word, PT_REGS_LINK))
		scan->link_is_lost = true;
	else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
		target = address + branch_distance(word, 5, 19);
	else if ((word & 0x7e000000) == 0x36000000) /* tbz */
		target = address + branch_distance(word, 5, 14);
	else if ((word & 0xfc000000) == 0x14000000) /* b */
		next = address + branch_distance(word, 0, 26);
	else if ((word & 0xfe000000) == 0xd6000000 ? !is_call(word)
						   : (word & 0xffe00000) == 0xd4200000 || !word)
		next = 0; /* another jump through a register, or a trap */

	/*
	 * Conditional branches fall through until the path has jumped backwards. From then on the
	 * choice is pseudo-random, because any fixed rule could stay in a loop for ever.
	 */
	if (scan->choices || (next && next <= address))
		scan->choices = scan->choices * GOLDEN_RATIO_64 + address;
	if (target) {
		bool is_taken = scan->choices && scan->choices * GOLDEN_RATIO_64 >> 63;

		scan->other_path = is_taken ? next : target;
		next = is_taken ? target : next;
	} else if (!next) {
		next = scan->other_path;
		scan->other_path = 0;
	}
	scan->address = next;
	return next ? CALLER_NOT_YET_KNOWN : CALLER_UNKNOWN;
}

/* Returns an enum caller_place. */
__noinline int kernel_caller_place(uint64_t pc)
{
	struct code_scan scan = { .address = pc };

#pragma nounroll
	for (int i = 0; i < MAX_SCANNED_INSTRUCTIONS; i++) {
		int place = kernel_instruction_scan(&scan);

		if (place != CALLER_NOT_YET_KNOWN)
			return place;
	}
	return CALLER_UNKNOWN;
}

/*
 * Pointer authentication puts a signature in the top bits of an address, which are all ones in the
 * kernel. The highest zero in an address of the direct map is the highest bit that addresses use,
 * and text never needs more than 48 bits.
 */
static inline uint64_t signature_remove(uint64_t address)
{
	uint64_t used = ~bpf_get_current_task() & ~TAG_MASK;

#pragma unroll
	for (int shift = 1; shift < 64; shift *= 2)
		used |= used >> shift;
	return address | ~(used & LOW_BITS(48));
}

/*
 * Refuses a return address from ftrace's entry code: there the caller of the traced function is in
 * x9, and not in the link register.
 */
static inline bool follows_ordinary_call(uint64_t address)
{
	uint32_t words[2];

	return !bpf_probe_read_kernel(words, sizeof(words), (void *)(address - sizeof(words))) &&
	       is_call(words[1]) && words[0] != MOV_X9_X30;
}

/* The frame before @index was interrupted at @pc. Returns how many frames it has added. */
__noinline int kernel_caller_add(uint64_t index, uint64_t pc, uint64_t link)
{
	struct slot *slot = current_slot();
	int place = kernel_caller_place(pc);

	barrier_var(index);
	if (!slot || place == CALLER_IN_RECORD || index >= MAX_KERNEL_FRAMES)
		return 0;

	uint64_t *frames = kernel_frames_of(slot), *spare = frames + 2 * MAX_KERNEL_FRAMES;
	uint64_t count = slot->record.kernel_frame_count, size = (count - index) * sizeof(*frames);

	link = signature_remove(link);
	barrier_var(size);
	if (place != CALLER_IN_LINK || size > MAX_KERNEL_FRAMES * sizeof(*frames) ||
	    !follows_ordinary_call(link)) {
		slot->record.kernel_frame_count = index;
		slot->record.kernel_stack_cut = true;
		return 0;
	}
	/*
	 * The helper cannot copy between ranges that overlap, so the frames move by way of `spare`,
	 * which the user stack overwrites later.
	 */
	bpf_probe_read_kernel(spare, size, frames + index);
	bpf_probe_read_kernel(frames + index + 1, size, spare);
	frames[index] = link;
	if (count < MAX_KERNEL_FRAMES)
		slot->record.kernel_frame_count++;
	else
		slot->record.kernel_stack_cut = true;
	return 1;
}

static inline uint64_t stackframe_offset(void)
{
	if (bpf_core_field_exists(((struct pt_regs___arm64_meta *)0)->stackframe))
		return bpf_core_field_offset(((struct pt_regs___arm64_meta *)0)->stackframe);
	return bpf_core_field_offset(((struct pt_regs___arm64 *)0)->stackframe);
}

/* Follows one frame record, as the kernel has done. Returns whether there are more. */
__noinline int kernel_record_follow(struct record_walk *walk)
{
	struct slot *slot = current_slot();

	if (!slot || !walk)
		return false;

	uint64_t index = walk->index, record = walk->record, *frames = kernel_frames_of(slot);
	uint64_t registers = record - stackframe_offset();
	bool has_room = record - walk->previous >= stackframe_offset();
	struct interrupted_frame frame;

	barrier_var(index);
	if (index >= MAX_KERNEL_FRAMES || index >= slot->record.kernel_frame_count)
		return false;
	walk->previous = record;
	walk->index++;
	/* kernel_entry in entry.S saves the registers just below the interrupted stack pointer. */
	if (!has_room ||
	    bpf_probe_read_kernel(&frame, sizeof(frame), (uint64_t *)registers + PT_REGS_FP) ||
	    frame.pc != frames[index] ||
	    frame.sp != registers + bpf_core_type_size(struct pt_regs___arm64))
		return !bpf_probe_read_kernel(&walk->record, sizeof(walk->record), (void *)record);

	/* Readers take this entry for a return address, and look at the byte before it. */
	frames[index]++;
	walk->record = frame.fp;
	walk->index += kernel_caller_add(index + 1, frame.pc, frame.link);
	return true;
}

/* The arguments are the sampled registers. The slot holds the kernel's frames, and no stack yet. */
__noinline int kernel_callers_add(uint64_t fp, uint64_t link, uint64_t sp, uint64_t pc)
{
	struct record_walk walk = { fp, sp, 1 + kernel_caller_add(1, pc, link) };

#pragma nounroll
	for (int i = 0; i < MAX_KERNEL_FRAMES && kernel_record_follow(&walk); i++)
		;
	return 0;
}
