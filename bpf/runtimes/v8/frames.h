/*
 * Saves what the JavaScript frames on the sampled stack stand for. Those frames are in the copy of
 * the stack, but they point to objects that the collector will soon move.
 *
 * V8's frames form a chain of frame pointers. Native code may break the chain, and then the walk
 * scans the stack, where it also meets dead frames. That does no harm, because each entry names its
 * frame, and user space uses only the entries of frames that it reaches itself.
 */
#pragma once

#include "bpf/runtimes/v8/code.h"

/* execution/frames.h. Native code calls JavaScript through a frame of one of these types. */
#define V8_ENTRY_FRAME 1
#define V8_CONSTRUCT_ENTRY_FRAME 2

#define V8_RECORD_SIZE 16
/* This removes the signature from a return address. */
#define V8_ADDRESS_MASK ((1ul << 48) - 1)
#define V8_SCAN_SIZE 512
#define V8_MAX_SCAN_SIZE (256 << 10)
#define V8_MAX_SCANNED_FRAME_SIZE 512
/* A callee without a frame has the return address among this many words. */
#define V8_MANY_GUESSES 48
#define V8_FEW_GUESSES 4

static __always_inline bool v8_is_next_frame(const struct v8_walk *v8, uint64_t after, uint64_t fp)
{
	return fp >= after && fp < v8->top && !(fp % sizeof(uint64_t));
}

static __always_inline bool v8_entry_add(struct frame_walk *walk, enum v8_entry_kind kind,
					 uint64_t key, int32_t position)
{
	uint64_t words = (walk->frame - walk->v8.sp) / sizeof(uint64_t);

	return entry_add(words << V8_ENTRY_KIND_BITS | kind, key, position);
}

static __always_inline bool v8_scan_begin(struct v8_walk *v8)
{
	v8->phase = V8_PHASE_SCAN;
	v8->has_scanned = true;
	v8->is_first = v8->is_called_by_v8 = false;
	v8->callee_type = 0;
	v8->callee_end = v8->scan_start;
	v8->pc = 0;
	return true;
}

/* Goes on at @fp if the slots at @offset in walk->object are like those of V8's frames. */
__noinline int v8_scan_try(uint64_t fp, uint64_t offset)
{
	struct frame_walk *walk = walk_of(SECTION_V8);

	barrier_var(offset);
	if (!walk || offset >= V8_SCAN_SIZE)
		return false;

	const struct v8_slots *slots = (const void *)(walk->object + offset);

	if (!v8_is_next_frame(&walk->v8, fp + V8_RECORD_SIZE, slots->caller_fp) ||
	    !(v8_frame_type(slots) || v8_has_function(slots)))
		return false;
	walk->frame = fp;
	walk->v8.phase = V8_PHASE_FRAME;
	return true;
}

/* Reads the next piece of the stack, and goes on at the first place in it that may be a frame. */
__noinline int v8_scan_step(void)
{
	struct frame_walk *walk = walk_of(SECTION_V8);

	if (!walk)
		return false;

	struct v8_walk *v8 = &walk->v8;
	uint64_t start = v8->scan_start;

	if (start >= v8->top || start - v8->callee_end > V8_MAX_SCAN_SIZE)
		return false;
	if (!walk_read(WALK_OFFSET(object), sizeof(v8->slots) + V8_SCAN_SIZE,
		       start - V8_SLOTS_BELOW_FP)) {
		v8->scan_start += V8_SCAN_SIZE;
		return true;
	}
#pragma nounroll
	for (int i = 0; i < V8_SCAN_SIZE / (int)sizeof(uint64_t); i++) {
		uint64_t fp = *(volatile uint64_t *)&v8->scan_start;
		uint64_t offset = (fp - start) & (V8_SCAN_SIZE - sizeof(uint64_t));

		barrier_var(offset);

		const struct v8_slots *slots = (const void *)(walk->object + offset);

		v8->scan_start = fp + sizeof(uint64_t);

		int is_found = slots->caller_fp - fp < v8->top - fp && v8_scan_try(fp, offset);

		/* Without this, clang gives the loop a form that Linux 6.1 refuses. */
		barrier_var(is_found);
		if (is_found)
			break;
	}
	return true;
}

