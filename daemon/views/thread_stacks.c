#include "daemon/views/thread_stacks.h"

#include <inttypes.h>

#include "daemon/base/text.h"
#include "daemon/profile/waits.h"
#include "daemon/views/stack_names.h"

#define LINE_WIDTH 100

struct thread {
	uint32_t group; /* the threads of a group have one state and one stack */
	size_t group_size;
	int64_t first_tid; /* of the group */
	int64_t tid;
	uint32_t sample;
};

struct threads {
	struct thread *items;
	size_t count, capacity;
};

static struct profile_label label_of(const struct profile *profile, uint32_t id, const char *key)
{
	const struct profile_label *label =
		profile_find_label(profile, profile_sample(profile, id)->label_set, key);

	return label ? *label : (struct profile_label){ 0 };
}

/* The odd thread out is the usual reason to look, so small groups come first. */
static int thread_compare(const void *left, const void *right)
{
	const struct thread *a = left, *b = right;

	return COMPARE(a->group_size, b->group_size)
		       ?: COMPARE(a->first_tid, b->first_tid)
			  ?: COMPARE(a->tid, b->tid);
}

static struct threads threads_find(struct named_stacks *stacks, int64_t pid)
{
	const struct profile *profile = stacks->profile;
	scoped(intern_deinit) struct intern keys = { 0 };
	scoped_free struct threads groups = { 0 };
	struct threads threads = { 0 };

	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		struct thread thread = { .tid = label_of(profile, id, "tid").number, .sample = id };

		if (label_of(profile, id, "pid").number != pid)
			continue;
		named_stacks_expand(stacks, id);
		array_append(&stacks->stack, label_of(profile, id, STATE_LABEL).text);
		thread.group = intern_add(&keys, stacks->stack.items,
					  stacks->stack.count * sizeof(uint32_t));
		if (thread.group >= groups.count)
			array_append(&groups, (struct thread){ .first_tid = thread.tid });

		struct thread *group = &groups.items[thread.group];

		group->group_size++;
		group->first_tid = thread.tid < group->first_tid ? thread.tid : group->first_tid;
		array_append(&threads, thread);
	}
	array_for_each(thread, &threads) {
		thread->group_size = groups.items[thread->group].group_size;
		thread->first_tid = groups.items[thread->group].first_tid;
	}
	array_sort(&threads, thread_compare);
	return threads;
}

/* A name follows the last of the threads in a row that have it. */
static void heading_write(const struct profile *profile, const struct thread *group, FILE *file)
{
	size_t count = group->group_size;
	const char *state =
		profile_string(profile, label_of(profile, group->sample, STATE_LABEL).text);
	int column = fprintf(file, "\n%zu thread%s, %s:", count, count > 1 ? "s" : "", state);

	for (size_t i = 0; i < count; i++) {
		string_id name = label_of(profile, group[i].sample, "thread").text;

		if (column > LINE_WIDTH)
			column = fprintf(file, "\n ");
		column += fprintf(file, " %" PRId64, group[i].tid);
		if (i + 1 < count && label_of(profile, group[i + 1].sample, "thread").text == name)
			continue;

		scoped_free char *printable = text_printable(profile_string(profile, name));

		column += fprintf(file, " (%s)%s", printable, i + 1 < count ? "," : "");
	}
	putc('\n', file);
}

static void frame_write(const struct named_stacks *stacks, const struct named_frame *frame,
			size_t repeats, FILE *file)
{
	const char *source = profile_string(stacks->profile, frame->file);
	const char *module = basename(profile_string(stacks->profile, frame->module));
	scoped_free char *line = string_format("%s", named_stacks_name(stacks, frame->name));

	if (frame->flags & FRAME_KERNEL) {
		/* A name that is also in the C library has this qualifier already. */
		if (!text_ends_with(line, " [kernel]"))
			text_append(&line, "  ", "[kernel]");
	} else if (*source && frame->line) {
		text_append(&line, "  ", "%s:%" PRIu32, source, frame->line);
	} else if (*source || *module) {
		text_append(&line, "  ", "%s", *source ? source : module);
	}
	if (repeats > 1)
		text_append(&line, "  ", "(%zu times)", repeats);

	scoped_free char *printable = text_printable(line);

	fprintf(file, "    %s\n", printable);
}

size_t thread_stacks_write(const struct profile *profile, int64_t pid, FILE *file)
{
	scoped(named_stacks_deinit) struct named_stacks stacks = named_stacks_make(profile);
	scoped_free struct threads threads = threads_find(&stacks, pid);

	for (size_t i = 0; i < threads.count; i += threads.items[i].group_size) {
		const struct thread *group = &threads.items[i];

		if (!i) {
			scoped_free char *name = text_printable(profile_string(
				profile, label_of(profile, group->sample, "comm").text));

			fprintf(file, "Process %" PRId64 " (%s), %zu thread%s\n", pid, name,
				threads.count, threads.count > 1 ? "s" : "");
		}
		heading_write(profile, group, file);
		named_stacks_expand(&stacks, group->sample);
		for (size_t end = stacks.stack.count, repeats; end; end -= repeats) {
			const uint32_t *frame = &stacks.stack.items[end - 1];

			for (repeats = 1; repeats < end && *(frame - repeats) == *frame;)
				repeats++;
			frame_write(&stacks, named_stacks_frame(&stacks, *frame), repeats, file);
		}
	}
	return threads.count;
}
