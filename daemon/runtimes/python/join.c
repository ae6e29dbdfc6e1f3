#include "daemon/runtimes/python/join.h"

#include "daemon/runtimes/python/greenlet.h"
#include "daemon/runtimes/python/types.h"

/*
 * A call of the interpreter has no frames while it starts and returns. It is then the leaf, or the
 * caller of the leaf.
 */
#define MAX_IDLE_CALL_DEPTH 1

static struct runtime_function unknown_function = {
	.references = 1,
	.language = "python",
	.name = UNKNOWN_FUNCTION_NAME("python"),
	.file = "",
};

struct python_join {
	struct join *join;
	struct python_stack stack;
	const struct python_entry *entries;
	size_t count;
	size_t next_native, next_entry; /* the first of each that are not yet in the result */
};

/* Returns NULL unless native frame @index is in an interpreter that can be read. */
static const struct python_interpreter *interpreter_at(const struct join *join, size_t index)
{
	const struct frame *frame = &join->native[index];
	const struct image *image = frame->kind == FRAME_NATIVE ? frame->owner : NULL;
	const struct interpreter *interpreter = image ? image->interpreter : NULL;

	if (!interpreter || interpreter->runtime != &python_runtime || interpreter->obstacle)
		return NULL;
	return &((const struct python_file *)interpreter)->python;
}

/* This misses a frame in the .cold part of the function, if the file is stripped. */
static bool is_eval_frame(const struct join *join, size_t index)
{
	const struct python_interpreter *python = interpreter_at(join, index);
	uint64_t address = join->native[index].address;

	for (size_t i = 0; python && i < ARRAY_SIZE(python->eval); i++) {
		if (address >= python->eval[i].start && address < python->eval[i].end)
			return true;
	}
	return false;
}

/* Returns the first native frame from @first on that holds @mark, or the number of frames. */
static size_t holder_find(const struct join *join, size_t first, uint64_t mark)
{
	const uint64_t *sp = join->stack_pointers;

	for (size_t i = first; i + 1 < join->native_count; i++) {
		if (mark >= sp[i] && mark < sp[i + 1] && interpreter_at(join, i))
			return i;
	}
	return join->native_count;
}

static void unknown_add(struct join *join)
{
	join->has_unknown = true;
	array_append(join->frames, (struct frame){ 0, &unknown_function, FRAME_INTERPRETED });
}

static void entry_add(struct join *join, const struct python_entry *entry)
{
	if (entry->kind == PYTHON_MARK)
		return;

	const struct python_code *code =
		entry->kind == PYTHON_FRAME
			? (const struct python_code *)code_table_find(join->code, entry->value)
			: NULL;

	if (!code) {
		join->lacks_code |= entry->kind == PYTHON_FRAME;
		unknown_add(join);
		return;
	}

	uint32_t line = entry->position < 0 ? code->code.function->start_line
					    : python_line_at(&code->lines, entry->position);

	array_append(join->frames, (struct frame){ line, code->code.function, FRAME_INTERPRETED });
}

static void entries_add(struct python_join *state, size_t end)
{
	while (state->next_entry < end)
		entry_add(state->join, &state->entries[state->next_entry++]);
}

/* Adds native frames that have no group. A call of the interpreter among them ran unknown code. */
static void natives_add(struct python_join *state, size_t end)
{
	struct join *join = state->join;
	bool is_whole = join->root && state->stack.ending == PYTHON_WHOLE;

	for (; state->next_native < end; state->next_native++) {
		size_t index = state->next_native;

		if (is_eval_frame(join, index) && !(is_whole && index <= MAX_IDLE_CALL_DEPTH))
			unknown_add(join);
		array_append(join->frames, join->native[index]);
	}
}

/* Adds the entries up to @end as the group of native frame @holder, and then that frame. */
static void group_add(struct python_join *state, size_t end, size_t holder)
{
	natives_add(state, holder);
	entries_add(state, end);
	array_append(state->join->frames, state->join->native[state->next_native++]);
}

/*
 * Ends a stack whose remaining entries have no place among the native frames. The native frames up
 * to the next call of the interpreter are still their callees.
 */
static void rest_add(struct python_join *state)
{
	struct join *join = state->join;
	size_t end = state->next_native;

	while (end < join->native_count && !is_eval_frame(join, end))
		end++;
	natives_add(state, end);
	entries_add(state, state->count);
	if (state->stack.ending == PYTHON_TOO_DEEP)
		join->status = UNWIND_RUNTIME_DEPTH;
	else if (join->status == UNWIND_COMPLETE)
		join->status = UNWIND_RUNTIME_JOIN;
}

