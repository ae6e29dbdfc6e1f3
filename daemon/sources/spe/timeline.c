#include "daemon/sources/spe/timeline.h"

#include <sys/param.h>

#include "daemon/process/symfs.h"
#include "daemon/process/view.h"
#include "daemon/sources/perf_event/sideband.h"

#define MAX_CPUS (1 << 16)
#define MAX_KERNEL_SIZE (256 << 20)
#define BATCH_SIZE 64
#define NO_TARGET UINT32_MAX

/*
 * A large program's shortcuts and sums do not fit in the caches. So records are tallied a batch at
 * a time, and the memory for each step is fetched while the others take the step before.
 */
struct batch {
	size_t count;
	struct batched_record {
		struct shortcut_key key;
		struct spe_outcome outcome;
		uint64_t time;
		uint32_t sums;
	} items[BATCH_SIZE];
};

void spe_timeline_init(struct spe_timeline *timeline, struct symfs *symfs)
{
	*timeline = (struct spe_timeline){
		.time_limit = UINT64_MAX - 1,
		.use_context = true,
		.symfs = symfs,
		.threads.live = !symfs,
		.kernel = image_new(IMAGE_KERNEL, KERNEL_IMAGE_NAME),
		.first_time = UINT64_MAX,
		.era = 1,
	};
	live_processes_init(&timeline->live);
	replayed_processes_init(&timeline->replayed, symfs);
	timeline->processes = symfs ? &timeline->replayed.table : &timeline->live.table;
	shortcuts_reserve(&timeline->shortcuts, 0, timeline->era);
}

void spe_timeline_deinit(struct spe_timeline *timeline)
{
	spe_tally_deinit(&timeline->tally);
	live_processes_deinit(&timeline->live);
	replayed_processes_deinit(&timeline->replayed);
	spe_threads_deinit(&timeline->threads);
	image_unref(timeline->kernel);
	free(timeline->streams.items);
	free(timeline->by_cpu.items);
	free(timeline->kernel_anchor);
	free(timeline->shortcuts.items);
}

void spe_timeline_add_stream(struct spe_timeline *timeline, struct spe_stream *stream)
{
	int cpu = stream->decoder.cpu;

	stream->running = -1;
	array_append(&timeline->streams, stream);
	if (cpu < 0 || cpu >= MAX_CPUS)
		return;
	while (timeline->by_cpu.count <= (size_t)cpu)
		array_append(&timeline->by_cpu, NULL);
	timeline->by_cpu.items[cpu] = stream;
}

static pid_t record_tid(struct spe_timeline *timeline, struct spe_stream *stream, bool in_kernel)
{
	const struct spe_record *record = &stream->decoder.record;

	/* A kernel that keeps no tids there leaves 0, which only the idle task can have. */
	if (timeline->use_context && spe_record_has(record, SPE_CONTEXT) &&
	    (record->context || (in_kernel && !stream->has_switched))) {
		stream->running = (pid_t)record->context;
		stream->has_switched = false;
	}
	if (stream->running > 0 || (!stream->running && in_kernel))
		return stream->running;
	if (stream->default_tid > 0)
		return stream->default_tid;
	return timeline->sole_pid > 0 ? timeline->sole_pid : -1;
}

static void task_find(struct spe_timeline *timeline, pid_t tid)
{
	struct spe_thread thread = *spe_threads_find(&timeline->threads, tid);
	struct spe_task task = { .pid = thread.pid, .tid = tid };

	timeline->last =
		(typeof(timeline->last)){ .era = timeline->era, .pid = task.pid, .tid = tid };
	timeline->last.wanted =
		!timeline->is_target || timeline->is_target(timeline->context, task.pid, tid);
	if (!timeline->last.wanted)
		return;

	const char *comm = spe_threads_find(&timeline->threads, task.pid)->name;

	memcpy(task.comm, *comm ? comm : thread.name, sizeof(task.comm));
	memcpy(task.thread, thread.name, sizeof(task.thread));
	timeline->last.task = intern_add(&timeline->tally.tasks, &task, sizeof(task));
}

static struct frame user_site(struct spe_timeline *timeline, uint64_t address, uint64_t time)
{
	struct code_region *region = &timeline->last.region;

