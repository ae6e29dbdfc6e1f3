#include "daemon/record/window_profile.h"

#include <sys/param.h>

#include "daemon/profile/cgroup_owner.h"
#include "daemon/profile/idle_threads.h"
#include "daemon/profile/language.h"
#include "daemon/profile/notices.h"
#include "daemon/profile/service_name.h"
#include "daemon/profile/wait_period.h"
#include "daemon/profile/waits.h"
#include "daemon/profile/wakers.h"
#include "daemon/record/frame_locations.h"

/* A stack takes many times more memory as text. Past this total, further wakers are left out. */
#define MAX_WAKER_TEXT_BYTES (16 << 20)

/* The labels of one sample, as they are put together. */
struct label_list {
	struct profile_label *items;
	size_t count, capacity;
};

static void label_add(struct profile *profile, struct label_list *list, struct sample_label label)
{
	array_append(list,
		     (struct profile_label){ profile_add_string(profile, label.key),
					     profile_add_string(profile, label.text), label.number,
					     profile_add_string(profile, label.unit) });
}

static void text_label_add(struct profile *profile, struct label_list *list, const char *key,
			   const char *text)
{
	if (text && *text)
		label_add(profile, list, (struct sample_label){ key, .text = text });
}

static void owner_labels_add(struct profile *profile, struct label_list *list,
			     const struct known_cgroup *cgroup)
{
	scoped_free char *unit = cgroup_unit(cgroup->path);
	scoped_free char *container_id = cgroup_container_id(cgroup->path);

	text_label_add(profile, list, UNIT_LABEL, unit);
	text_label_add(profile, list, CONTAINER_ID_LABEL, container_id);
	if (!cgroup->names)
		return;
	text_label_add(profile, list, CONTAINER_LABEL, cgroup->names->container);
	text_label_add(profile, list, POD_LABEL, cgroup->names->pod);
	text_label_add(profile, list, NAMESPACE_LABEL, cgroup->names->namespace);
}

/* The stacks of one worker, as locations of the profile. */
struct worker_stacks {
	const struct stack_table *table;
	const uint32_t *locations;  /* of each frame in the table */
	const bool *is_interpreter; /* see profile_find_interpreter() */
	ARRAY(uint32_t) stack;

	string_id *waker_texts; /* by the id of a stack; 0 until it is needed */
	size_t waker_bytes;
};

static void stack_locate(struct worker_stacks *stacks, uint32_t id)
{
	struct stored_stack stored = stack_table_get(stacks->table, id);

	stacks->stack.count = 0;

	uint32_t *locations = array_extend(&stacks->stack, 1 + stored.caller_count);

	locations[0] = stacks->locations[stored.leaf];
	for (size_t i = 0; i < stored.caller_count; i++)
		locations[1 + i] = stacks->locations[stored.callers[i]];
}

static void waker_label_add(struct profile *profile, struct label_list *list,
			    struct worker_stacks *stacks, uint32_t id)
{
	if (!stacks->waker_texts)
		stacks->waker_texts = new_array(string_id, intern_count(&stacks->table->stacks));
	if (!stacks->waker_texts[id] && stacks->waker_bytes < MAX_WAKER_TEXT_BYTES) {
		stack_locate(stacks, id);

		scoped_free char *text = waker_describe(
			profile, stacks->stack.items, stacks->stack.count, stacks->is_interpreter);

		stacks->waker_texts[id] = profile_add_string(profile, text);
		stacks->waker_bytes += strlen(text ?: "");
	}
	if (stacks->waker_texts[id])
		array_append(list, (struct profile_label){ profile_add_string(profile, WAKER_LABEL),
							   .text = stacks->waker_texts[id] });
}

static uint32_t label_set_add(struct profile *profile, const struct window *window,
			      const struct source *source, const struct tally_part *part,
			      struct worker_stacks *stacks, const struct tally_labels *labels)
{
	const struct sample_task *task = &labels->task;
	const struct known_cgroup *cgroup = tally_cgroup(&window->tally, task->cgroup_id);
	scoped_free struct label_list list = { 0 };
	struct span packed = { 0 };
	struct sample_label label;

	if (task->tid >= 0) {
		label_add(profile, &list, (struct sample_label){ "pid", .number = task->pid });
		label_add(profile, &list, (struct sample_label){ "tid", .number = task->tid });
	}
	text_label_add(profile, &list, "comm", task->comm);
	text_label_add(profile, &list, "thread", task->thread);
	text_label_add(profile, &list, "cgroup", cgroup ? cgroup->path : NULL);
	if (source->max_stack)
		text_label_add(profile, &list, "unwind", unwind_status_name(labels->status));
	if (cgroup)
		owner_labels_add(profile, &list, cgroup);

	if (labels->packed) {
		packed.data = intern_key(&part->packed_labels, labels->packed - 1);
		packed.size = intern_size(&part->packed_labels, labels->packed - 1);
	}
	while (label_unpack(&packed, &label)) {
		if (!strcmp(label.key, WAKER_LABEL))
			waker_label_add(profile, &list, stacks, label.number);
		else if (!source->ops->revise_label ||
			 source->ops->revise_label(source, task, &label))
			label_add(profile, &list, label);
	}
	return profile_add_label_set(profile, list.items, list.count);
}

/*
 * @records has the profile's id for each row. A sample that was in the ring as the window opened or
 * closed may be slightly outside it, and is moved to its edge.
 */