/* Goes on to the caller of the current frame, which is @is_v8 or native. */
static __always_inline bool v8_frame_leave(struct frame_walk *walk, bool is_v8)
{
	struct v8_walk *v8 = &walk->v8;
	uint64_t end = walk->frame + V8_RECORD_SIZE;

	/* Two arguments of a live call can pass for the slots of the dead frame that was there. */
	if (!v8_is_next_frame(v8, end, v8->slots.caller_fp))
		return v8_scan_begin(v8);
	/* Once a scan has begun, the record may be a dead one, which leads past live frames. */
	if (v8->has_scanned && (!is_v8 || v8->slots.caller_fp - end > V8_MAX_SCANNED_FRAME_SIZE)) {
		if (is_v8)
			v8->scan_start = end - sizeof(uint64_t);
		return v8_scan_begin(v8);
	}
	v8->scan_start = v8->callee_end = end;
	v8->pc = (v8->slots.return_address & V8_ADDRESS_MASK) - 1;
	v8->callee_type = v8_frame_type(&v8->slots);
	v8->is_called_by_v8 = is_v8;
	v8->is_first = false;
	v8->phase = V8_PHASE_FRAME;
	walk->frame = v8->slots.caller_fp;
	return true;
}

/* An entry frame points past its native callers, to the frame by which JavaScript called those. */
static __always_inline bool v8_entry_frame_leave(struct frame_walk *walk)
{
	struct v8_walk *v8 = &walk->v8;
	uint64_t exit = walk_word(walk, walk->frame - walk->recipe.v8.outer_exit_frame);

	if (v8->has_scanned || (exit && !v8_is_next_frame(v8, walk->frame + V8_RECORD_SIZE, exit)))
		return v8_frame_leave(walk, false);
	v8->slots.caller_fp = exit;
	return exit && v8_frame_leave(walk, true);
}

/* A prologue may not yet have pushed all slots. What lies below the stack pointer is stale. */
static __always_inline bool v8_slots_read(struct frame_walk *walk)
{
	struct v8_slots *slots = &walk->v8.slots;
	uint64_t live = walk->frame - walk->v8.sp;

	if (!v8_is_next_frame(&walk->v8, walk->v8.sp, walk->frame) ||
	    !walk_read(WALK_OFFSET(v8.slots), sizeof(*slots), walk->frame - V8_SLOTS_BELOW_FP))
		return false;
	if (live < V8_SLOTS_BELOW_FP)
		slots->bytecode_offset = slots->bytecode = 0;
	if (live < 2 * sizeof(uint64_t))
		slots->function = 0;
	if (live < sizeof(uint64_t))
		slots->context = 0;
	return true;
}

static __always_inline bool v8_may_be_interpreted(const struct v8_slots *slots)
{
	return v8_is_object(slots->bytecode) && !(uint32_t)slots->bytecode_offset;
}

__noinline int v8_frame_step(void)
{
	struct frame_walk *walk = walk_of(SECTION_V8);

	if (!walk)
		return false;

	const struct v8_layout *layout = &walk->recipe.v8;
	struct v8_walk *v8 = &walk->v8;

	if (!v8_slots_read(walk))
		return v8_scan_begin(v8);

	uint64_t type = v8_frame_type(&v8->slots);

	if ((type == V8_ENTRY_FRAME || type == V8_CONSTRUCT_ENTRY_FRAME) &&
	    (v8->callee_type == layout->internal_frame || v8->callee_type == layout->stub_frame))
		return v8_entry_frame_leave(walk);
	if (type && type == layout->regexp_frame && !v8_entry_add(walk, V8_REGEXP, 0, 0))
		return false;
	if (!v8_has_function(&v8->slots))
		return v8_frame_leave(walk, type != 0);

	bool is_leaf_compiled = v8->is_first && walk->count;

	v8->phase = V8_PHASE_NAME;
	v8->has_lost_code = false;
	v8->is_guess = v8->is_first;
	if (v8->is_first)
		v8->pc = (v8->link & V8_ADDRESS_MASK) - 1;
	if (v8->is_called_by_v8)
		v8->guesses_left = 0;
	else if (is_leaf_compiled || v8_may_be_interpreted(&v8->slots) ||
		 (v8->has_scanned && v8->callee_end != v8->sp))
		v8->guesses_left = V8_FEW_GUESSES;
	else
		v8->guesses_left = V8_MANY_GUESSES;
	return true;
}

static __always_inline uint64_t v8_frame_shared(struct frame_walk *walk)
{
	return v8_field(walk, walk->v8.slots.function, walk->recipe.v8.function_shared);
}

