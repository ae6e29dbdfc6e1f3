#include "daemon/sources/spe/source.h"

#include <string.h>
#include <sys/param.h>

#include "daemon/process/view.h"
#include "daemon/sources/spe/operation.h"

/* The label `uncertain`, which profile/notices.h describes. */
#define UNCERTAIN "uncertain"
#define BECAUSE_OF_TIME "time"
#define BECAUSE_OF_BINARY "binary"
/* The key that the label has for an untimed record, until spe_label_revise() decides. */
#define PERHAPS_UNCERTAIN "uncertain?"

static const struct sample_type sample_types[SPE_VALUE_COUNT] = {
	[SPE_VALUE_OPERATIONS] = { "operations", "count" },
	[SPE_VALUE_TOTAL_LATENCY] = { "total_latency", "cycles" },
	[SPE_VALUE_ISSUE_LATENCY] = { "issue_latency", "cycles" },
	[SPE_VALUE_L1_MISSES] = { "l1_misses", "count" },
	[SPE_VALUE_LLC_MISSES] = { "llc_misses", "count" },
	[SPE_VALUE_TLB_MISSES] = { "tlb_misses", "count" },
	[SPE_VALUE_MISPREDICTED] = { "mispredicted_branches", "count" },
	[SPE_VALUE_MISALIGNED] = { "misaligned_accesses", "count" },
	[SPE_VALUE_SVE_OPERATIONS] = { "sve_operations", "count" },
	[SPE_VALUE_PARTIAL_PREDICATES] = { "partial_predicates", "count" },
	[SPE_VALUE_EMPTY_PREDICATES] = { "empty_predicates", "count" },
	[SPE_VALUE_IDLE_LANES] = { "idle_lanes", "count" },
};

/* Each of these values counts the records that have any of the events in its mask. */
static const struct {
	enum spe_value value;
	uint32_t mask;
} counted_events[RECORD_CACHE_EVENTS] = {
	{ SPE_VALUE_L1_MISSES, 1 << SPE_EVENT_L1D_REFILL },
	{ SPE_VALUE_LLC_MISSES, 1 << SPE_EVENT_LLC_MISS },
	{ SPE_VALUE_TLB_MISSES, 1 << SPE_EVENT_TLB_WALK },
	{ SPE_VALUE_MISPREDICTED, 1 << SPE_EVENT_MISPREDICTED },
	{ SPE_VALUE_MISALIGNED, 1 << SPE_EVENT_MISALIGNED },
	{ SPE_VALUE_PARTIAL_PREDICATES, 1 << SPE_EVENT_PARTIAL_PREDICATE },
	{ SPE_VALUE_EMPTY_PREDICATES, 1 << SPE_EVENT_EMPTY_PREDICATE },
	{ SPE_VALUE_IDLE_LANES, 1 << SPE_EVENT_PARTIAL_PREDICATE | 1 << SPE_EVENT_EMPTY_PREDICATE },
};

/* Makes spe->last describe the thread @tid. */
static void task_select(struct spe_source *spe, pid_t tid)
{
	struct sample_task *task = &spe->last.task;

	if (spe->last.is_valid && task->tid == tid)
		return;

	struct thread thread = *thread_table_describe(&spe->threads, tid);

	spe->last = (typeof(spe->last)){
		.is_valid = true,
		.is_target = !spe->is_target || spe->is_target(spe, thread.pid, tid),
		.task = { .pid = thread.pid, .tid = tid },
	};
	if (!spe->last.is_target)
		return;

	const char *comm = thread_table_describe(&spe->threads, thread.pid)->name;

	memcpy(task->comm, *comm ? comm : thread.name, sizeof(task->comm));
	memcpy(task->thread, thread.name, sizeof(task->thread));
}

/*
 * A recorded mapping may span several segments of its file, each with a bias of its own. This
 * function limits @region to the code segment around @address, or makes it empty if there is none.
 */
