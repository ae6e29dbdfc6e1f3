#include "daemon/process/process.h"

#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/base/hash_table.h"
#include "daemon/process/address_space.h"
#include "daemon/process/jit_file.h"
#include "daemon/process/procfs.h"
#include "daemon/process/symfs.h"

/* The pause after a search of /proc that did not find the address. */
#define FRUITLESS_SEARCH_PAUSE SECOND
/* Any other reading of /proc that a process can provoke is followed by a pause this much longer. */
#define PAUSE_FACTOR 10
#define RESTLESS_TIME SECOND
#define RECENT_REGIONS 4

struct process {
	pid_t pid, parent;
	pid_t live_tid; /* the last thread that we heard of: the way into /proc */
	struct process_table *table;
	struct address_space *space;
	struct image *anonymous;
	uint64_t
		known_since; /* the mappings are right from then on, unless events are lost later */
	uint64_t next_search;
	uint64_t ended_by; /* 0 while it may be running */
	bool readable;	   /* false if it was gone when we came to read it */
	bool leader_exited;
	bool awaits_program; /* the next file that it maps is its main program */
	/* Stacks cross between the same few files. Any change of the mappings clears these. */
	struct code_region recent[RECENT_REGIONS];
	unsigned int next_recent;
	UT_hash_handle hh;
};

static void process_add_mapping(struct process *process, struct mapping mapping)
{
	memset(process->recent, 0, sizeof(process->recent));
	address_space_map(&process->space, mapping);
}

static void process_forget_mappings(struct process *process, uint64_t time)
{
	memset(process->recent, 0, sizeof(process->recent));
	address_space_release(take(process->space));
	image_unref(take(process->anonymous));
	process->known_since = time;
}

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

/* All its generated code. The way to its JIT map must be found while the process lives. */
static struct image *process_anonymous(struct process *process)
{
	if (!process->anonymous) {
		process->anonymous = image_new(IMAGE_ANONYMOUS, "[anon]");
		if (!process->table->symfs)
			process->anonymous->jit =
				jit_file_new(process->pid, process->live_tid, process->parent);
	}
	if (process->anonymous->jit)
		jit_file_poll(process->anonymous->jit);
	return process->anonymous;
}

static void process_map(void *context, const struct process_event *event)
{
	struct process *process = context;
	struct image_store *images = &process->table->images;
	struct mapping mapping = {
		.start = event->start,
		.end = event->end,
		.file_offset = event->file_offset,
		.maybe_copy = event->maybe_copy,
		.file = event->file,
		.generation = event->generation,
		.time = event->time,
		.image = process->table->pin_late ? image_store_put_off(images, event)
						  : image_store_get(images, event, process->parent),
	};

	process->live_tid = event->tid;
	if (!mapping.image && !process->table->pin_late && !strcmp(event->path, "//anon"))
		process_anonymous(process);
	/* The kernel maps the program first, and below its libraries. */
	if (mapping.image && event->file.inode && take_replacing(process->awaits_program, false))
		mapping.image->executed = true;
	process_add_mapping(process, mapping);
}

struct search {
	struct process *process;
	uint64_t address;
	bool found;
};

static void map_if_sought(void *context, const struct process_event *event)
{
	struct search *search = context;

	if (search->address - event->start < event->end - event->start) {
		process_map(search->process, event);
		search->found = true;
	}
}

/* Takes from /proc the one mapping that holds @address now. */
static bool mapping_search(struct process *process, uint64_t address)
{
	struct search search = { process, address, false };
	uint64_t start = event_clock_now();

	if (process->table->symfs || start < process->next_search)
		return false;
	procfs_read_mappings(process->pid, map_if_sought, &search);

	uint64_t end = event_clock_now();

	process->next_search =
		end + (search.found ? PAUSE_FACTOR * (end - start) : FRUITLESS_SEARCH_PAUSE);
	return search.found;
}

