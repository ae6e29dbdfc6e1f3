#include "daemon/sources/perf_data/sample_stack.h"

#include "daemon/sources/perf_data/popped_registers.h"

/* The default of the sysctl kernel.perf_event_max_stack. */
#define DEFAULT_CHAIN_LIMIT 127

struct split_chain {
	struct cursor kernel, user;
	bool is_full;
};

void stack_maker_deinit(struct stack_maker *maker)
{
	free(maker->checker.cache);
	chain_checker_deinit(&maker->checker);
	free(maker->frames.items);
}

/* A word near 2^64 says whose addresses follow it. Those of a guest or a hypervisor are left out.
 */
static struct split_chain chain_split(const struct sample_fields *fields)
{
	struct split_chain split = { 0 };
	struct cursor c = fields->chain, *part = NULL;
	size_t count = 0;

	while (cursor_left(&c)) {
		uint64_t word = cursor_uint(&c, 8);

		if (word < PERF_CONTEXT_MAX) {
			count++;
			if (part)
				part->size += 8;
			continue;
		}
		part = word == PERF_CONTEXT_KERNEL ? &split.kernel
		       : word == PERF_CONTEXT_USER ? &split.user
						   : NULL;
		if (part)
			*part = (struct cursor){ .data = c.data + c.pos };
	}
	split.is_full = count >= (fields->attribute->whole.sample_max_stack ?: DEFAULT_CHAIN_LIMIT);
	return split;
}

static bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}

static void kernel_frame_append(struct stack_maker *maker, uint64_t address)
{
	array_append(&maker->frames, (struct frame){ address, maker->kernel, FRAME_KERNEL });
	maker->has_kernel_frames = true;
}

static void marker_append(struct stack_maker *maker, enum unwind_status reason)
{
	if (maker->has_stacks)
		array_append(&maker->frames,
			     (struct frame){ .address = reason, .kind = FRAME_TRUNCATED });
}

/* Returns whether any of the kernel's frames are missing. */
static bool kernel_frames_append(struct stack_maker *maker, struct split_chain *chain, uint64_t ip)
{
	if (!chain->kernel.size) {
		kernel_frame_append(maker, ip);
		return true;
	}
	while (cursor_left(&chain->kernel) && maker->frames.count < MAX_KERNEL_FRAMES) {
		uint64_t address = cursor_uint(&chain->kernel, 8);

		if (address)
			kernel_frame_append(maker, address - !!maker->frames.count);
	}
	return cursor_left(&chain->kernel) || (chain->is_full && !chain->user.size);
}

static struct process_view view_take(struct stack_maker *maker, pid_t pid)
{
	return process_view_take(maker->processes, process_table_get(maker->processes, pid));
}

static bool user_state_make(struct stack_maker *maker, const struct sample_fields *fields)
{
	struct user_state *user = &maker->user;
	uint64_t sp;

	if (!(fields->attribute->whole.sample_type & PERF_SAMPLE_STACK_USER))
		return false;
	*user = (struct user_state){ .stack.segments = maker->segments,
				     .stack_cut = fields->stack_cut };
	if (!user_registers_read(maker->machine, fields, user) ||
	    is_kernel_address(user->registers.value[SLOT_PC]))
		return false;
	if (!user->arch)
		return true;
	if (!registers_get(&user->registers, user->arch->sp, &sp))
		return false;

	scoped(process_view_release) struct process_view view = view_take(maker, fields->pid);

	maker->segments[0] = (struct span){ fields->stack.data, fields->stack.size, sp };
	user->stack.count = 1 + popped_registers_find(maker->checker.cache, &view, user->arch,
						      &user->registers, maker->segments + 1);
	return true;
}

static bool asks_for_user_stack(const struct perf_event_attr *event)
{
	return (event->sample_type & PERF_SAMPLE_STACK_USER) ||
	       ((event->sample_type & PERF_SAMPLE_CALLCHAIN) && !event->exclude_callchain_user);
}

/* Returns false if the task should have a user stack, but has none. */
static bool user_frames_append(struct stack_maker *maker, const struct sample_fields *fields,
			       const struct split_chain *chain, bool in_kernel)
{
	scoped(process_view_release) struct process_view view = view_take(maker, fields->pid);
	struct cursor first = chain->user;

	if (chain->user.size && !is_kernel_address(cursor_uint(&first, 8))) {
		call_chain_check(&maker->checker, &view, chain->user, chain->is_full,
				 &maker->frames);
		return true;
	}
	/* A thread of the kernel has no mappings, and a task that is exiting has no user registers.
	 */
	if (in_kernel && (!view.space || chain->is_full))
		return true;
	if (in_kernel && asks_for_user_stack(&fields->attribute->whole) && !fields->register_abi)
		return false;
	if (!in_kernel)
		array_append(&maker->frames, sampled_frame_find(&view, fields->ip));
	marker_append(maker, fields->register_abi && !maker->machine ? UNWIND_UNSUPPORTED_ARCH
								     : UNWIND_STACK_NOT_CAPTURED);
	return true;
}

void sample_stack_make(struct stack_maker *maker, const struct sample_fields *fields,
		       unsigned int mode, bool is_in_exec, struct sample *sample)
{
	struct split_chain chain = chain_split(fields);
	bool is_foreign = mode > PERF_RECORD_MISC_USER;
	/* An imprecise event may report the kernel's address with the mode of the user. */
	bool in_kernel = mode == PERF_RECORD_MISC_KERNEL || is_kernel_address(fields->ip);
	bool is_cut = false;

	maker->frames.count = 0;
	if (is_foreign) {
		/* The address in a guest or a hypervisor means nothing in the recorded mappings. */
		array_append(&maker->frames, (struct frame){ 0, NULL, FRAME_NATIVE });
		marker_append(maker, UNWIND_UNMAPPED_ADDRESS);
	} else if (in_kernel || chain.kernel.size) {
		is_cut = kernel_frames_append(maker, &chain, fields->ip);
	}
	sample->is_between_programs = is_in_exec && in_kernel;
	if (!is_foreign && !sample->is_between_programs && user_state_make(maker, fields)) {
		sample->user = &maker->user;
		sample->frames_cut = is_cut;
	} else if (!is_foreign) {
		if (is_cut)
			marker_append(maker, UNWIND_KERNEL_STACK);
		if (!sample->is_between_programs)
			sample->is_between_programs =
				!user_frames_append(maker, fields, &chain, in_kernel);
	}
	sample->frames = maker->frames.items;
	sample->frame_count = maker->frames.count;
}