static void region_narrow(struct code_region *region, uint64_t address)
{
	const struct image *image = region->owner;

	if (!image || !image->elf)
		return;

	const GElf_Phdr *segment = image_segment_at_address(image, address - region->bias);

	if (!segment || !(segment->p_flags & PF_X)) {
		region->end = region->start;
		return;
	}

	uint64_t offset = address - region->bias - segment->p_vaddr;

	region->start = address - MIN(address - region->start, offset);
	region->end = address + MIN(region->end - address, segment->p_memsz - offset);
}

/* The region that holds @address in the selected task. It is all zeros if there is none. */
static const struct code_region *region_find(struct spe_source *spe, uint64_t address,
					     uint64_t time)
{
	const struct sample_task *task = &spe->last.task;
	struct code_region *region = &spe->last.region;

	if (address - region->start < region->end - region->start)
		return region;

	struct process *process =
		task->pid > 0 ? process_table_find(spe->processes, task->pid, task->tid, time)
			      : NULL;
	scoped(process_view_release) struct process_view view =
		process_view_take(spe->processes, process);

	if (!process || !process_find_region(&view, address, region))
		*region = (struct code_region){ 0 };
	region_narrow(region, address);
	return region;
}

static struct cached_record *entry_add(struct spe_source *spe, const struct batched_record *record)
{
	struct cached_record *entry = record_cache_insert(&spe->cache, &record->key);
	struct image *image = spe->source.kernel;
	uint64_t address = record->key.address;

	task_select(spe, record->key.tid);
	entry->is_target = spe->last.is_target;
	if (!entry->is_target)
		return entry;
	if (!spe_is_kernel_address(address)) {
		const struct code_region *region = region_find(spe, address, record->time);

		image = region->owner;
		address -= region->bias;
	}
	entry->link_address = address;
	entry->image = image ? image_ref(image) : NULL;
	entry->is_unverified =
		spe->needs_build_ids && image && image->elf && !image->recorded_build_id;
	return entry;
}

void spe_source_run_batch(struct spe_source *spe)
{
	const struct batched_record *end = spe->batch + take_replacing(spe->batch_count, 0);
	uint32_t any_counted = 0;

	for (size_t i = 0; i < ARRAY_SIZE(counted_events); i++)
		any_counted |= counted_events[i].mask;
	for (const struct batched_record *record = spe->batch; record < end; record++) {
		struct cached_record *entry = record_cache_find(&spe->cache, &record->key);

		if (!entry)
			entry = entry_add(spe, record);

		struct record_sums *sums = &entry->sums;

		sums->total_latency += record->total_latency;
		sums->issue_latency += record->issue_latency;
		if (record->events & any_counted) {
			for (size_t i = 0; i < ARRAY_SIZE(counted_events); i++)
				sums->events[i] += !!(record->events & counted_events[i].mask);
		}
		if (++sums->operations == UINT16_MAX)
			record_cache_write_back(&spe->cache, entry);
	}
}

static const char *operation_name(unsigned int class, const struct spe_operation *operation)
{
	switch (class) {
	case SPE_CLASS_OTHER:
		return operation->vector_length ? "sve-other" : "other";
	case SPE_CLASS_MEMORY:
		if (operation->vector_length)
			return operation->store ? "sve-store" : "sve-load";
		return operation->store ? "store" : "load";
	case SPE_CLASS_BRANCH:
		return "branch";
	default:
		return "unknown";
	}
}

static void text_label_pack(struct bytes *labels, const char *key, const char *text)
{
	label_pack(labels, (struct sample_label){ key, .text = text });
}

static void operation_labels_pack(struct bytes *labels, unsigned int class,
				  const struct spe_operation *operation)
{
	text_label_pack(labels, "operation", operation_name(class, operation));
	if (operation->vector_length)
		label_pack(labels, (struct sample_label){ "vector_length",
							  .number = operation->vector_length,
							  .unit = "bits" });
	if (operation->gather_scatter)
		text_label_pack(labels, "gather_scatter", operation->store ? "scatter" : "gather");
}

