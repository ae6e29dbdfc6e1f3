/*
 * Saves the Python frames of the sampled thread, which are on the heap and will soon be gone.
 *
 * The walk first searches the interpreters' lists for the thread's state, and then follows its
 * chain of frames. A sample can interrupt the interpreter between any two stores, and the process
 * can write anything into its memory, so nothing here trusts what it reads.
 */
#pragma once

#include "bpf/runtimes/python_code.h"
#include "bpf/stack/copy.h"

#define MAX_SEARCHED_THREADS 4096
/* The square of this covers a full search and a full walk. stack/copy.h explains the nesting. */
#define PYTHON_STEPS_PER_ROUND 96
#define THREAD_CACHE_BITS 12

/* Include/internal/pycore_frame.h. 3.14 has two kinds of entry frame, which are numbered last. */
#define OWNED_BY_GENERATOR 1
#define FIRST_ENTRY_OWNER 3
/* From 3.14 on, a frame's reference to its code has tags in its lowest bits. */
#define REFERENCE_TAGS 7ul

/* The state that was last found for a thread. It is checked before each use. */
CACHE(python_threads, uint64_t, THREAD_CACHE_BITS, python_thread_of)

static inline uint64_t *cached_thread(const struct python_walk *walk)
{
	return python_thread_of(walk->tls_base ^ walk->recipe.salt);
}

/* In 3.11 and 3.12, each call of the interpreter has a _PyCFrame that points to its frames. */
static inline bool groups_by_cframe(const struct python_layout *layout)
{
	return layout->thread_cframe && !layout->thread_frame;
}

static __always_inline void group_begin(struct python_walk *walk, uint64_t cframe)
{
	const struct python_layout *layout = &walk->recipe.python;

	walk->cframe = cframe;
	walk->outer_cframe = python_word(walk, cframe + layout->cframe_previous);
	walk->outer_frame = python_word(walk, walk->outer_cframe + layout->cframe_frame);
	walk->group_has_frames = false;
}

/* If @thread is a state of the sampled thread, and has frames, begins the walk there. */
__noinline int python_thread_try(uint64_t thread)
{
	struct python_walk *walk = current_python_walk();

	if (!walk)
		return false;

	const struct python_layout *layout = &walk->recipe.python;

	if (walk->tls_base - python_word(walk, thread + layout->thread_id) > MAX_THREAD_ID_DISTANCE)
		return false;
	if (layout->thread_cframe)
		walk->stack.cframe = python_word(walk, thread + layout->thread_cframe);
	if (groups_by_cframe(layout)) {
		walk->frame = python_word(walk, walk->stack.cframe + layout->cframe_frame);
		group_begin(walk, walk->stack.cframe);
		walk->has_thread = walk->outer_cframe && (walk->frame || walk->outer_frame);
	} else {
		walk->frame = python_word(walk, thread + layout->thread_frame);
		walk->has_thread = walk->frame != 0;
	}
	return walk->has_thread;
}

/* The functions that take a step return whether there is more to do. */
__noinline int python_search_step(void)
{
	struct python_walk *walk = current_python_walk();

	if (!walk || !walk->threads_left--)
		return false;

	const struct python_layout *layout = &walk->recipe.python;

	if (!walk->thread) {
		walk->interpreter = python_word(
			walk, walk->interpreter ? walk->interpreter + layout->interpreter_next
						: walk->recipe.root + layout->runtime_interpreters);
		walk->thread = python_word(walk, walk->interpreter + layout->interpreter_threads);
		return walk->interpreter != 0;
	}
	if (!python_thread_try(walk->thread))
		walk->thread = python_word(walk, walk->thread + layout->thread_next);
	return true;
}

__noinline int python_entry_add(uint32_t kind, uint64_t value, int32_t position)
{
	struct python_walk *walk = current_python_walk();

	if (!walk)
		return false;

	uint64_t count = walk->count;

	barrier_var(count);
	if (count >= PYTHON_MAX_ENTRIES) {
		walk->stack.ending = PYTHON_TOO_DEEP;
		return false;
	}
	walk->entries[count] = (struct python_entry){ value, position, kind };
	walk->count = count + 1;
	return true;
}