struct process *process_table_read(struct process_table *table, pid_t pid)
{
	struct process *process = process_lookup(table, pid) ?: process_add(table, pid);

	process_forget_mappings(process, event_clock_now());
	process->ended_by = 0;
	process->awaits_program = true;
	process->readable = procfs_read_mappings(pid, process_map, process);
	process->leader_exited |= !process->readable || process->live_tid != pid;
	return process;
}

void process_table_expect(struct process_table *table, pid_t pid)
{
	process_add(table, pid);
}

static bool is_stale(const struct process *process)
{
	return process->known_since <= process->table->last_loss;
}

static void process_fork(struct process_table *table, const struct process_event *event)
{
	struct process *parent = process_lookup(table, event->parent);

	if (!parent)
		return;

	/* Too late for this child, but not for the next, and the parent may never be sampled. */
	if (is_stale(parent))
		process_table_read(table, parent->pid);

	struct process *child = process_add(table, event->pid);

	child->parent = parent->pid;
	/* Otherwise the parent's mappings are those of another time, and the child must be read. */
	if (parent->readable && parent->known_since <= event->time) {
		child->space = address_space_share(parent->space);
		child->known_since = parent->known_since;
		child->readable = true;
	}
}

static void recorded_event_apply(struct process_table *table, const struct process_event *event)
{
	struct process *process =
		process_lookup(table, event->pid) ?: process_add(table, event->pid);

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
		table->copied_mappings += address_space_shared_count(process->space);
		if (table->copied_mappings > MAX_COPIED_MAPPINGS &&
		    address_space_shared_count(process->space))
			process_forget_mappings(process, 0);
		process_add_mapping(process, mapping);
	}
}

void process_table_apply(struct process_table *table, const struct process_event *event)
{
	if (table->symfs) {
		recorded_event_apply(table, event);
		return;
	}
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
		if (process) /* its pid has been reused */
			process_remove(table, process);
		process_fork(table, event);
		return;
	}
	if (!process && event->kind == PROCESS_EXEC && table->watch_all)
		process = process_add(table, event->pid);
	if (!process)
		return;

	if (event->kind == PROCESS_MAP) {
		/* With a path beyond PATH_MAX, the record says nothing of the file. */
		if (strcmp(event->path, "//toolong") != 0 || !mapping_search(process, event->start))
			process_map(process, event);
	} else if (event->kind == PROCESS_EXEC) {
		process_forget_mappings(process, event->time);
		process->readable = process->awaits_program = true;
		process->leader_exited = false;
	} else {
		process->leader_exited = true;
	}
}

struct process *process_table_find(struct process_table *table, pid_t pid, pid_t tid, uint64_t time)
{
	struct process *process = process_lookup(table, pid);

	if (table->symfs)
		return process;
	if (!process || is_stale(process))
		process = process_table_read(table, pid);
	process->live_tid = tid;
	return process->readable && process->known_since <= time ? process : NULL;
}

bool process_table_watches(const struct process_table *table, pid_t pid)
{
	return process_lookup(table, pid);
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
		HASH_ITER(hh, table->processes, process, next)
			array_append(&pids, process->pid);
		procfs_add_descendants(&pids);
	}
	array_for_each(pid, &pids) {
		process = process_lookup(table, *pid) ?: process_add(table, *pid);
		/* Of all the machine's processes, most will neither run nor fork. */
		if (!table->watch_all && is_stale(process))
			process_table_read(table, *pid);
	}
	table->last_recovery = start;
	table->next_recovery = start + (1 + PAUSE_FACTOR) * (event_clock_now() - start);
}

bool process_table_is_restless(const struct process_table *table, uint64_t now)
{
	return now < MAX(table->last_move, table->images.last_fleeting) + RESTLESS_TIME;
}

