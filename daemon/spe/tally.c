#include "daemon/spe/tally.h"

#include "daemon/process/sites.h"
#include "daemon/spe/operation.h"

#define SAMPLE_TYPE_COUNT SUM_IDLE_LANES
#define NO_OPERATION (4 << 8)

struct key {
	struct frame site;
	uint32_t task;
	uint32_t operation; /* its class and its payload */
};

struct spe_key_sums {
	struct spe_sums sums;
	uint32_t site;
	bool is_sve;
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
	sites_release(&tally->sites);
	intern_deinit(&tally->tasks);
	intern_deinit(&tally->keys);
	free(tally->sums.items);
}

static struct spe_operation key_operation(const struct key *key)
{
	return spe_operation_decode(key->operation >> 8, key->operation & 0xff);
}

static struct spe_key_sums *sums_find(struct spe_tally *tally, const struct key *key)
{
	uint32_t id = intern_add(&tally->keys, key, sizeof(*key));
	const struct image *image = key->site.owner;

	if (id == tally->sums.count) {
		array_append(&tally->sums, (struct spe_key_sums){
						   .site = sites_add(&tally->sites, &key->site),
						   .is_sve = key_operation(key).vector_length,
					   });
		tally->has_kernel_sites |= image && image->kind == IMAGE_KERNEL;
	}
	return &tally->sums.items[id];
}

static int64_t latency(const struct spe_record *record, unsigned int index)
{
	return spe_record_has_counter(record, index) ? record->counters[index] : 0;
}

void spe_tally_add(struct spe_tally *tally, struct frame site, uint32_t task,
		   const struct spe_record *record)
{
	struct key key = { site, task, NO_OPERATION };

	if (spe_record_has(record, SPE_OPERATION))
		key.operation = record->operation_class << 8 | record->operation;

	struct spe_key_sums *found = sums_find(tally, &key);
	uint64_t events = spe_record_has(record, SPE_EVENTS) ? record->events : 0;
	bool partial = events >> SPE_EVENT_PARTIAL_PREDICATE & 1;
	bool empty = events >> SPE_EVENT_EMPTY_PREDICATE & 1;
	int64_t *sums = found->sums.of;

	sums[SUM_OPERATIONS]++;
	sums[SUM_TOTAL_LATENCY] += latency(record, SPE_TOTAL_LATENCY);
	sums[SUM_ISSUE_LATENCY] += latency(record, SPE_ISSUE_LATENCY);
	sums[SUM_L1_MISSES] += events >> SPE_EVENT_L1D_REFILL & 1;
	sums[SUM_LLC_MISSES] += events >> SPE_EVENT_LLC_MISS & 1;
	sums[SUM_TLB_MISSES] += events >> SPE_EVENT_TLB_WALK & 1;
	sums[SUM_MISPREDICTED] += events >> SPE_EVENT_MISPREDICTED & 1;
	sums[SUM_MISALIGNED] += events >> SPE_EVENT_MISALIGNED & 1;
	sums[SUM_SVE_OPERATIONS] += found->is_sve;
	sums[SUM_PARTIAL_PREDICATES] += partial;
	sums[SUM_EMPTY_PREDICATES] += empty;
	sums[SUM_IDLE_LANES] += found->is_sve & (partial | empty);
	tally->operations++;
	tally->unplaced += !site.owner;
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

static uint32_t label_set_add(struct profile *profile, const struct spe_task *task,
			      const struct key *key)
{
#define STRING(text) profile_add_string(profile, text)
#define LABEL(name, ...) (labels[count++] = (struct profile_label){ STRING(name), __VA_ARGS__ })
	struct spe_operation operation = key_operation(key);
	struct profile_label labels[7];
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
		const struct spe_key_sums *sums = &tally->sums.items[i];
		const uint32_t kind[] = { key->task, key->operation };
		uint32_t id = intern_add(&kinds, kind, sizeof(kind));

		if (id >= label_sets.count)
			array_append(
				&label_sets,
				label_set_add(profile, intern_key(&tally->tasks, key->task), key));
		profile_add_sample(profile, label_sets.items[id], &locations[sums->site], 1,
				   sums->sums.of);
	}
}

static void functions_sum(const struct profile *profile, const struct spe_tally *tally,
			  const uint32_t *locations, struct spe_function_list *functions)
{
	scoped(intern_deinit) struct intern names = { 0 };

	array_for_each(sums, &tally->sums) {
		const struct profile_location *place =
			profile_location(profile, locations[sums->site]);
		string_id name = profile_function(profile, place->lines[0].function)->name;
		uint32_t id = intern_add(&names, &name, sizeof(name));

		if (id >= functions->count)
			array_append(functions, (struct spe_function_sums){ .name = name });
		for (size_t sum = 0; sum < SUM_COUNT; sum++)
			functions->items[id].sums.of[sum] += sums->sums.of[sum];
	}
}

struct profile *spe_tally_profile(const struct spe_tally *tally,
				  const struct symbolize_options *naming,
				  struct spe_function_list *functions)
{
	struct profile *profile = profile_new();
	size_t site_count = intern_count(&tally->sites);
	scoped_free struct frame *sites = new_array(struct frame, site_count);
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

	for (size_t i = 0; i < site_count; i++)
		sites[i] = *(const struct frame *)intern_key(&tally->sites, i);
	symbolize(profile, sites, site_count, naming, locations);
	samples_add(profile, tally, locations);
	functions_sum(profile, tally, locations, functions);
	return profile;
}
