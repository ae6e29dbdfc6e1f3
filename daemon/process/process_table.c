#include "daemon/process/process_table.h"

void process_table_apply(struct process_table *table, const struct process_event *event)
{
	table->backend->apply(table, event);
	process_table_evict(table);
}

struct process *process_table_find(struct process_table *table, pid_t pid, pid_t tid, uint64_t time)
{
	return table->backend->find(table, pid, tid, time);
}

struct process *process_table_lookup(const struct process_table *table, pid_t pid)
{
	struct process *process;

	HASH_FIND_INT(table->processes, &pid, process);
	return process;
}

struct process *process_table_get(struct process_table *table, pid_t pid)
{
	struct process *process = process_table_lookup(table, pid);

	if (!process) {
		process = new_object(struct process);
		process->pid = process->live_tid = pid;
		HASH_ADD_INT(table->processes, pid, process);
		table->added++;
	}
	return process;
}

void process_table_remove(struct process_table *table, struct process *process)
{
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it loses track of uthash's list. */
	HASH_DEL(table->processes, process);
	process_forget_mappings(process, 0);
	free(process);
}

void process_table_clear(struct process_table *table)
{
	struct process *process, *next;

	HASH_ITER(hh, table->processes, process, next)
		process_table_remove(table, process);
}

static size_t mappings_bytes(void)
{
	return address_spaces_bytes() + images_bytes();
}

/*
 * The kernel does not report munmap, so mappings stay in the table after they are gone, and even a
 * small program can reach the limit.
 */
void process_table_evict(struct process_table *table)
{
	const struct process_backend *backend = table->backend;
	struct process *process, *next;

	if (mappings_bytes() <= MAX_MAPPINGS_BYTES) {
		table->next_eviction = 0;
		return;
	}
	if (mappings_bytes() < table->next_eviction)
		return;
	for (size_t most = ADDRESS_SPACE_MAX_MAPPINGS / 2;
	     most >= backend->min_evicted_mappings && mappings_bytes() > MAX_MAPPINGS_BYTES / 4 * 3;
	     most /= 2) {
		HASH_ITER(hh, table->processes, process, next) {
			if (address_space_count(process->space) >= most) {
				process_forget_mappings(process, 0);
				table->forgotten++;
			}
		}
		if (backend->trim_images)
			backend->trim_images(table);
	}
	table->next_eviction = mappings_bytes() + MAX_MAPPINGS_BYTES / 4;
}