static void times_add(struct profile *profile, const struct window *window,
		      const struct tally_part *part, const uint32_t *records)
{
	scoped_free uint32_t *weights = new_array(uint32_t, intern_count(&part->time_weights));
	uint64_t window_end = window->start + window->duration;

	array_for_each(time, &part->times) {
		const struct time_weight *weight = intern_key(&part->time_weights, time->weight);
		uint64_t start = MAX(MIN((uint64_t)time->time, window_end - 1), window->start);
		uint64_t end = weight->length
				       ? MAX(MIN(time->time + weight->length, window_end), start)
				       : start;
		uint32_t *id = &weights[time->weight];

		if (!*id || weight->length)
			*id = 1 + time_weight_add(&profile->times.weights, end - start,
						  (const int64_t *)weight->shares,
						  profile->sample_types.count);
		array_append(&profile->times.list,
			     (struct sample_time){ (int64_t)(window->date + start - window->start),
						   records[time->sample], *id - 1 });
	}
}

/* @locations has the location of each frame in the stack table of that worker. */
static void samples_add(struct profile *profile, const struct window *window,
			const struct source *source, size_t worker, const uint32_t *locations)
{
	const struct tally_part *part = window->tally.parts[worker];
	scoped_free bool *is_interpreter =
		profile_has_waits(profile) ? profile_find_interpreter(profile) : NULL;
	struct worker_stacks stacks = { window->stacks[worker], locations,
					.is_interpreter = is_interpreter };
	scoped_free uint32_t *label_sets = new_array(uint32_t, intern_count(&part->labels));
	scoped_free uint32_t *records = new_array(uint32_t, intern_count(&part->rows));

	for (size_t i = 0; i < intern_count(&part->labels); i++)
		label_sets[i] = label_set_add(profile, window, source, part, &stacks,
					      intern_key(&part->labels, i));

	for (size_t i = 0; i < intern_count(&part->rows); i++) {
		const struct tally_row *row = intern_key(&part->rows, i);

		stack_locate(&stacks, row->stack);
		records[i] = profile_add_sample(profile, label_sets[row->labels],
						stacks.stack.items, stacks.stack.count,
						part->values.items + i * source->type_count);
	}
	times_add(profile, window, part, records);
	free(stacks.stack.items);
	free(stacks.waker_texts);
}

static uint32_t marker_location(struct profile *profile, const struct frame *marker)
{
	scoped_free char *name = marker_name(marker);

	return profile_add_marker(profile, profile_add_string(profile, name));
}

/* Workers meet many of the same frames, which are merged first so that each is named once. */
static void stacks_add(struct profile *profile, const struct window *window,
		       const struct source *source, const struct symbolize_options *naming)
{
	scoped(frame_table_release) struct intern code = { 0 };
	/* For the frames of each worker in turn: at first the id in `code`, then the location. */
	scoped_free ARRAY(uint32_t) ids = { 0 };

	for (size_t worker = 0; worker < MAX_THREADS; worker++) {
		const struct stack_table *table = window->stacks[worker];

		for (size_t i = 0; table && i < intern_count(&table->frames); i++) {
			const struct frame *frame = &frame_table_array(&table->frames)[i];

			array_append(&ids,
				     frame_is_marker(frame) ? 0 : frame_table_add(&code, frame));
		}
	}

	scoped_free uint32_t *locations = new_array(uint32_t, intern_count(&code));
	uint32_t *next = ids.items;

	frame_locations_add(profile, frame_table_array(&code), intern_count(&code), naming,
			    locations);
	for (size_t worker = 0; worker < MAX_THREADS; worker++) {
		const struct stack_table *table = window->stacks[worker];

		if (!table)
			continue;
		for (size_t i = 0; i < intern_count(&table->frames); i++) {
			const struct frame *frame = &frame_table_array(&table->frames)[i];

			next[i] = frame_is_marker(frame) ? marker_location(profile, frame)
							 : locations[next[i]];
		}
		samples_add(profile, window, source, worker, next);
		next += intern_count(&table->frames);
	}
}

static void sample_types_add(struct profile *profile, const struct source *source)
{
	for (size_t i = 0; i < source->type_count; i++)
		array_append(
			&profile->sample_types,
			(struct value_type){ profile_add_string(profile, source->types[i].name),
					     profile_add_string(profile, source->types[i].unit) });
	profile->period_type = profile->sample_types.items[source->period_type];
	profile->period = (int64_t)source->period;
	/* Unless a profile says otherwise, viewers show its last type. */
	if (source->default_type != source->type_count - 1)
		profile->default_sample_type =
			profile->sample_types.items[source->default_type].type;
}

static struct account account_of(const struct window *window)
{
	const struct capture_counts *counts = &window->counts;

	return (struct account){
		.has_samples = true,
		.taken = counts->samples + counts->skipped,
		.written = window_totals(window).samples,
		.lost = { [ACCOUNT_RING_FULL] = counts->ring_full,
			  [ACCOUNT_SKIPPED] = counts->skipped },
		.throttles = counts->throttles,
		.mapping_records_lost = counts->mapping_records_lost,
		.tasks_missed = counts->tasks_missed,
	};
}

struct profile *window_profile(const struct window *window, struct source *source,
			       struct symbolize_options naming)
{
	struct profile *profile = profile_new();

	sample_types_add(profile, source);
	profile->time = (int64_t)window->date;
	profile->duration = (int64_t)window->duration;
	if (source->ops->count)
		profile->account = account_of(window);
	if (window_keeps_times(window, source))
		profile->times.state =
			window->tally.has_too_many_times ? TIMES_TOO_MANY : TIMES_KNOWN;
	if (window->tally.has_too_many_times)
		profile_add_uncertainty(profile, "The samples were too many to keep their times",
					"for a timeline, record for less time or at a lower rate");
	naming.kernel = source->kernel_names;
	stacks_add(profile, window, source, &naming);
	if (window->counts.longest_period > source->period)
		profile_note_wait_period(profile, window->counts.longest_period);
	times_sort(&profile->times.list);
	if (profile_has_waits(profile))
		profile_label_idle_threads(&profile);
	return profile;
}
