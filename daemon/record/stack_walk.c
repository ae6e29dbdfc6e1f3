#include "daemon/record/stack_walk.h"

#include <sys/param.h>

#include "daemon/record/jit_frames.h"
#include "unwind/code/entry_code.h"

/* A stack has a marker for cut kernel frames, and one at its root. */
#define MAX_MARKERS 2
#define CACHE_LINE_SIZE 64
#define PREFETCH_LIMIT (64 << 10)

void stack_walker_init(struct stack_walker *walker, const struct unwind_policy *policy,
		       size_t max_stack)
{
	size_t user_capacity = unwind_frame_capacity(max_stack);

	*walker = (struct stack_walker){
		.unwinder = allocated(unwinder_new(policy)),
		.frames = new_array(struct frame, MAX_KERNEL_FRAMES + MAX_MARKERS + user_capacity),
		.stack_pointers = new_array(uint64_t, user_capacity),
		.user_capacity = user_capacity,
	};
}

void stack_walker_deinit(struct stack_walker *walker)
{
	unwinder_free(walker->unwinder);
	free(walker->frames);
	free(walker->stack_pointers);
	free(walker->joined.items);
}

/* Another CPU wrote the copy, so a walk would miss the cache at each frame, one after another. */
static void stack_prefetch(const struct stack *stack)
{
	size_t left = PREFETCH_LIMIT;

	for (size_t i = 0; i < stack->count && left; i++) {
		size_t size = MIN(stack->segments[i].size, left);

		for (size_t at = 0; at < size; at += CACHE_LINE_SIZE)
			__builtin_prefetch(stack->segments[i].data + at);
		left -= size;
	}
}

/*
 * The dynamic linker's entry code has no table. The unwinder knows it by the stack pointer that the
 * process began with, which perf does not record.
 */
static bool ends_in_entry_code(const struct frame *frames, size_t depth)
{
	struct image *image = frames[depth - 1].owner;
	bool is_caller = depth > 1;

	return image && image->module.arch &&
	       location_is_entry_code(&(struct code_location){
		       &image->module, frames[depth - 1].address + is_caller, !is_caller });
}

/* The join of a sample, and the runtime whose section it has, if any. */
struct saved_join {
	const struct runtime *runtime;
	struct join join;
};

static void saved_frames_step(void *context, struct managed_run *run)
{
	struct saved_join *saved = context;

	saved->runtime->step(&saved->join, run);
}

static enum unwind_status user_frames_unwind(struct stack_walker *walker,
					     const struct user_state *user,
					     struct process_view *view, struct saved_join *saved,
					     struct frame *frames, size_t *depth)
{
	stack_prefetch(&user->stack);
	walker->missed_address = 0;

	struct unwind_input input = {
		.arch = user->arch,
		.registers = user->registers,
		.streaming_granules = user->streaming_granules,
		.stack = { user->stack.segments, user->stack.count, &walker->missed_address },
		.may_be_on_fiber = user->may_be_on_fiber,
		.stack_cut = user->stack_cut,
		.process_origin = user->process_origin,
		.thread_origin = user->thread_origin,
		.thread_origin_pc = user->thread_origin_pc,
		.code = user->code,
		.stack_pointers = walker->stack_pointers,
		.find_region = process_find_region,
		.is_code = process_is_code,
		.read_code = process_read_code,
		.published_code = process_published_code,
		.generated_row = process_generated_row,
		.has_time = process_has_time,
		.context = view,
	};

	runtimes_prepare_walk(user->sections, &input);
	if (saved->runtime && saved->runtime->step) {
		saved->join.section = &user->sections[saved->runtime->tag];
		input.walk_managed = saved_frames_step;
		input.managed_context = saved;
	} else {
		process_prepare_walk(view, &input);
	}

	enum unwind_status status =
		unwind(walker->unwinder, &input, frames, walker->user_capacity, depth);

	if (status == UNWIND_NO_INFO && !user->process_origin && ends_in_entry_code(frames, *depth))
		return UNWIND_COMPLETE;
	return status;
}

/*
 * If the sample is of an interpreter, puts its frames among the user frames, which start at index
 * @first of @stack. Returns the array that then holds the frames. It has room for one more.
 */
static struct frame *interpreter_join(struct stack_walker *walker, const struct user_state *user,
				      const struct process_view *view, struct join join,
				      size_t first, struct walked_stack *stack)
{
	const struct interpreter *interpreter =
		view->interpreter && !view->interpreter->obstacle ? view->interpreter : NULL;
	const struct runtime *runtime = runtime_to_join(user->sections, interpreter);

	if (!runtime || view->left_undone)
		return walker->frames;

	struct frame_list *joined = &walker->joined;

	join.native = walker->frames + first;
	join.stack_pointers = walker->stack_pointers;
	join.native_count = stack->depth - first;
	join.registers = &user->registers;
	join.leaf_code = &user->code;
	join.section = &user->sections[runtime->tag];
	join.interpreter = interpreter;
	join.status = stack->status;
	join.frames = joined;
	joined->count = 0;
	for (size_t i = 0; i < first; i++)
		array_append(joined, walker->frames[i]);
	runtime->join(&join);
	stack->depth = joined->count;
	stack->status = join.status;
	stack->has_unknown |= join.has_unknown;
	stack->evidence = (struct recipe_evidence){ join.root, join.lacks_code, join.unread };
	array_extend(joined, 1);
	return joined->items;
}

struct walked_stack stack_walk(struct stack_walker *walker, const struct sample *sample,
			       struct process_view *view, enum unwind_status skip_reason)
{
	struct frame *frames = walker->frames;
	struct walked_stack stack = { .depth = sample->frame_count,
				      .status = sample->user ? skip_reason : UNWIND_COMPLETE };

	if (stack.depth)
		memcpy(frames, sample->frames, stack.depth * sizeof(*frames));
	if (sample->frames_cut)
		frames[stack.depth++] = truncation_marker(UNWIND_KERNEL_STACK);
	if (stack.status == UNWIND_OK) {
		size_t first = stack.depth, user_depth = 0;
		struct saved_join saved = {
			runtime_to_join(sample->user->sections, NULL),
			{ .stack = &sample->user->stack, .code = process_code(view) },
		};

		view->time = sample->time;
		stack.status = user_frames_unwind(walker, sample->user, view, &saved,
						  frames + first, &user_depth);
		stack.depth += user_depth;
		if (stack.status == UNWIND_STACK_NOT_CAPTURED)
			stack.missed_address = walker->missed_address;
		stack.has_unknown = view->has_unknown;
		frames = interpreter_join(walker, sample->user, view, saved.join, first, &stack);
		if (view->anonymous && view->anonymous->dump)
			jit_frames_identify(view->anonymous, sample->time, frames, stack.depth);
	}

	if (stack.status != UNWIND_COMPLETE)
		frames[stack.depth++] = truncation_marker(stack.status);
	else if (sample->is_between_programs || !stack.depth)
		frames[stack.depth++] = (struct frame){ .kind = FRAME_NO_USER_STACK };
	if (stack.status == UNWIND_COMPLETE && sample->frames_cut)
		stack.status = UNWIND_KERNEL_STACK;
	/* A source that brings a whole stack marks the gaps in it, and the outermost is the reason.
	 */
	for (size_t i = 0; !sample->user && i < sample->frame_count; i++) {
		if (frames[i].kind == FRAME_TRUNCATED)
			stack.status = frames[i].address;
	}
	stack.frames = frames;
	return stack;
}
