#include "daemon/sources/spe/tally.h"

#include "daemon/profile/caution.h"
#include "daemon/record/frame_table.h"
#include "daemon/sources/spe/operation.h"

#define SAMPLE_TYPE_COUNT SUM_IDLE_LANES

struct key {
	uint32_t site, task;
	uint32_t operation; /* from spe_operation_key() */
	uint32_t doubts;
};

static const char *const sample_types[SAMPLE_TYPE_COUNT] = {
	[SUM_OPERATIONS] = "operations",
	[SUM_TOTAL_LATENCY] = "total_latency",
	[SUM_ISSUE_LATENCY] = "issue_latency",
	[SUM_L1_MISSES] = "l1_misses",
	[SUM_LLC_MISSES] = "llc_misses",
	[SUM_TLB_MISSES] = "tlb_misses",
	[SUM_MISPREDICTED] = "mispredicted_branches",
	[SUM_MISALIGNED] = "misaligned_accesses",
	[SUM_SVE_OPERATIONS] = "sve_operations",
	[SUM_PARTIAL_PREDICATES] = "partial_predicates",
	[SUM_EMPTY_PREDICATES] = "empty_predicates",
};

void spe_tally_deinit(struct spe_tally *tally)
{
	frame_table_release(&tally->sites);
	intern_deinit(&tally->tasks);
	intern_deinit(&tally->keys);
	intern_deinit(&tally->changed_pids);
	free(tally->totals.items);
	free(tally->sums.items);
}

static struct spe_operation key_operation(const struct key *key)
{
	return spe_operation_decode(key->operation >> 8, key->operation & 0xff);
}

uint32_t spe_tally_find(struct spe_tally *tally, struct frame site, uint32_t task,
			uint32_t operation)
{
	const struct key key = { frame_table_add(&tally->sites, &site), task,
				 operation & ~SPE_DOUBTS, operation & SPE_DOUBTS };
	const struct image *image = site.owner;
	uint32_t id = intern_add(&tally->keys, &key, sizeof(key));

	if (id == tally->sums.count) {
		array_append(&tally->totals, (struct spe_totals){ 0 });
		array_append(&tally->sums, (struct spe_sums){ 0 });
	}
	tally->has_kernel_sites |= image && image->kind == IMAGE_KERNEL;
	return id;
}

void spe_sums_add_events(struct spe_sums *sums, uint64_t events)
{
	bool partial = events >> SPE_EVENT_PARTIAL_PREDICATE & 1;
	bool empty = events >> SPE_EVENT_EMPTY_PREDICATE & 1;

	sums->of[SUM_L1_MISSES] += events >> SPE_EVENT_L1D_REFILL & 1;
	sums->of[SUM_LLC_MISSES] += events >> SPE_EVENT_LLC_MISS & 1;
	sums->of[SUM_TLB_MISSES] += events >> SPE_EVENT_TLB_WALK & 1;
	sums->of[SUM_MISPREDICTED] += events >> SPE_EVENT_MISPREDICTED & 1;
	sums->of[SUM_MISALIGNED] += events >> SPE_EVENT_MISALIGNED & 1;
	sums->of[SUM_PARTIAL_PREDICATES] += partial;
	sums->of[SUM_EMPTY_PREDICATES] += empty;
	sums->of[SUM_IDLE_LANES] += partial | empty;
}

/* With its totals, and what follows from the key. */
static struct spe_sums sums_complete(const struct spe_tally *tally, uint32_t id)
{
	struct spe_sums sums = tally->sums.items[id];
	const struct spe_totals *totals = &tally->totals.items[id];

	sums.of[SUM_OPERATIONS] = totals->operations;
	sums.of[SUM_TOTAL_LATENCY] = totals->total_latency;
	sums.of[SUM_ISSUE_LATENCY] = totals->issue_latency;
	if (key_operation(intern_key(&tally->keys, id)).vector_length)
		sums.of[SUM_SVE_OPERATIONS] = sums.of[SUM_OPERATIONS];
	else
		sums.of[SUM_IDLE_LANES] = 0;
	return sums;
}

uint64_t spe_tally_count_unplaced(const struct spe_tally *tally)
{
	uint64_t count = 0;

	for (size_t i = 0; i < tally->sums.count; i++) {
		const struct key *key = intern_key(&tally->keys, i);
		const struct frame *site = intern_key(&tally->sites, key->site);

		count += site->owner ? 0 : tally->totals.items[i].operations;
	}
	return count;
}

/* The value of the label `uncertain`, or NULL. */
static const char *key_uncertainty(const struct spe_tally *tally, const struct key *key)
{
	const struct spe_task *task = intern_key(&tally->tasks, key->task);
	uint32_t id;

	if ((key->doubts & SPE_TASK_GUESSED) ||
	    ((key->doubts & SPE_UNTIMED) &&
	     intern_find(&tally->changed_pids, &task->pid, sizeof(task->pid), &id)))
		return UNCERTAIN_TIME;
	return key->doubts & SPE_UNVERIFIED ? UNCERTAIN_BINARY : NULL;
}