	if (address - region->start >= region->end - region->start) {
		struct process *process =
			timeline->last.pid > 0
				? process_table_find(timeline->processes, timeline->last.pid,
						     timeline->last.tid, time)
				: NULL;
		scoped(process_view_release) struct process_view view =
			process_view_take(timeline->processes, process);

		if (!process || !process_find_region(&view, address, region))
			*region = (struct code_region){ 0 };
		/* Outside the file's segments, the bias holds for no other address. */
		if (region->why_none == UNWIND_UNREADABLE_FILE &&
		    ((struct image *)region->owner)->elf)
			region->end = region->start;
	}
	return (struct frame){ address - region->bias, region->owner, FRAME_NATIVE };
}

static uint32_t sums_find(struct spe_timeline *timeline, const struct shortcut_key *key,
			  uint64_t time)
{
	if (timeline->last.era != timeline->era || timeline->last.tid != key->tid)
		task_find(timeline, key->tid);
	if (!timeline->last.wanted)
		return NO_TARGET;

	struct frame site = key->address >> 63
				    ? (struct frame){ key->address, timeline->kernel, FRAME_NATIVE }
				    : user_site(timeline, key->address, time);
	const struct symfs *symfs = timeline->symfs;
	uint32_t doubts = symfs && symfs_is_unverified(symfs, site.owner) ? SPE_UNVERIFIED : 0;

	return spe_tally_find(&timeline->tally, site, timeline->last.task, key->operation | doubts);
}

static void batch_tally(struct spe_timeline *timeline, struct batch *batch)
{
	struct batched_record *end = batch->items + take_replacing(batch->count, 0);
	size_t wanted = 0;

	for (struct batched_record *record = batch->items; record < end; record++) {
		struct shortcut *shortcut =
			shortcut_find(&timeline->shortcuts, &record->key, timeline->era);

		if (shortcut->era != timeline->era)
			*shortcut = (struct shortcut){ record->key, timeline->era,
						       sums_find(timeline, &record->key,
								 record->time) };
		record->sums = shortcut->sums;
		if (record->sums != NO_TARGET) {
			__builtin_prefetch(&timeline->tally.totals.items[record->sums]);
			wanted++;
		}
	}
	timeline->tally.operations += wanted;
	for (const struct batched_record *record = batch->items; record < end; record++) {
		if (record->sums != NO_TARGET)
			spe_tally_add(&timeline->tally, record->sums, record->outcome);
	}
	shortcuts_reserve(&timeline->shortcuts, timeline->tally.sums.count, timeline->era);
}

static void batch_add(struct spe_timeline *timeline, struct batch *batch, struct spe_stream *stream,
		      uint64_t time, uint32_t doubts)
{
	const struct spe_record *record = &stream->decoder.record;
	struct batched_record *item = &batch->items[batch->count++];
	uint64_t address = spe_code_address(record->addresses[SPE_PC]);

	item->key = (struct shortcut_key){ address, record_tid(timeline, stream, address >> 63),
					   spe_operation_key(record) | doubts };
	item->outcome = spe_outcome(record);
	item->time = time;
	__builtin_prefetch(shortcut_home(&timeline->shortcuts, &item->key));
	if (batch->count == BATCH_SIZE)
		batch_tally(timeline, batch);
}

/* False if it has none. */
static bool record_time(struct spe_timeline *timeline, const struct spe_stream *stream,
			uint64_t *time)
{
	const struct spe_record *record = &stream->decoder.record;

	if (!timeline->clock.multiplier)
		return false;
	*time = spe_clock_time(&timeline->clock, record->timestamp);

	/* A wild timestamp would hold the rest of the stream back, past the mappings it needs. */
	if (spe_record_has(record, SPE_TIMESTAMP) && !record->damaged &&
	    *time <= timeline->time_limit)
		return true;
	*time = stream->time;
	return stream->time;
}

