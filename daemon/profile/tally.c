#include "daemon/profile/tally.h"

#include "daemon/capture/cgroup.h"
#include "daemon/process/sites.h"

#define RECENT_BITS 12

/* Interning takes a hash and three cache lines for each frame; this takes one of each. */
struct recent_site {
	struct frame site;
	uint32_t id_plus_one;
};

void tally_deinit(struct tally *tally)
{
	sites_release(&tally->sites);
	array_for_each(path, &tally->cgroup_paths)
		free(*path);
	intern_deinit(&tally->labels);
	intern_deinit(&tally->more_labels);
	intern_deinit(&tally->cgroups);
	intern_deinit(&tally->stacks);
	free(tally->cgroup_paths.items);
	free(tally->sums.items);
	free(tally->recent);
	free(tally->scratch.items);
	*tally = (struct tally){ 0 };
}

static uint32_t labels_add(struct tally *tally, const struct sample_record *record,
			   enum unwind_status status, const struct span *more, int cgroup_root)
{
	struct tally_labels labels = {
		.pid = record->pid,
		.tid = record->tid,
		.cgroup =
			intern_add(&tally->cgroups, &record->cgroup_id, sizeof(record->cgroup_id)),
		.more = more->size ? 1 + intern_add(&tally->more_labels, more->data, more->size)
				   : 0,
		.status = status,
	};

	if (labels.cgroup == tally->cgroup_paths.count)
		array_append(&tally->cgroup_paths, cgroup_path(cgroup_root, record->cgroup_id));
	memcpy(labels.comm, record->comm, strnlen(record->comm, COMM_SIZE - 1));
	memcpy(labels.thread, record->thread, strnlen(record->thread, COMM_SIZE - 1));
	return intern_add(&tally->labels, &labels, sizeof(labels));
}

static inline uint32_t site_add(struct tally *tally, const struct frame *site)
{
	uint64_t hash =
		(site->address ^ (uintptr_t)site->owner << 16) * UINT64_C(0x9e3779b97f4a7c15);
	struct recent_site *recent = &tally->recent[hash >> (64 - RECENT_BITS)];

	if (recent->site.address != site->address || recent->site.owner != site->owner ||
	    !recent->id_plus_one)
		*recent = (struct recent_site){ *site, sites_add(&tally->sites, site) + 1 };
	return recent->id_plus_one - 1;
}

void tally_add(struct tally *tally, const struct sample_record *record, enum unwind_status status,
	       const struct frame *frames, size_t depth, const struct span *more_labels,
	       int cgroup_root)
{
	tally->recent = tally->recent ?: new_array(struct recent_site, 1 << RECENT_BITS);
	tally->scratch.count = 0;

	uint32_t *key = array_extend(&tally->scratch, 1 + depth);

	key[0] = labels_add(tally, record, status, more_labels, cgroup_root);
	for (size_t i = 0; i < depth; i++)
		key[1 + i] = site_add(tally, &frames[i]);

	uint32_t id = intern_add(&tally->stacks, key, (1 + depth) * sizeof(*key));

	if (id == tally->sums.count)
		array_append(&tally->sums, (struct tally_sum){ 0 });
	tally->sums.items[id].samples++;
	tally->sums.items[id].weight += (int64_t)record->period;
	tally->kernel_stacks_have_link_register = record->kernel_stack_has_link_register;
	tally->samples++;
	tally->by_status[status]++;
}