/*
 * Ends a group of 3.11 or 3.12, which @is_whole if its chain has led to the next group. The
 * interpreter links a new _PyCFrame before it fills that in, so the innermost one may hold a stale
 * pointer. The outer groups are still good then.
 */
__noinline int python_group_end(int is_whole)
{
	struct python_walk *walk = current_python_walk();

	if (!walk)
		return false;
	if (!walk->in_first_group && !is_whole) {
		walk->stack.ending = PYTHON_BROKEN;
		return false;
	}
	if (walk->in_first_group &&
	    (!is_whole || (walk->group_has_frames && !walk->last_was_entry))) {
		walk->count = 0;
		walk->group_has_frames = python_entry_add(PYTHON_UNKNOWN, 0, 0);
	}
	if (walk->group_has_frames && !python_entry_add(PYTHON_MARK, walk->cframe, 0))
		return false;
	walk->in_first_group = false;
	walk->landmark = 0;
	walk->frame = walk->outer_frame;
	group_begin(walk, walk->outer_cframe);
	return walk->frame != 0;
}

static __always_inline bool chain_end(struct python_walk *walk, bool is_whole)
{
	if (groups_by_cframe(&walk->recipe.python))
		return python_group_end(is_whole);
	if (!is_whole)
		walk->stack.ending = PYTHON_BROKEN;
	return false;
}

/* Adds the frame whose header has been read. */
static __always_inline bool frame_add(struct python_walk *walk, uint8_t owner)
{
	const struct python_layout *layout = &walk->recipe.python;
	uint64_t address = FIELD(uint64_t, walk->header, layout->frame_code) & ~REFERENCE_TAGS;
	uint64_t instruction = FIELD(uint64_t, walk->header, layout->frame_position);
	uint32_t copy = FIELD(uint32_t, walk->header, layout->frame_copy);
	const struct python_code *code = python_code_find(walk, address);
	uint32_t kind = code->key ? PYTHON_FRAME : PYTHON_UNKNOWN;

	/* f_lasti counts bytes in 3.9, and instructions in 3.10. */
	if (!layout->code_bytecode)
		return python_entry_add(kind, code->key,
					(int32_t)instruction *
						(layout->minor == 9 ? 1 : CODE_UNIT_SIZE));

	uint64_t bytecode = address + layout->code_bytecode;

	/* Without the GIL, a thread may run a copy of the bytecode. */
	if (layout->frame_copy && copy)
		bytecode = python_word(walk, code->copies + layout->copies_entries +
						     copy * sizeof(uint64_t));

	int64_t position = (int64_t)(instruction - bytecode);

	if (position < -CODE_UNIT_SIZE || position >= (int64_t)code->bytecode_size)
		return python_entry_add(PYTHON_UNKNOWN, 0, 0);
	/* Python's tracebacks also leave out such a frame: see _PyFrame_IsIncomplete(). */
	if (owner != OWNED_BY_GENERATOR && position < code->first_traceable)
		return true;
	return python_entry_add(kind, code->key, (int32_t)position);
}

__noinline int python_frame_step(void)
{
	struct python_walk *walk = current_python_walk();

	if (!walk)
		return false;

	const struct python_layout *layout = &walk->recipe.python;
	uint64_t frame = walk->frame;

	if (frame == walk->outer_frame || frame == walk->landmark ||
	    !python_read(WALK_OFFSET(header), layout->frame_size, frame))
		return chain_end(walk, frame == walk->outer_frame);
	walk->steps++;
	if (!(walk->steps & (walk->steps - 1)))
		walk->landmark = frame;
	walk->frame = FIELD(uint64_t, walk->header, layout->frame_previous);
	walk->group_has_frames = true;

	uint8_t owner = layout->frame_owner ? FIELD(uint8_t, walk->header, layout->frame_owner) : 0;

	/* From 3.12 on, each group ends with an entry frame, which is on the C stack. */
	if (owner >= FIRST_ENTRY_OWNER) {
		walk->last_was_entry = true;
		return groups_by_cframe(layout) || python_entry_add(PYTHON_MARK, frame, 0);
	}
	walk->last_was_entry =
		layout->frame_is_entry && FIELD(uint8_t, walk->header, layout->frame_is_entry);
	return frame_add(walk, owner);
}

