#include "daemon/record/tally.h"

#include "daemon/os/cgroup.h"
#include "daemon/record/frame_table.h"

#define RECENT_BITS 12

/* Interning takes a hash and three cache lines for each frame; this takes one of each. */
struct recent_site {
	struct frame site;
	uint32_t id_plus_one;
};

static void part_free(struct tally_part *part)
{
	frame_table_release(&part->sites);
	array_for_each(path, &part->cgroup_paths)
		free(*path);
	intern_deinit(&part->labels);
	intern_deinit(&part->more_labels);
	intern_deinit(&part->cgroups);
	intern_deinit(&part->stacks);
	free(part->cgroup_paths.items);
	free(part->sums.items);
	free(part->recent);
	free(part->scratch.items);
	free(part);
}

void tally_deinit(struct tally *tally)
{
	for (size_t i = 0; i < MAX_THREADS; i++) {
		if (tally->parts[i])
			part_free(tally->parts[i]);
	}
	*tally = (struct tally){ 0 };
}

struct tally_totals tally_totals(const struct tally *tally)
{
	struct tally_totals totals = { 0 };

	for (size_t i = 0; i < MAX_THREADS; i++) {
		const struct tally_part *part = tally->parts[i];

		if (!part)
			continue;
		for (size_t status = 0; status < UNWIND_STATUS_COUNT; status++) {
			totals.by_status[status] += part->by_status[status];
			totals.samples += part->by_status[status];
		}
		totals.bytes += intern_bytes(&part->stacks, 48) + intern_bytes(&part->sites, 32) +
				intern_bytes(&part->labels, 32) +
				intern_bytes(&part->more_labels, 32);
	}
	return totals;
}

void tally_limit(struct tally *tally, size_t max_bytes)
{
	size_t bytes = tally_totals(tally).bytes;

	if (bytes > max_bytes)
		tally->keeps =
			bytes - max_bytes > max_bytes / 4 ? TALLY_KEEPS_COUNTS : TALLY_KEEPS_LEAVES;
}

static uint32_t labels_add(struct tally_part *part, const struct unwound_sample *sample,
			   int cgroup_root)
{
	const struct sample_record *record = sample->record;
	const struct span *more = &sample->more_labels;
	struct tally_labels labels = {
		.pid = record->pid,
		.tid = record->tid,
		.cgroup = intern_add(&part->cgroups, &record->cgroup_id, sizeof(record->cgroup_id)),
		.more = more->size ? 1 + intern_add(&part->more_labels, more->data, more->size) : 0,
		.status = sample->status,
	};

	if (labels.cgroup == part->cgroup_paths.count)
		array_append(&part->cgroup_paths, cgroup_path(cgroup_root, record->cgroup_id));
	memcpy(labels.comm, record->comm, strnlen(record->comm, COMM_SIZE - 1));
	memcpy(labels.thread, record->thread, strnlen(record->thread, COMM_SIZE - 1));
	return intern_add(&part->labels, &labels, sizeof(labels));
}

static inline uint32_t site_add(struct tally_part *part, const struct frame *site)
{
	uint64_t hash =
		(site->address ^ (uintptr_t)site->owner << 16) * UINT64_C(0x9e3779b97f4a7c15);
	struct recent_site *recent = &part->recent[hash >> (64 - RECENT_BITS)];

	if (recent->site.address != site->address || recent->site.owner != site->owner ||
	    !recent->id_plus_one)
		*recent = (struct recent_site){ *site, frame_table_add(&part->sites, site) + 1 };
	return recent->id_plus_one - 1;
}

static void part_add(struct tally_part *part, const struct unwound_sample *sample, int cgroup_root)
{
	part->scratch.count = 0;

	uint32_t *key = array_extend(&part->scratch, 1 + sample->depth);

	key[0] = labels_add(part, sample, cgroup_root);
	for (size_t i = 0; i < sample->depth; i++)
		key[1 + i] = site_add(part, &sample->frames[i]);

	uint32_t id = intern_add(&part->stacks, key, (1 + sample->depth) * sizeof(*key));

	if (id == part->sums.count)
		array_append(&part->sums, (struct tally_sum){ 0 });
	part->sums.items[id].samples++;
	part->sums.items[id].weight += (int64_t)sample->record->period;
	part->kernel_stacks_have_link_register |= sample->record->kernel_stack_has_link_register;
	part->by_status[sample->status]++;
}

static void part_add_less(struct tally_part *part, const struct unwound_sample *sample,
			  bool keeps_leaf, int cgroup_root)
{
	struct sample_record nameless = { .period = sample->record->period,
					  .cgroup_id = ROOT_CGROUP_ID };
	struct unwound_sample less = { keeps_leaf ? sample->record : &nameless, UNWIND_MEMORY_LIMIT,
				       sample->frames, .depth = keeps_leaf && sample->depth };

	part_add(part, &less, cgroup_root);
}

void tally_add(const struct tally_list *tallies, unsigned int thread,
	       const struct unwound_sample *sample)
{
	array_for_each(tally, &tallies->open) {
		struct tally_part **part = &(*tally)->parts[thread];

		if (!*part) {
			*part = new_object(struct tally_part);
			(*part)->recent = new_array(struct recent_site, 1 << RECENT_BITS);
		}
		if ((*tally)->keeps == TALLY_KEEPS_ALL)
			part_add(*part, sample, tallies->cgroup_root);
		else
			part_add_less(*part, sample, (*tally)->keeps == TALLY_KEEPS_LEAVES,
				      tallies->cgroup_root);
	}
}
