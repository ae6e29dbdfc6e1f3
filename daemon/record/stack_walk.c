#include "daemon/record/stack_walk.h"

#include <sys/param.h>

#include "daemon/runtimes/runtime.h"

/* A stack has a marker for cut kernel frames, and one at its root. */
#define MAX_MARKERS 2
#define CACHE_LINE_SIZE 64
#define PREFETCH_LIMIT (16 << 10)

void stack_walker_init(struct stack_walker *walker, const struct unwind_policy *policy,
		       size_t max_stack)
{
	size_t user_capacity = unwind_frame_capacity(max_stack);

	*walker = (struct stack_walker){
		.unwinder = allocated(unwinder_new(policy)),
		.frames = new_array(struct frame, MAX_KERNEL_FRAMES + MAX_MARKERS + user_capacity),
		.user_capacity = user_capacity,
	};
}

void stack_walker_deinit(struct stack_walker *walker)
{
	unwinder_free(walker->unwinder);
	free(walker->frames);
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

static enum unwind_status user_frames_unwind(struct stack_walker *walker,
					     const struct user_state *user,
					     struct process_view *view, struct frame *frames,
					     size_t *depth)
{
	stack_prefetch(&user->stack);

	struct unwind_input input = {
		.arch = user->arch,
		.registers = user->registers,
		.streaming_granules = user->streaming_granules,
		.stack = user->stack,
		.stack_cut = user->stack_cut,
		.process_origin = user->process_origin,
		.thread_origin = user->thread_origin,
		.thread_origin_pc = user->thread_origin_pc,
		.code = user->code,
		.find_region = process_find_region,
		.is_code = process_is_code,
		.read_code = process_read_code,
		.has_time = process_has_time,
		.context = view,
	};

	runtimes_prepare_walk(user->sections, &input);
	return unwind(walker->unwinder, &input, frames, walker->user_capacity, depth);
}

struct walked_stack stack_walk(struct stack_walker *walker, const struct sample *sample,
			       struct process_view *view, enum unwind_status skip_reason)
{
	struct frame *frames = walker->frames;
	size_t depth = sample->frame_count, user_depth = 0;
	enum unwind_status status = sample->user ? skip_reason : UNWIND_COMPLETE;

	if (depth)
		memcpy(frames, sample->frames, depth * sizeof(*frames));
	if (sample->frames_cut)
		frames[depth++] = truncation_marker(UNWIND_KERNEL_STACK);
	if (status == UNWIND_OK)
		status =
			user_frames_unwind(walker, sample->user, view, frames + depth, &user_depth);
	depth += user_depth;

	if (status != UNWIND_COMPLETE)
		frames[depth++] = truncation_marker(status);
	else if (sample->is_between_programs || !depth)
		frames[depth++] = (struct frame){ .kind = FRAME_NO_USER_STACK };
	if (status == UNWIND_COMPLETE && sample->frames_cut)
		status = UNWIND_KERNEL_STACK;
	return (struct walked_stack){ frames, depth, status };
}
