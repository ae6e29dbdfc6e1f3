#include "daemon/formats/trace/tasks.h"

#include "daemon/profile/difference.h"
#include "daemon/profile/idle_threads.h"

/* This is the kernel's PID_MAX_LIMIT. */
#define FIRST_MADE_UP_ID (1 << 22)
#define NO_ID INT64_MAX

struct task_labels {
	int64_t id;
	string_id name;
};

/* What one label set says of its task, and the sums of its records. */
struct member {
	struct task_labels process, thread;
	uint32_t label_set;
	double weight, busy_weight;
};

struct members {
	struct member *items;
	size_t count, capacity;
};

static struct task_labels task_labels_read(const struct profile *profile, uint32_t set,
					   const char *id_key, const char *name_key)
{
	const struct profile_label *id = profile_find_label(profile, set, id_key);
	const struct profile_label *name = profile_find_label(profile, set, name_key);

	/* An id that another producer wrote as text tells tasks apart as a name does. */
	if (id && id->text)
		return (struct task_labels){ NO_ID, id->text };
	return (struct task_labels){ id ? id->number : NO_ID, name ? name->text : 0 };
}

static int task_compare(struct task_labels a, struct task_labels b)
{
	return COMPARE(a.id, b.id) ?: a.id == NO_ID ? COMPARE(a.name, b.name) : 0;
}

static int member_compare(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return task_compare(a->process, b->process) ?:
	       task_compare(a->thread, b->thread) ?: COMPARE(a->label_set, b->label_set);
}

bool trace_is_difference(const struct profile *profile)
{
	scoped_free bool *is_base = profile_find_base(profile);

	return memchr(is_base, true, intern_count(&profile->label_sets));
}

/* Returns a member for each label set that a record has, sorted by task. */
static struct members members_find(const struct profile *profile, size_t type, bool has_tasks)
{
	scoped_free uint32_t *places = new_array(uint32_t, intern_count(&profile->label_sets));
	struct members members = { 0 };

	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		uint32_t set = profile_sample(profile, id)->label_set;

		if (!places[set]) {
			struct member member = { { NO_ID, 0 }, { NO_ID, 0 }, .label_set = set };

			if (has_tasks) {
				member.process = task_labels_read(profile, set, "pid", "comm");
				member.thread = task_labels_read(profile, set, "tid", "thread");
			}
			array_append(&members, member);
			places[set] = members.count;
		}

		struct member *member = &members.items[places[set] - 1];
		double weight = (double)value_size(profile_values(profile, id)[type]);

		member->weight += weight;
		member->busy_weight += sample_is_idle(profile, id) ? 0 : weight;
	}
	array_sort(&members, member_compare);
	return members;
}

struct builder {
	const struct profile *profile;
	double *weight_of_name; /* all 0 between tasks */
	uint32_t next_made_up_id;
};

static struct task_labels member_labels(const struct member *member, bool is_thread)
{
	return is_thread ? member->thread : member->process;
}

/* Makes the task of `*first`, and moves that past the task's members. */
static struct trace_task task_make(struct builder *builder, const struct member **first,
				   const struct member *limit, bool is_thread)
{
	struct task_labels labels = member_labels(*first, is_thread);
	const struct member *end = *first;
	double *weights = builder->weight_of_name;
	struct trace_task task = { 0 };
	string_id best = 0;

	for (; end < limit && !task_compare(labels, member_labels(end, is_thread)); end++) {
		string_id name = member_labels(end, is_thread).name;

		weights[name] += end->weight;
		if (!best || (name && weights[name] > weights[best]))
			best = name;
		task.weight += end->busy_weight;
	}
	for (; *first < end; ++*first)
		weights[member_labels(*first, is_thread).name] = 0;
	task.name = best ? profile_string(builder->profile, best) : NULL;
	task.id = labels.id >= 0 && labels.id < FIRST_MADE_UP_ID ? labels.id
								 : builder->next_made_up_id++;
	return task;
}

struct trace_tasks trace_tasks_make(const struct profile *profile, size_t type)
{
	bool has_base = trace_is_difference(profile);
	scoped_free struct members members = members_find(profile, type, !has_base);
	scoped_free double *weight_of_name = new_array(double, intern_count(&profile->strings));
	struct builder builder = { profile, weight_of_name, FIRST_MADE_UP_ID };
	struct trace_tasks tasks = {
		.thread_of_label_set = new_array(uint32_t, intern_count(&profile->label_sets) + 1),
	};

	/* The Firefox Profiler refuses a profile without a thread. */
	if (!members.count)
		array_append(&members, (struct member){ .process.id = NO_ID, .thread.id = NO_ID });
	for (const struct member *end = members.items; end < members.items + members.count;) {
		const struct member *next = end;
		struct trace_task process =
			task_make(&builder, &end, members.items + members.count, false);

		process.name = process.name ?: has_base ? "[difference]" : "[unknown]";
		while (next < end) {
			const struct member *member = next;
			struct trace_task thread = task_make(&builder, &next, end, true);

			/* Samples that name no thread are shown as the main thread's. */
			if (member->thread.id == NO_ID && !thread.name &&
			    member->process.id == NO_ID)
				thread.id = process.id;
			thread.name = thread.name ?: process.name;
			thread.process = tasks.processes.count;
			for (; member < next; member++)
				tasks.thread_of_label_set[member->label_set] = tasks.threads.count;
			array_append(&tasks.threads, thread);
		}
		array_append(&tasks.processes, process);
	}
	return tasks;
}

void trace_tasks_deinit(struct trace_tasks *tasks)
{
	free(tasks->processes.items);
	free(tasks->threads.items);
	free(tasks->thread_of_label_set);
}
