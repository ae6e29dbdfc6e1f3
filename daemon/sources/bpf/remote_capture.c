#include "daemon/sources/bpf/remote_capture.h"

#include "daemon/base/clock.h"
#include "daemon/base/intern.h"
#include "daemon/os/remote_memory.h"
#include "daemon/os/shared_bytes.h"

/* A request ends early past either of these, so that a slow one is not taken for a blocked one. */
#define MAX_ANSWER_SIZE (8 << 20)
#define MAX_REQUEST_TIME (50 * MILLISECOND)
/* This holds the states of as many threads as are searched in a Python process. */
#define BLOCK_COUNT 8191

/* The request that is being served, in place of BPF's maps. */
static struct {
	struct slot *slot;
	struct remote_memory *memory;
	struct bytes *answer;
	struct intern sent_code;
} serving;

static void answer_append(const void *record, uint32_t size, bool is_code)
{
	uint32_t padding = -size % sizeof(uint64_t);

	bytes_append(serving.answer, &(struct remote_header){ size, is_code },
		     sizeof(struct remote_header));
	bytes_append(serving.answer, record, size);
	bytes_append(serving.answer, &(uint64_t){ 0 }, padding);
}

/* What the portable code relies on. */

#define WALKS_INTERPRETERS
#define __noinline static

static struct bpf_config bpf_config;

static struct slot *current_slot(void)
{
	return serving.slot;
}

static long bpf_probe_read_user(void *to, uint32_t size, const void *address)
{
	if (remote_memory_read(serving.memory, (uintptr_t)address, to, size))
		return 0;
	memset(to, 0, size);
	return -1;
}

static long bpf_probe_read_kernel(void *to, uint32_t size, const void *from)
{
	memcpy(to, from, size);
	return 0;
}

static bool code_was_sent(uint64_t key)
{
	uint32_t id;

	return intern_find(&serving.sent_code, &key, sizeof(key), &id);
}

static bool code_record_send(const struct code_record *record, uint64_t size)
{
	intern_add(&serving.sent_code, &record->key, sizeof(record->key));
	answer_append(record, size, true);
	return true;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunknown-pragmas"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#if defined(__x86_64__)
#include "bpf/arch/x86_64_registers.h"
#elif defined(__aarch64__)
#include "bpf/arch/arm64_registers.h"
#else
#include "bpf/arch/ppc64le_registers.h"
#endif
#include "bpf/stack/live.h"
#pragma GCC diagnostic pop

static void record_complete(const struct remote_process *process, const uint8_t *record,
			    size_t size)
{
	struct slot *slot = serving.slot;
	struct remote_thread thread;

	size -= sizeof(thread);
	memcpy(&thread, record + size, sizeof(thread));
	size -= sizeof(struct section_header);
	memcpy(&slot->record, record, sizeof(slot->record));
	size -= sizeof(slot->record);
	memcpy(slot->data, record + sizeof(slot->record), size);

	slot->thread = thread.stacks;
	slot->copy = (struct copy_state){ .used = size,
					  .segment_end = NO_SEGMENT,
					  .budget = bpf_config.max_stack };
	copy_user_memory(slot, &thread.state);
	runtimes_save_frames(slot, process->has_recipe ? &process->recipe : NULL);
	answer_append(&slot->record, sizeof(slot->record) + slot->copy.used, false);
}

/*
 * The records are in the memory @shared, each after its size. Their threads do not run meanwhile,
 * so one cache of the process's memory serves them all.
 */
static void records_complete(const void *argument, int shared, struct io_answer *answer)
{
	const struct remote_process *process = argument;
	scoped_free struct bytes records = { 0 };
	scoped_free struct bytes completed = { 0 };
	uint64_t deadline = monotonic_now() + MAX_REQUEST_TIME;

	if (!shared_bytes_append(shared, &records))
		return;

	const uint64_t *next = (const void *)records.items,
		       *end = next + records.count / sizeof(*next);

	bpf_config = (struct bpf_config){ .max_stack = process->max_stack,
					  .interpreters = ALL_INTERPRETERS,
					  .page_shift = __builtin_ctz(getpagesize()) };
	serving.slot = allocated(malloc(SLOT_SIZE(bpf_config.max_stack)));
	serving.memory = serving.memory ?: remote_memory_new(BLOCK_COUNT);
	serving.answer = &completed;
	remote_memory_open(serving.memory, process->pid,
			   (pid_t)((const struct sample_record *)(next + 1))->tid);
	do {
		record_complete(process, (const uint8_t *)(next + 1), *next);
		next += 1 + *next / sizeof(*next);
	} while (next < end && completed.count < MAX_ANSWER_SIZE && monotonic_now() < deadline);
	answer->fd = shared_bytes_make(&completed);
	intern_deinit(&serving.sent_code);
	free(take(serving.slot));
	serving.answer = NULL;
}
IO_FUNCTION_REGISTER(records_complete);

size_t remote_capture(const struct remote_process *process, const struct span *records,
		      size_t count, struct bytes *result)
{
	scoped_free struct bytes request = { 0 };
	scoped_answer(answer);
	size_t at = result->count, done = 0;

	for (size_t i = 0; i < count; i++) {
		bytes_append(&request, &(uint64_t){ records[i].size }, sizeof(uint64_t));
		bytes_append(&request, records[i].data, records[i].size);
	}

	scoped_fd shared = shared_bytes_make(&request);

	if (shared < 0 ||
	    !io_request_run(&(struct io_request){ records_complete, IO_ARGUMENT(*process), shared,
						  .client = { process->pid, process->user } },
			    &answer) ||
	    !shared_bytes_append(answer.fd, result))
		return 0;
	while (at < result->count) {
		const struct remote_header *header = (const void *)(result->items + at);

		done += !header->is_code;
		at += sizeof(*header) + (header->size + 7) / 8 * 8;
	}
	return done;
}