static void stream_decode(struct spe_timeline *timeline, struct spe_stream *stream, uint64_t until,
			  uint64_t position, struct batch *batch)
{
	for (;; stream->record_waits = false) {
		uint32_t doubts = 0;
		uint64_t time;

		while (!stream->record_waits && !spe_decoder_next(&stream->decoder)) {
			if (!stream->fill(stream))
				return;
		}
		if (!spe_record_has_address(&stream->decoder.record, SPE_PC)) {
			timeline->without_pc++;
			continue;
		}
		stream->record_waits = true;
		if (record_time(timeline, stream, &time)) {
			if (time >= until)
				return;
			if (!take_replacing(stream->time, time))
				timeline->first_time = MIN(timeline->first_time, time);
		} else {
			if (stream->position >= position)
				return;
			time = until;
			doubts = SPE_UNTIMED;
			if (stream->has_switched &&
			    !spe_record_has(&stream->decoder.record, SPE_CONTEXT))
				doubts |= SPE_TASK_GUESSED;
		}
		batch_add(timeline, batch, stream, time, doubts);
	}
}

static void stream_advance(struct spe_timeline *timeline, struct spe_stream *stream, uint64_t until,
			   uint64_t position)
{
	struct batch batch;

	batch.count = 0;
	stream_decode(timeline, stream, until, position, &batch);
	batch_tally(timeline, &batch);
	timeline->last_time = MAX(timeline->last_time, stream->time);
}

void spe_timeline_advance(struct spe_timeline *timeline, uint64_t time, uint64_t position)
{
	array_for_each(stream, &timeline->streams)
		stream_advance(timeline, *stream, time, position);
	/* The caller is about to change something. */
	timeline->era++;
}

/* A pid and a tid start each of these records, but for a plain switch, which has no body. */
static void switch_apply(struct spe_timeline *timeline, const struct task_record *record,
			 struct cursor body)
{
	const struct record_trailer *trailer = &record->trailer;
	bool is_out = record->header.misc & PERF_RECORD_MISC_SWITCH_OUT;
	pid_t pid = trailer->pid, tid = trailer->tid;

	if (record->header.type == PERF_RECORD_ITRACE_START || is_out) {
		pid = (pid_t)cursor_uint(&body, 4);
		tid = (pid_t)cursor_uint(&body, 4);
		if (body.failed)
			return;
	} else if (tid < 0) {
		return;
	}

	struct spe_stream *stream = (size_t)trailer->cpu < timeline->by_cpu.count
					    ? timeline->by_cpu.items[trailer->cpu]
					    : NULL;

	if (stream) {
		stream_advance(timeline, stream, trailer->time, record->position);
		stream->running = tid;
		stream->has_switched = true;
	}

	struct spe_thread *thread = spe_threads_add(&timeline->threads, -1, tid);

	if (pid >= 0 && take_replacing(thread->pid, pid) != pid)
		timeline->era++;
}

static void fork_apply(struct spe_timeline *timeline, struct cursor body, bool inherits)
{
	pid_t pid = (pid_t)cursor_uint(&body, 4);

	cursor_take(&body, 4);

	pid_t tid = (pid_t)cursor_uint(&body, 4), parent = (pid_t)cursor_uint(&body, 4);

	if (body.failed)
		return;

	struct spe_thread from = *spe_threads_find(&timeline->threads, parent);
	struct spe_thread *thread = spe_threads_add(&timeline->threads, pid, tid);

	if (inherits)
		spe_thread_rename(thread, from.name, sizeof(from.name));
}

/* Names and mappings start with a pid and a tid. */
static void owner_apply(struct spe_timeline *timeline, const struct task_record *record,
			struct cursor body)
{
	pid_t pid = (pid_t)cursor_uint(&body, 4), tid = (pid_t)cursor_uint(&body, 4);

	if (body.failed)
		return;

	struct spe_thread *thread = spe_threads_add(&timeline->threads, pid, tid);

	if (record->header.type == PERF_RECORD_COMM)
		spe_thread_rename(thread, (const char *)body.data + body.pos, cursor_left(&body));
}

