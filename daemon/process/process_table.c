#include "daemon/process/process_table.h"

#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/os/procfs.h"
#include "daemon/process/symfs.h"

#define RESTLESS_TIME SECOND
#define MIN_SHED_MAPPINGS 64

static void process_remove(struct process_table *table, struct process *process)
{
	HASH_DEL(table->processes, process);
	process_forget_mappings(process, 0);
	free(process);
}

void process_table_deinit(struct process_table *table)
{
	while (table->processes)
		process_remove(table, table->processes);
	image_store_deinit(&table->images);
}

static struct process *process_lookup(const struct process_table *table, pid_t pid)
{
	struct process *process;

	HASH_FIND_INT(table->processes, &pid, process);
	return process;
}

static struct process *process_add(struct process_table *table, pid_t pid)
{
	struct process *process = new_object(struct process);

	*process = (struct process){ .pid = pid, .live_tid = pid, .table = table };
	HASH_ADD_INT(table->processes, pid, process);
	table->added++;
	return process;
}

struct process *process_table_get(struct process_table *table, pid_t pid)
{
	return process_lookup(table, pid) ?: process_add(table, pid);
}

static size_t mappings_bytes(void)
{
	return address_spaces_bytes() + images_bytes();
}

/* Mappings that are gone stay in our books, so a small program can fill them. */
static void mappings_shed(struct process_table *table)
{
	struct process *process, *next;

	if (mappings_bytes() <= MAX_MAPPINGS_BYTES) {
		table->next_shedding = 0;
		return;
	}
	if (mappings_bytes() < table->next_shedding)
		return;
	for (size_t most = ADDRESS_SPACE_MAX_MAPPINGS / 2;
	     most >= (table->symfs ? 1 : MIN_SHED_MAPPINGS) &&
	     mappings_bytes() > MAX_MAPPINGS_BYTES / 4 * 3;
	     most /= 2) {
		HASH_ITER(hh, table->processes, process, next) {
			if (address_space_count(process->space) >= most) {
				process_forget_mappings(process, 0);
				table->forgotten++;
			}
		}
		image_store_trim(&table->images);
	}
	table->next_shedding = mappings_bytes() + MAX_MAPPINGS_BYTES / 4;
}

struct process *process_table_read(struct process_table *table, pid_t pid)
{
	struct process *process = process_table_get(table, pid);

	process_read(process);
	return process;
}

void process_table_expect(struct process_table *table, pid_t pid)
{
	process_add(table, pid);
}

/* @former is the process that had the child's pid before, or NULL. */
static void process_fork(struct process_table *table, struct process *former,
			 const struct process_event *event)
{
	struct process *parent = process_lookup(table, event->parent);
	bool is_ours = parent && !parent->is_stranger;

	if (former) {
		process_reset(former);
		former->is_stranger = !is_ours && !table->watch_all;
	}
	if (!is_ours)
		return;

	/* Too late for this child, but not for the next, and the parent may never be sampled. */
	if (process_is_stale(parent))
		process_read_at_own_cost(parent);

	struct process *child = former ?: process_add(table, event->pid);

	child->parent = parent->pid;
	child->user = parent->user;
	/* Otherwise the parent's mappings are those of another time, and the child must be read. */
	if (process_is_known_at(parent, event->time)) {
		child->space = address_space_share(parent->space);
		child->known_since = child->read_until = parent->known_since;
		child->readable = true;
	}
}

static void recorded_event_apply(struct process_table *table, const struct process_event *event)
{
	struct process *process = process_table_get(table, event->pid);

	if (event->kind == PROCESS_FORK) {
		struct process *parent = process_lookup(table, event->parent);

		process_forget_mappings(process, 0);
		process->space = parent ? address_space_share(parent->space) : NULL;
	} else if (event->kind == PROCESS_EXEC) {
		process_forget_mappings(process, 0);
	} else if (event->kind == PROCESS_MAP) {
		struct mapping mapping = { event->start, event->end, event->file_offset,
					   .image = symfs_image(table->symfs, event) };

		if (mapping.image && !process->space)
			mapping.image->executed = true;
		address_space_map(&process->space, mapping);
	}
}