__noinline int python_search_round(void)
{
	struct python_walk *walk = current_python_walk();

#pragma nounroll
	for (int i = 0; i < PYTHON_STEPS_PER_ROUND; i++) {
		if (!walk || walk->has_thread || !python_search_step())
			return false;
	}
	return true;
}

__noinline int python_frame_round(void)
{
#pragma nounroll
	for (int i = 0; i < PYTHON_STEPS_PER_ROUND; i++) {
		if (!python_frame_step())
			return false;
	}
	return true;
}

/* Returns whether the thread has frames. */
__noinline int python_thread_find(void)
{
	struct python_walk *walk = current_python_walk();
	uint64_t *cached = walk ? cached_thread(walk) : NULL;

	if (!cached)
		return false;
	if (python_thread_try(*cached))
		return true;
#pragma nounroll
	for (int i = 0; i <= MAX_SEARCHED_THREADS / PYTHON_STEPS_PER_ROUND; i++) {
		if (!python_search_round())
			break;
	}
	if (walk->has_thread)
		*cached = walk->thread;
	return walk->has_thread;
}

/* Returns false if the steps ran out before the chain ended. */
__noinline int python_frames_walk(void)
{
#pragma nounroll
	for (int i = 0; i < PYTHON_STEPS_PER_ROUND; i++) {
		if (!python_frame_round())
			return true;
	}
	return false;
}

/* Appends the section. It comes last in the record, and may use the slot's spare room. */
__noinline int python_section_append(void)
{
	struct python_walk *walk = current_python_walk();
	struct slot *slot = current_slot();

	_Static_assert(sizeof(struct section_header) + sizeof(walk->stack) +
				       sizeof(walk->entries) <=
			       STACK_CHUNK_SIZE,
		       "the section must fit");
	if (!walk || !slot)
		return 0;

	uint64_t *cached = cached_thread(walk);

	/* The cached state may have been freed, and its memory partly reused. */
	if (cached && (!walk->count || walk->stack.ending != PYTHON_WHOLE ||
		       walk->entries[0].kind == PYTHON_UNKNOWN))
		*cached = 0;

	uint64_t offset = slot->copy.used;
	uint64_t size = sizeof(walk->stack) + walk->count * sizeof(struct python_entry);

	barrier_var(offset);
	barrier_var(size);
	if (offset > SLOT_DATA_LIMIT(bpf_config.max_stack) ||
	    size > sizeof(walk->stack) + sizeof(walk->entries))
		return 0;

	struct section_header *header = (void *)(slot->data + offset);

	*header = (struct section_header){ .size = size, .tag = SECTION_PYTHON };
	slot->copy.used = offset + sizeof(*header) + size;
	bpf_probe_read_kernel(header + 1, size, &walk->stack);
	return 0;
}

static __always_inline void python_frames_save(const struct sample_record *record,
					       const struct recipe *recipe, uint64_t tls_base)
{
	struct python_walk *walk = current_python_walk();

	if (!walk)
		return;
	__builtin_memset(walk, 0, WALK_OFFSET(codes));
	walk->recipe = *recipe;
	walk->time = record->time;
	walk->pid = record->pid;
	walk->tls_base = tls_base;
	walk->threads_left = MAX_SEARCHED_THREADS;
	walk->in_first_group = true;
	walk->send_budget = SEND_BUDGET;
	walk->count = 0;
	walk->stack = (struct python_stack){ .root = recipe->root };
	if (python_thread_find() && !python_frames_walk())
		walk->stack.ending = PYTHON_TOO_DEEP;
	python_section_append();
}