/* Whether the code that was found is baseline code, and the current frame is one of its own. */
static __always_inline bool v8_frame_is_baseline(struct frame_walk *walk)
{
	struct v8_walk *v8 = &walk->v8;

	return v8_code_is_baseline(walk) && v8_is_object(v8->slots.bytecode) &&
	       (v8->code_data == v8->slots.bytecode ||
		v8_bytecode_of(walk, v8->code_data) == v8->slots.bytecode) &&
	       v8_function_read(v8_frame_shared(walk));
}

static __always_inline bool v8_baseline_add(struct frame_walk *walk, enum v8_entry_kind kind)
{
	struct v8_walk *v8 = &walk->v8;
	uint64_t key = v8_code_want(walk, v8->function_key);

	if (v8->wanted_code)
		v8_function_want(v8);
	return v8_entry_add(walk, kind, key, (int32_t)(v8->pc - v8->code_start));
}

static __always_inline bool v8_optimized_add(struct frame_walk *walk, enum v8_entry_kind kind)
{
	struct v8_walk *v8 = &walk->v8;
	uint64_t offset = v8->pc - v8->code_start;
	int32_t position = (int32_t)offset;

	if (kind != V8_LEAF && offset + 1 >= v8->deopt.exit_start >> V8_SMI_SHIFT)
		position = v8->is_guess ? -1 : v8_exit_position(walk, offset + 1);
	return v8_entry_add(walk, kind, v8_code_want(walk, v8->deopt.optimization_id), position);
}

/* The interpreter saves its position only before a call. Until then it is in a register. */
static __always_inline uint64_t v8_interpreter_position(const struct frame_walk *walk)
{
	const struct v8_walk *v8 = &walk->v8;
	uint64_t first = walk->recipe.v8.bytecode_data - V8_OBJECT_TAG;
	bool is_live = v8->is_first && v8->bytecode == v8->slots.bytecode &&
		       v8->bytecode_offset - first < MAX_CODE_TABLE_SIZE;

	return (is_live ? v8->bytecode_offset : v8->slots.bytecode_offset >> V8_SMI_SHIFT) - first;
}

/* A debugger runs a copy of the bytecode, which shares the original's source positions. */
static __always_inline bool v8_frame_is_interpreted(struct frame_walk *walk)
{
	struct v8_walk *v8 = &walk->v8;
	uint64_t offset = walk->recipe.v8.bytecode_positions;

	if (v8->has_lost_code || !v8_may_be_interpreted(&v8->slots))
		return false;
	if (v8->slots.bytecode == v8->shared_data)
		return true;

	uint64_t own = v8_field(walk, v8_bytecode_of(walk, v8->shared_data), offset);

	return own && own == v8_field(walk, v8->slots.bytecode, offset);
}

/* User space takes a function without an entry for an unknown one. */
static __always_inline bool v8_function_add(struct frame_walk *walk)
{
	struct v8_walk *v8 = &walk->v8;

	bool has_script = v8_function_read(v8_frame_shared(walk));

	if (!has_script || !code_was_sent(v8->function_key)) {
		if (v8_type_of(v8->shared) != walk->recipe.v8.shared_type)
			return true;
		/* A builtin has a name in place of a scope, and so has an export of WebAssembly. */
		if (!v8->shared_name || v8_type_of(v8->shared_name) < V8_FIRST_NONSTRING_TYPE)
			return v8_entry_add(walk, V8_BUILTIN, 0, 0);
		if (!has_script)
			return true;
		v8_function_want(v8);
	}
	if (!v8_frame_is_interpreted(walk))
		return v8_entry_add(walk, V8_UNPLACED, v8->function_key, 0);
	return v8_entry_add(walk, V8_INTERPRETED, v8->function_key,
			    (int32_t)v8_interpreter_position(walk));
}

/* Tries the next word above the callee as the return address. Returns false if there is none. */
static __always_inline bool v8_guess_next(struct frame_walk *walk)
{
	struct v8_walk *v8 = &walk->v8;

	if (!v8->guesses_left || v8->callee_end + 3 * sizeof(uint64_t) >= walk->frame)
		return false;
	v8->guesses_left--;
	v8->is_guess = true;
	v8->pc = (walk_word(walk, v8->callee_end) & V8_ADDRESS_MASK) - 1;
	v8->callee_end += sizeof(uint64_t);
	return true;
}