uint64_t spe_tally_count_uncertain(const struct spe_tally *tally, const char *value)
{
	uint64_t count = 0;

	for (size_t i = 0; i < tally->sums.count; i++) {
		if (!strcmp(key_uncertainty(tally, intern_key(&tally->keys, i)) ?: "", value))
			count += tally->totals.items[i].operations;
	}
	return count;
}

static const char *operation_name(const struct key *key)
{
	struct spe_operation operation = key_operation(key);

	switch (key->operation >> 8) {
	case SPE_CLASS_OTHER:
		return operation.vector_length ? "sve-other" : "other";
	case SPE_CLASS_MEMORY:
		if (operation.vector_length)
			return operation.store ? "sve-store" : "sve-load";
		return operation.store ? "store" : "load";
	case SPE_CLASS_BRANCH:
		return "branch";
	default:
		return "unknown";
	}
}

static uint32_t label_set_add(struct profile *profile, const struct spe_tally *tally,
			      const struct key *key)
{
#define STRING(text) profile_add_string(profile, text)
#define LABEL(name, ...) (labels[count++] = (struct profile_label){ STRING(name), __VA_ARGS__ })
	struct spe_operation operation = key_operation(key);
	const struct spe_task *task = intern_key(&tally->tasks, key->task);
	const char *uncertainty = key_uncertainty(tally, key);
	struct profile_label labels[8];
	size_t count = 0;

	LABEL("operation", .text = STRING(operation_name(key)));
	if (operation.vector_length)
		LABEL("vector_length", .number = operation.vector_length, .unit = STRING("bits"));
	if (operation.gather_scatter)
		LABEL("gather_scatter", .text = STRING(operation.store ? "scatter" : "gather"));
	if (task->tid >= 0) {
		LABEL("pid", .number = task->pid);
		LABEL("tid", .number = task->tid);
	}
	if (*task->comm)
		LABEL("comm", .text = STRING(task->comm));
	if (*task->thread)
		LABEL("thread", .text = STRING(task->thread));
	if (uncertainty)
		LABEL(UNCERTAIN_LABEL, .text = STRING(uncertainty));
#undef LABEL
#undef STRING
	return profile_add_label_set(profile, labels, count);
}

static void samples_add(struct profile *profile, const struct spe_tally *tally,
			const uint32_t *locations)
{
	/* Far fewer than there are keys, and slow to make. */
	scoped(intern_deinit) struct intern kinds = { 0 };
	scoped_free ARRAY(uint32_t) label_sets = { 0 };

	for (size_t i = 0; i < tally->sums.count; i++) {
		const struct key *key = intern_key(&tally->keys, i);
		const struct spe_sums sums = sums_complete(tally, i);
		const uint32_t kind[] = { key->task, key->operation | key->doubts };
		uint32_t id = intern_add(&kinds, kind, sizeof(kind));

		if (id >= label_sets.count)
			array_append(&label_sets, label_set_add(profile, tally, key));
		profile_add_sample(profile, label_sets.items[id], &locations[key->site], 1,
				   sums.of);
	}
}

static void functions_sum(const struct profile *profile, const struct spe_tally *tally,
			  const uint32_t *locations, struct spe_function_list *functions)
{
	scoped(intern_deinit) struct intern names = { 0 };

	for (size_t i = 0; i < tally->sums.count; i++) {
		const struct key *key = intern_key(&tally->keys, i);
		const struct spe_sums sums = sums_complete(tally, i);
		const struct profile_location *place =
			profile_location(profile, locations[key->site]);
		string_id name = profile_function(profile, place->lines[0].function)->name;
		uint32_t id = intern_add(&names, &name, sizeof(name));

		if (id >= functions->count)
			array_append(functions, (struct spe_function_sums){ .name = name });
		for (size_t sum = 0; sum < SUM_COUNT; sum++)
			functions->items[id].sums.of[sum] += sums.of[sum];
	}
}

struct profile *spe_tally_profile(const struct spe_tally *tally,
				  const struct symbolize_options *naming,
				  struct spe_function_list *functions)
{
	struct profile *profile = profile_new();
	size_t site_count = intern_count(&tally->sites);
	scoped_free uint32_t *locations = new_array(uint32_t, site_count);

	for (size_t sum = 0; sum < SAMPLE_TYPE_COUNT; sum++) {
		bool is_latency = sum == SUM_TOTAL_LATENCY || sum == SUM_ISSUE_LATENCY;
		struct value_type type = { profile_add_string(profile, sample_types[sum]),
					   profile_add_string(profile,
							      is_latency ? "cycles" : "count") };

		array_append(&profile->sample_types, type);
	}
	profile->period_type = profile->sample_types.items[SUM_OPERATIONS];
	profile->default_sample_type = profile->period_type.type;

	symbolize(profile, frame_table_array(&tally->sites), site_count, naming, locations);
	samples_add(profile, tally, locations);
	functions_sum(profile, tally, locations, functions);
	return profile;
}