static void uncertainty_label_pack(struct bytes *labels, const struct cached_record *entry)
{
	const char *reason = entry->is_unverified ? BECAUSE_OF_BINARY : NULL;

	if (entry->key.operation & SPE_TASK_GUESSED)
		text_label_pack(labels, UNCERTAIN, BECAUSE_OF_TIME);
	else if (entry->key.operation & SPE_UNTIMED)
		text_label_pack(labels, PERHAPS_UNCERTAIN, reason);
	else if (reason)
		text_label_pack(labels, UNCERTAIN, reason);
}

bool spe_label_revise(struct sample_label *label, bool code_has_changed)
{
	if (strcmp(label->key, PERHAPS_UNCERTAIN) != 0)
		return true;
	label->key = UNCERTAIN;
	if (code_has_changed)
		label->text = BECAUSE_OF_TIME;
	return label->text != NULL;
}

/* Returns the labels of @entry. Few sets of them occur, so each is packed only once as a rule. */
static const struct packed_labels *labels_find(struct spe_source *spe,
					       const struct cached_record *entry)
{
	uint32_t key = entry->key.operation << 1 | entry->is_unverified;
	struct packed_labels *labels = &spe->labels[hash_slot(key, SPE_LABEL_CACHE_BITS)];

	if (labels->buffer.count && labels->key == key)
		return labels;

	unsigned int class = (entry->key.operation & SPE_OPERATION_MASK) >> 8;
	struct spe_operation operation = spe_operation_decode(class, entry->key.operation & 0xff);

	labels->key = key;
	labels->is_sve = operation.vector_length;
	labels->buffer.count = 0;
	operation_labels_pack(&labels->buffer, class, &operation);
	uncertainty_label_pack(&labels->buffer, entry);
	return labels;
}

static void entry_yield(void *context, const struct cached_record *entry)
{
	struct spe_source *spe = context;
	const struct record_sums *sums = &entry->sums;

	if (!entry->is_target)
		return;

	const struct packed_labels *labels = labels_find(spe, entry);
	bool in_kernel = entry->image == spe->source.kernel;
	struct frame frame = { entry->link_address, entry->image,
			       in_kernel ? FRAME_KERNEL : FRAME_NATIVE };
	int64_t values[SPE_VALUE_COUNT] = {
		[SPE_VALUE_OPERATIONS] = sums->operations,
		[SPE_VALUE_TOTAL_LATENCY] = sums->total_latency,
		[SPE_VALUE_ISSUE_LATENCY] = sums->issue_latency,
		[SPE_VALUE_SVE_OPERATIONS] = labels->is_sve ? sums->operations : 0,
	};

	for (size_t i = 0; i < ARRAY_SIZE(counted_events); i++)
		values[counted_events[i].value] = sums->events[i];
	if (!labels->is_sve)
		values[SPE_VALUE_IDLE_LANES] = 0;
	task_select(spe, entry->key.tid);

	const struct sample sample = {
		.source = &spe->source,
		.task = spe->last.task,
		.values = values,
		.labels = bytes_span(&labels->buffer),
		.frames = &frame,
		.frame_count = 1,
	};

	spe->consumer->add(spe->consumer, &sample);
	spe->operations += sums->operations;
	spe->unmapped_operations += entry->image ? 0 : sums->operations;
	spe->has_kernel_frames |= in_kernel;
}

void spe_source_flush(struct spe_source *spe)
{
	spe_source_run_batch(spe);
	record_cache_flush(&spe->cache);
	spe->last.is_valid = false;
}

void spe_source_init(struct spe_source *spe, const struct source_ops *ops)
{
	spe->source = (struct source){
		.ops = ops,
		.fd = -1,
		.kernel = image_new(IMAGE_KERNEL, KERNEL_IMAGE_NAME),
		.types = sample_types,
		.type_count = SPE_VALUE_COUNT,
		.period_type = SPE_VALUE_OPERATIONS,
		.default_type = SPE_VALUE_OPERATIONS,
	};
	record_cache_init(&spe->cache, entry_yield, spe);
}

void spe_source_deinit(struct spe_source *spe)
{
	record_cache_deinit(&spe->cache);
	thread_table_deinit(&spe->threads);
	image_unref(spe->source.kernel);
	for (size_t i = 0; i < ARRAY_SIZE(spe->labels); i++)
		free(spe->labels[i].buffer.items);
}