/* What only perf's files have. */
static void recorded_mapping_note(struct spe_timeline *timeline, const struct task_record *record,
				  const struct process_event *event, struct cursor body)
{
	if (!strncmp(event->path, KERNEL_IMAGE_NAME, strlen(KERNEL_IMAGE_NAME))) {
		free(timeline->kernel_anchor);
		timeline->kernel_anchor =
			allocated(strdup(event->path + strlen(KERNEL_IMAGE_NAME)));
		timeline->kernel_anchor_address = event->file_offset;
		/* Old versions of perf let it run to the end of memory, which would tell its start.
		 */
		timeline->kernel_text.start = event->start;
		timeline->kernel_text.size =
			event->end - event->start < MAX_KERNEL_SIZE ? event->end - event->start : 0;
	}
	if (event->pid > 0 && timeline->sole_pid != event->pid)
		timeline->sole_pid = timeline->sole_pid ? -1 : event->pid;

	/* In place of the device and the inode: a size, three spare bytes, and the id. */
	cursor_take(&body, 32);

	const uint8_t *id = cursor_take(&body, 4 + RECORDED_BUILD_ID_SIZE);

	if (id && record->header.type == PERF_RECORD_MMAP2 &&
	    (record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
		symfs_expect(timeline->symfs, event->path, id + 4, id[0]);
}

static struct address_space *mappings_of(struct spe_timeline *timeline, pid_t pid)
{
	const struct process *process = process_table_find(timeline->processes, pid, pid, 0);

	return process ? process->space : NULL;
}

/* Whether @address, if it had code in @before, has the same in @after. */
static bool code_stays(struct address_space *before, struct address_space *after, uint64_t address)
{
	const struct mapping *was = address_space_find(before, address);
	const struct mapping *is = address_space_find(after, address);

	return !was ||
	       (is && was->image == is->image && was->maybe_copy == is->maybe_copy &&
		(!was->image || was->start - was->file_offset == is->start - is->file_offset));
}

/* Applies an event of a file, and notes whether it takes away code that the pid had. */
static void recorded_event_apply(struct spe_timeline *timeline, const struct process_event *event)
{
	struct address_space *before = address_space_share(mappings_of(timeline, event->pid));

	process_table_apply(timeline->processes, event);

	struct address_space *after = mappings_of(timeline, event->pid);
	bool changes = before && event->kind != PROCESS_EXIT;

	/* A mapping whose ends fall on no other may still cover some, which shows in their number.
	 */
	if (changes && event->kind == PROCESS_MAP)
		changes = !code_stays(before, after, event->start) ||
			  !code_stays(before, after, event->end - 1) ||
			  (!address_space_find(before, event->start) &&
			   !address_space_find(before, event->end - 1) &&
			   address_space_count(after) != address_space_count(before) + 1);
	if (changes)
		intern_add(&timeline->tally.changed_pids, &event->pid, sizeof(event->pid));
	address_space_release(before);
}

static void process_apply(struct spe_timeline *timeline, const struct task_record *record,
			  struct cursor body)
{
	struct process_event event = { .time = record->trailer.time };
	struct cursor c = body;

	if (sideband_record_parse(&record->header, &c, &event) && !c.failed) {
		if (event.kind == PROCESS_MAP && timeline->symfs)
			recorded_mapping_note(timeline, record, &event, body);
		if (event.pid > 0 && timeline->symfs)
			recorded_event_apply(timeline, &event);
		else if (event.pid > 0)
			process_table_apply(timeline->processes, &event);
	}
	free(event.path);
}

void spe_timeline_apply(struct spe_timeline *timeline, const struct task_record *record)
{
	struct cursor body = { .data = record->body, .size = record->size };
	uint32_t type = record->header.type;

	if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE ||
	    type == PERF_RECORD_ITRACE_START) {
		switch_apply(timeline, record, body);
		return;
	}
	spe_timeline_advance(timeline, record->trailer.time, record->position);

	/* perf makes up a fork for each task that ran already. Its own name and mappings follow. */
	bool made_up =
		type == PERF_RECORD_FORK && (record->header.misc & PERF_RECORD_MISC_FORK_EXEC);

	if (type == PERF_RECORD_FORK)
		fork_apply(timeline, body, !made_up);
	else if (type != PERF_RECORD_EXIT)
		owner_apply(timeline, record, body);
	if (!made_up)
		process_apply(timeline, record, body);
}