__noinline int v8_name_step(void)
{
	struct frame_walk *walk = walk_of(SECTION_V8);

	if (!walk)
		return false;

	struct v8_walk *v8 = &walk->v8;
	int result = v8->pc <= V8_ADDRESS_MASK ? v8_code_find() : V8_CODE_NONE;
	bool is_added;

	if (result == V8_CODE_PENDING)
		return true;
	/* A copy of the interpreter's entry is the only other code that runs a function. */
	v8->has_lost_code |=
		!v8->is_guess &&
		(result == V8_CODE_LOST ||
		 (result == V8_CODE_FOUND && v8->code_kind >= walk->recipe.v8.baseline_kind));
	/* After a scan, the return address may be that of a dead callee of a dead frame here. */
	if (result == V8_CODE_FOUND && v8_code_is_optimized(walk) && v8_deopt_read(walk) &&
	    (!(v8->is_guess || v8->has_scanned) || v8_deopt_shared(walk) == v8_frame_shared(walk)))
		is_added = v8_optimized_add(walk, V8_COMPILED);
	else if (result == V8_CODE_FOUND && v8_frame_is_baseline(walk))
		is_added = v8_baseline_add(walk, V8_COMPILED);
	else if (v8_guess_next(walk))
		return true;
	else
		is_added = v8_function_add(walk);
	return is_added && v8_frame_leave(walk, true);
}

/* Only user space can tell from the instructions whether the first frame is this code's own. */
__noinline int v8_leaf_step(void)
{
	struct frame_walk *walk = walk_of(SECTION_V8);

	if (!walk)
		return false;

	int result = v8_code_find();

	if (result == V8_CODE_PENDING)
		return true;
	walk->v8.phase = V8_PHASE_FRAME;
	if (result != V8_CODE_FOUND)
		return true;
	if (v8_code_is_optimized(walk))
		return v8_deopt_read(walk) ? v8_optimized_add(walk, V8_LEAF)
					   : entry_add(V8_LEAF_NAMELESS, 0, 0);
	if (!v8_code_is_baseline(walk))
		return walk->v8.code_kind != V8_REGEXP_KIND || entry_add(V8_LEAF_REGEXP, 0, 0);
	if (v8_slots_read(walk) && v8_has_function(&walk->v8.slots) && v8_frame_is_baseline(walk))
		return v8_baseline_add(walk, V8_LEAF);
	return entry_add(V8_LEAF_NAMELESS, 0, 0);
}

/* The steps are called from the loop itself, since they need all of the depth that is left. */
static __always_inline bool v8_step(void)
{
	const struct frame_walk *walk = walk_of(SECTION_V8);

	if (!walk)
		return false;
	if (walk->v8.wants_script)
		return v8_script_send();
	if (walk->v8.wants_function)
		return v8_function_send();
	if (walk->v8.wanted_code)
		return v8_code_is_baseline(walk) ? v8_baseline_send() : v8_optimized_send();
	if (walk->v8.phase == V8_PHASE_FRAME)
		return v8_frame_step();
	if (walk->v8.phase == V8_PHASE_NAME)
		return v8_name_step();
	return walk->v8.phase == V8_PHASE_SCAN ? v8_scan_step() : v8_leaf_step();
}

WALK_LOOP(v8_frames_walk, SECTION_V8, v8_step)

__noinline int v8_walk_begin(void)
{
	struct frame_walk *walk = walk_of(SECTION_V8);
	const struct slot *slot = current_slot();

	if (!walk || !slot)
		return false;

	const struct v8_layout *layout = &walk->recipe.v8;
	const uint8_t *registers = (const uint8_t *)slot->record.registers;
	struct v8_walk *v8 = &walk->v8;

	v8->salt = hash_add(walk->recipe.salt, slot->record.tid);
	v8->sp = v8->callee_end = v8->scan_start = arch_sp(slot->record.registers);
	v8->top = slot->copy.end;
	v8->pc = slot->record.pc;
	v8->link = layout->link_register ? FIELD(uint64_t, registers, layout->link_register) : 0;
	v8->bytecode = FIELD(uint64_t, registers, layout->bytecode_register);
	v8->bytecode_offset = FIELD(uint64_t, registers, layout->bytecode_offset_register);
	v8->is_first = true;
	walk->frame = FIELD(uint64_t, registers, layout->fp_register);
	walk->saved.first_mark = v8->sp;
	return true;
}

static __always_inline void v8_frames_save(struct frame_walk *walk)
{
	if (!v8_walk_begin() || v8_frames_walk())
		return;
	walk->saved.ending = FRAMES_TOO_DEEP;
	if (walk->v8.wants_function || walk->v8.wanted_code)
		v8_description_fail(walk);
}