void process_table_sweep(struct process_table *table, uint64_t time)
{
	struct process *process, *next;

	HASH_ITER(hh, table->processes, process, next) {
		bool may_have_ended = process->leader_exited || is_stale(process);

		if (process->ended_by && process->ended_by <= time)
			process_remove(table, process);
		else if (!process->ended_by && may_have_ended && process_has_ended(process->pid))
			process->ended_by = event_clock_now();
	}
	image_store_trim(&table->images);
}

size_t process_table_count_running(struct process_table *table)
{
	struct process *process, *next;
	size_t count = 0;

	HASH_ITER(hh, table->processes, process, next)
		count += !process->ended_by && !process_has_ended(process->pid);
	return count;
}

static struct mapping *mapping_find(struct process *process, uint64_t address)
{
	struct mapping *mapping = address_space_find(process->space, address, address + 1);

	/* mremap() makes no event, and nor does another process that shares our memory. */
	if (!mapping && mapping_search(process, address)) {
		process->table->last_move = event_clock_now();
		mapping = address_space_find(process->space, address, address + 1);
	}
	return mapping;
}

static void mapping_pin(const struct process *process, struct mapping *mapping)
{
	struct process_event event = {
		.pid = process->pid,
		.tid = process->live_tid,
		.time = mapping->time,
		.start = mapping->start,
		.end = mapping->end,
		.file = mapping->file,
		.generation = mapping->generation,
		.path = mapping->image->path,
	};

	if (take_replacing(mapping->pin_tried, true))
		return;

	struct image *stand_in = mapping->image;

	mapping->image = image_store_get(&process->table->images, &event, process->parent);
	if (mapping->image)
		mapping->image->executed |= stand_in->executed;
	image_unref(stand_in);
}

static bool region_resolve(struct process *process, uint64_t address, struct code_region *region)
{
	struct mapping *mapping = mapping_find(process, address);

	if (!mapping)
		return false;
	*region = (struct code_region){ .start = mapping->start, .end = mapping->end };

	struct symfs *symfs = process->table->symfs;

	if (mapping->image && mapping->image->fd < 0 && symfs)
		symfs_pin(symfs, mapping->image);
	else if (mapping->image && mapping->image->fd < 0)
		mapping_pin(process, mapping);
	if (take_replacing(mapping->maybe_copy, false) &&
	    (symfs || !mapping_holds_copy(mapping, process->live_tid, address)))
		image_unref(take(mapping->image));

	struct image *image = mapping->image;

	if (!image || (!image_load(image, process->live_tid) && image_is_named_memory(image))) {
		region->owner = process_anonymous(process);
		region->why_none = UNWIND_NO_INFO;
		return true;
	}

	/* Another machine's mappings may start on larger pages, and so in another segment. */
	uint64_t offset = mapping->file_offset + (symfs ? address - mapping->start : 0);
	const GElf_Phdr *segment = image->elf ? image_segment_at_offset(image, offset) : NULL;

	region->owner = image;
	region->bias = mapping->start - mapping->file_offset;
	if (segment) {
		region->bias -= segment->p_vaddr - segment->p_offset;
		region->module = &image->module;
	} else if (image->bare_code) {
		region->module = &image->module;
	} else {
		region->why_none = UNWIND_UNREADABLE_FILE;
	}
	return true;
}

bool process_find_region(void *context, uint64_t address, struct code_region *region)
{
	struct process *process = context;

	for (size_t i = 0; i < RECENT_REGIONS; i++) {
		const struct code_region *recent = &process->recent[i];

		if (address - recent->start < recent->end - recent->start) {
			*region = *recent;
			return true;
		}
	}
	if (!region_resolve(process, address, region))
		return false;
	/* Without a module, or with symfs, the answer depends on more than the mapping. */
	if (region->module && !process->table->symfs)
		process->recent[process->next_recent++ % RECENT_REGIONS] = *region;
	return true;
}

bool process_read_code(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct process *process = context;

	return process_memory_read(process->live_tid, address, bytes, size) ||
	       process_memory_read(process->pid, address, bytes, size);
}