static void live_event_apply(struct process_table *table, const struct process_event *event)
{
	if (event->kind == PROCESS_EVENTS_LOST) {
		if (event->lost_until > table->last_loss)
			table->last_loss = event->lost_until;
		return;
	}

	struct process *process = process_lookup(table, event->pid);

	/* /proc has shown us its effect. Not so an exit's, which may be reported ahead of that. */
	if (process && event->time < process->known_since && event->kind != PROCESS_EXIT)
		return;
	if (event->kind == PROCESS_FORK) {
		process_fork(table, process, event);
		return;
	}
	if (!process && event->kind == PROCESS_EXEC && table->watch_all)
		process = process_add(table, event->pid);
	if (!process || process->is_stranger)
		return;

	if (event->kind == PROCESS_MAP) {
		process_apply_mapping(process, event);
	} else if (event->kind == PROCESS_EXEC) {
		process_forget_mappings(process, event->time);
		process->readable = process->awaits_program = true;
		process->leader_exited = false;
	} else {
		process->leader_exited = true;
	}
}

void process_table_apply(struct process_table *table, const struct process_event *event)
{
	if (table->symfs)
		recorded_event_apply(table, event);
	else
		live_event_apply(table, event);
	mappings_shed(table);
}

struct process *process_table_find(struct process_table *table, pid_t pid, pid_t tid, uint64_t time)
{
	if (table->symfs)
		return process_lookup(table, pid);

	struct process *process = process_table_get(table, pid);

	return process_meet(process, tid, time) ? process : NULL;
}

bool process_table_watches(const struct process_table *table, pid_t pid)
{
	const struct process *process = process_lookup(table, pid);

	return process && !process->is_stranger;
}

void process_table_recover(struct process_table *table)
{
	if (table->last_loss <= table->last_recovery || event_clock_now() < table->next_recovery)
		return;

	scoped_free struct pid_list pids = { 0 };
	struct process *process, *next;
	uint64_t start = event_clock_now();

	if (table->watch_all) {
		procfs_list("/proc", &pids);
	} else {
		HASH_ITER(hh, table->processes, process, next) {
			if (!process->is_stranger)
				array_append(&pids, process->pid);
		}
		procfs_add_descendants(&pids);
	}
	array_for_each(pid, &pids) {
		process = process_table_get(table, *pid);
		/* Of all the machine's processes, most will neither run nor fork. */
		if (!table->watch_all && process_is_stale(process))
			process_read_at_own_cost(process);
	}
	table->last_recovery = start;
	table->next_recovery = start + (1 + PAUSE_FACTOR) * (event_clock_now() - start);
}

bool process_table_is_restless(const struct process_table *table, uint64_t now)
{
	return now < MAX(table->last_move, table->images.last_fleeting) + RESTLESS_TIME;
}

static void mapping_unpin(struct mapping *mapping, void *context)
{
	struct image_store *images = context;
	struct image *pinned = mapping->image;

	/* A sample settles it again, at little cost. */
	if (take_replacing(mapping->settled, false) || !pinned || pinned->fd < 0 ||
	    !mapping->file.inode || mapping->time + images->max_idle_time > event_clock_now())
		return;
	mapping->image = image_store_put_off(
		images, &(struct process_event){ .file = mapping->file, .path = pinned->path });
	mapping->image->executed |= pinned->executed;
	image_unref(pinned);
}

/*
 * No event tells that a library was unloaded, and an open file keeps its space and its mount. So
 * a mapping lets go of its file if no sample has reached it since the last round.
 */
static void mappings_unpin(struct process_table *table, uint64_t time)
{
	struct process *process, *next;

	if (!table->images.max_idle_time ||
	    time < table->last_unpinning + table->images.max_idle_time)
		return;
	table->last_unpinning = time;
	HASH_ITER(hh, table->processes, process, next)
		address_space_visit(process->space, (uint32_t)(time / MILLISECOND), mapping_unpin,
				    &table->images);
}

void process_table_sweep(struct process_table *table, uint64_t time)
{
	struct process *process, *next;

	mappings_unpin(table, time);
	mappings_shed(table);
	HASH_ITER(hh, table->processes, process, next) {
		bool may_have_ended = process->leader_exited || process_is_stale(process);

		if (process->is_stranger || (process->ended_by && process->ended_by <= time))
			process_remove(table, process);
		else if (!process->ended_by && may_have_ended && process_has_ended(process->pid))
			process->ended_by = event_clock_now();
	}
	image_store_trim(&table->images);
	budgets_sweep(monotonic_now());
	io_helper_sweep();
}

size_t process_table_count_running(struct process_table *table)
{
	struct process *process, *next;
	size_t count = 0;

	HASH_ITER(hh, table->processes, process, next)
		count += !process->is_stranger && !process->ended_by &&
			 !process_has_ended(process->pid);
	return count;
}