/* Returns false if some entries are left over. */
static bool join_by_marks(struct python_join *state)
{
	const struct join *join = state->join;

	for (size_t i = 0; i < state->count; i++) {
		if (state->entries[i].kind != PYTHON_MARK)
			continue;

		size_t holder = holder_find(join, state->next_native, state->entries[i].value);

		if (holder == join->native_count)
			return false;
		group_add(state, i + 1, holder);
	}
	return state->next_entry == state->count;
}

struct holder_list {
	size_t *items; /* indices of native frames, leaf first */
	size_t count, capacity;
};

/* In 3.10, each call of the interpreter has a CFrame on the C stack, which links to the last. */
static void cframe_holders_find(const struct python_join *state, const struct python_layout *layout,
				struct holder_list *holders)
{
	const struct join *join = state->join;
	uint64_t cframe = state->stack.cframe;

	for (size_t i = 0; (i = holder_find(join, i, cframe)) < join->native_count; i++) {
		array_append(holders, i);
		if (!stack_read(join->stack, cframe + layout->cframe_previous, sizeof(cframe),
				&cframe))
			return;
	}
}

static uint64_t frame_size(const struct join *join, size_t index)
{
	return join->stack_pointers[index + 1] - join->stack_pointers[index];
}

/*
 * 3.9 leaves nothing on the C stack, so its calls are found by their addresses. If that finds too
 * few, the others are in the function's .cold part, and have the same size as the outermost call.
 */
static void eval_holders_find(const struct python_join *state, struct holder_list *holders)
{
	const struct join *join = state->join;

	for (size_t i = 0; i + 1 < join->native_count; i++) {
		if (is_eval_frame(join, i))
			array_append(holders, i);
	}
	if (!holders->count || holders->count >= state->count)
		return;

	uint64_t size = frame_size(join, holders->items[holders->count - 1]);

	holders->count = 0;
	for (size_t i = 0; i + 1 < join->native_count; i++) {
		if (is_eval_frame(join, i) ||
		    (interpreter_at(join, i) && frame_size(join, i) == size))
			array_append(holders, i);
	}
}

/* Pairs frames and calls from the root, since the innermost call may have only half begun. */
static bool join_by_count(struct python_join *state, const struct python_layout *layout)
{
	scoped_free struct holder_list holders = { 0 };
	size_t first = 0;

	if (state->join->status != UNWIND_COMPLETE || state->stack.ending != PYTHON_WHOLE)
		return false;
	if (layout->thread_cframe)
		cframe_holders_find(state, layout, &holders);
	else
		eval_holders_find(state, &holders);

	if (holders.count && holders.count - 1 == state->count &&
	    holders.items[0] <= MAX_IDLE_CALL_DEPTH)
		first = 1;
	else if (holders.count + 1 == state->count && layout->thread_cframe &&
		 is_eval_frame(state->join, 0) && (!holders.count || holders.items[0]))
		state->next_entry = 1;
	else if (holders.count != state->count)
		return false;
	for (size_t i = first; i < holders.count; i++)
		group_add(state, state->next_entry + 1, holders.items[i]);
	return true;
}

static void section_read(const struct span *section, struct python_join *state)
{
	if (section->size < sizeof(state->stack))
		return;
	memcpy(&state->stack, section->data, sizeof(state->stack));
	state->entries = (const void *)(section->data + sizeof(state->stack));
	state->count = (section->size - sizeof(state->stack)) / sizeof(*state->entries);
	/* A broken chain may have left the thread's frames at any point after its last mark. */
	while (state->stack.ending == PYTHON_BROKEN && state->count &&
	       state->entries[state->count - 1].kind != PYTHON_MARK)
		state->count--;
}

static bool is_between_greenlets(const struct join *join)
{
	const struct frame *root =
		join->native_count ? &join->native[join->native_count - 1] : NULL;

	return root && root->kind == FRAME_NATIVE && root->owner &&
	       greenlet_is_switching(root->owner, root->address);
}

void python_join(struct join *join)
{
	const struct python_file *file = (const struct python_file *)join->interpreter;
	struct python_join state = { .join = join };
	bool is_joined = true;

	section_read(join->section, &state);
	join->root = state.stack.root;
	if (is_between_greenlets(join))
		state.count = 0;
	if (state.count && file && !file->python.layout.code_bytecode)
		is_joined = join_by_count(&state, &file->python.layout);
	else if (state.count)
		is_joined = join_by_marks(&state);

	if (is_joined && state.stack.ending != PYTHON_TOO_DEEP)
		natives_add(&state, join->native_count);
	else
		rest_add(&state);
}
