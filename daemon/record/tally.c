#include "daemon/record/tally.h"

#include "daemon/os/cgroup.h"
#include "daemon/sources/source.h"

static uint32_t labels_add(const struct tally *tally, struct tally_part *part,
			   const struct sample *sample, enum unwind_status status)
{
	struct tally_labels labels = { sample->task, .status = status };

	if (tally->drops_tasks)
		labels.task = (struct sample_task){ .cgroup_id = ROOT_CGROUP_ID };
	if (sample->labels.size && status != UNWIND_MEMORY_LIMIT)
		labels.packed = 1 + intern_add(&part->packed_labels, sample->labels.data,
					       sample->labels.size);
	/* Samples come in runs from one thread, and a comparison is cheaper than a lookup. */
	if (!intern_count(&part->labels) ||
	    memcmp(intern_key(&part->labels, part->last_labels), &labels, sizeof(labels)) != 0)
		part->last_labels = intern_add(&part->labels, &labels, sizeof(labels));
	return part->last_labels;
}

/*
 * A stack nearly always comes with the same labels as last time. Remembering its row then saves a
 * second lookup in a large hash table, whose cache misses are a tenth of a sample's cost.
 */
static uint32_t row_find(struct tally_part *part, struct tally_row row)
{
	while (part->recent.count <= row.stack)
		array_append(&part->recent, (struct recent_row){ 0 });

	struct recent_row *recent = &part->recent.items[row.stack];

	if (!recent->row_plus_one || recent->labels != row.labels)
		*recent = (struct recent_row){ row.labels,
					       intern_add(&part->rows, &row, sizeof(row)) + 1 };
	return recent->row_plus_one - 1;
}

static void time_add(struct tally_part *part, const struct sample *sample, uint32_t row)
{
	size_t width = sample->source->type_count;
	uint32_t weight = part->times.count ? part->times.items[part->times.count - 1].weight : 0;
	const struct time_weight *last =
		part->times.count ? intern_key(&part->time_weights, weight) : NULL;

	/* The samples of a timer all weigh the same, and a comparison is cheaper than a lookup. */
	if (!last || last->length != sample->span.length ||
	    memcmp(last->shares, sample->values, width * sizeof(int64_t)) != 0)
		weight = time_weight_add(&part->time_weights, sample->span.length, sample->values,
					 width);
	array_append(
		&part->times,
		(struct sample_time){ (int64_t)(sample->span.start ?: sample->time), row, weight });
}

static void tally_add(struct sink *sink, const struct sample *sample, const struct stack_ref *stack)
{
	struct tally *tally = (struct tally *)sink;
	size_t type_count = sample->source->type_count;

	if (!tally->parts[stack->worker])
		tally->parts[stack->worker] = new_object(struct tally_part);

	struct tally_part *part = tally->parts[stack->worker];
	const struct tally_row row = { stack->id, labels_add(tally, part, sample, stack->status) };
	uint32_t row_id = row_find(part, row);
	size_t first = row_id * type_count;

	if (first == part->values.count) {
		memset(array_extend(&part->values, type_count), 0, type_count * sizeof(int64_t));
		part->frame_count += 1 + stack_table_get(stack->table, stack->id).caller_count;
	}
	for (size_t i = 0; i < type_count; i++)
		part->values.items[first + i] += sample->values[i];
	part->by_status[stack->status] += sample->values[0];
	if (stack->has_unknown)
		part->with_unknown += sample->values[0];
	if (stack->keeps_time && !tally->has_too_many_times)
		time_add(part, sample, row_id);
}

static void times_free(struct tally_part *part)
{
	free(part->times.items);
	part->times = (struct sample_times){ 0 };
	intern_deinit(&part->time_weights);
}

size_t tally_time_bytes(const struct tally *tally)
{
	size_t bytes = 0;

	for (size_t i = 0; i < MAX_THREADS; i++) {
		const struct tally_part *part = tally->parts[i];

		if (part)
			bytes += part->times.count * sizeof(struct sample_time) +
				 intern_bytes(&part->time_weights, 32);
	}
	return bytes;
}

static void times_limit(struct tally *tally)
{
	if (tally_time_bytes(tally) <= MAX_TIMES * sizeof(struct sample_time))
		return;
	tally->has_too_many_times = true;
	for (size_t i = 0; i < MAX_THREADS; i++) {
		if (tally->parts[i])
			times_free(tally->parts[i]);
	}
}

/* Looks up the paths of new cgroups now, as they may be gone by the time the profile is written. */
static void tally_end_drain(struct sink *sink, bool is_last)
{
	struct tally *tally = (struct tally *)sink;

	(void)is_last;
	times_limit(tally);
	for (size_t i = 0; i < MAX_THREADS; i++) {
		struct tally_part *part = tally->parts[i];

		while (part && part->labels_checked < intern_count(&part->labels)) {
			const struct tally_labels *labels =
				intern_key(&part->labels, part->labels_checked++);
			uint64_t id = labels->task.cgroup_id;

			if (id && tally->known_cgroups &&
			    intern_add(&tally->cgroup_ids, &id, sizeof(id)) == tally->cgroups.count)
				array_append(&tally->cgroups,
					     known_cgroup_hold(tally->known_cgroups, id));
		}
	}
}

void tally_init(struct tally *tally)
{
	*tally = (struct tally){ .sink = { tally_add, tally_end_drain } };
}

static void part_free(struct tally_part *part)
{
	if (!part)
		return;
	intern_deinit(&part->labels);
	intern_deinit(&part->packed_labels);
	intern_deinit(&part->rows);
	free(part->values.items);
	free(part->recent.items);
	times_free(part);
	free(part);
}

void tally_deinit(struct tally *tally)
{
	for (size_t i = 0; i < MAX_THREADS; i++)
		part_free(tally->parts[i]);
	array_for_each(cgroup, &tally->cgroups)
		known_cgroup_release(*cgroup);
	free(tally->cgroups.items);
	intern_deinit(&tally->cgroup_ids);
}

size_t tally_part_bytes(const struct tally_part *part)
{
	return intern_bytes(&part->labels, 32) + intern_bytes(&part->packed_labels, 32) +
	       intern_bytes(&part->rows, 32) + part->values.count * sizeof(int64_t) +
	       part->recent.count * sizeof(struct recent_row) +
	       part->frame_count * sizeof(uint32_t);
}

const struct known_cgroup *tally_cgroup(const struct tally *tally, uint64_t id)
{
	uint32_t index;

	if (!intern_find(&tally->cgroup_ids, &id, sizeof(id), &index))
		return NULL;
	return tally->cgroups.items[index];
}
