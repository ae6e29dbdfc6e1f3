#include "daemon/process/process.h"

#include "daemon/base/clock.h"
#include "daemon/binary/jit_file.h"
#include "daemon/os/procfs.h"
#include "daemon/process/process_table.h"
#include "daemon/process/task_memory.h"

/* The pause after a search of /proc that did not find the address. */
#define FRUITLESS_SEARCH_PAUSE SECOND
/* Work that takes longer has opened something, and is worth a look at who pays for it. */
#define COSTLY_EVENT_TIME (MILLISECOND / 20)

void process_forget_mappings(struct process *process, uint64_t time)
{
	address_space_release(take(process->space));
	image_unref(take(process->anonymous));
	process->runs_generated_code = false;
	process->known_since = process->read_until = time;
	process->era++;
}

void process_reset(struct process *process)
{
	process_forget_mappings(process, 0);
	*process = (struct process){ .pid = process->pid,
				     .live_tid = process->pid,
				     .table = process->table,
				     .era = process->era,
				     .hh = process->hh };
	process->table->added++;
}

bool process_is_over_budget(struct process *process, uint64_t now)
{
	return process->table->rations && budget_is_spent(&process->budget, process->user, now);
}

static void process_charge_since(struct process *process, uint64_t start)
{
	uint64_t end = monotonic_now();

	if (end - start > COSTLY_EVENT_TIME)
		process->user = task_user(process->live_tid, process->user);
	budget_charge(&process->budget, process->user, end, end - start, 0);
}

static void jit_map_seek(struct process *process, bool is_needed)
{
	struct image *image = process->anonymous;

	if (!image->is_counted && !process->table->symfs &&
	    budget_may_open(process->user, is_needed)) {
		image_count(image, process->user);
		image->jit = jit_file_new(process->pid, process->live_tid, process->parent);
	}
	if (image->jit)
		jit_file_poll(image->jit);
}

/*
 * The way to its JIT map must be found while the process lives. The map's size must be noted before
 * sampling begins, since that is what shows which of its lines are older than the samples.
 */
struct image *process_anonymous(struct process *process)
{
	process->anonymous = process->anonymous ?: image_new(IMAGE_ANONYMOUS, ANONYMOUS_IMAGE_NAME);
	jit_map_seek(process, process->runs_generated_code);
	return process->anonymous;
}

/* perf calls anonymous memory "//anon". In /proc it has no name, or one that its process chose. */
static bool may_hold_generated_code(const struct process_event *event, const struct image *image)
{
	if (image)
		return event->maybe_copy || image_is_named_memory(image);
	return !*event->path || !strcmp(event->path, "//anon") ||
	       !strncmp(event->path, "[anon", strlen("[anon"));
}

static void process_map(void *context, const struct process_event *reported)
{
	struct process *process = context;
	struct process_event own = *reported, *event = &own;

	own.parent = process->parent;
	own.user = process->user;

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
						  : image_store_get(images, event),
	};

	process->live_tid = event->tid;
	if (!process->table->pin_late && may_hold_generated_code(event, mapping.image))
		process_anonymous(process);
	/* The kernel maps the program first, and below its libraries. */
	if (mapping.image && event->file.inode && take_replacing(process->awaits_program, false))
		mapping.image->executed = true;
	address_space_map(&process->space, mapping);
}

bool process_search_mapping(struct process *process, uint64_t address)
{
	uint64_t start = event_clock_now();

	if (process->table->symfs || start < process->next_search || !address)
		return false;

	bool found = task_mappings_read((struct io_client){ process->pid, process->user }, address,
					process_map, process) > 0;
	uint64_t end = event_clock_now();

	process->next_search =
		end + (found ? PAUSE_FACTOR * (end - start) : FRUITLESS_SEARCH_PAUSE);
	return found;
}

void process_read(struct process *process)
{
	pid_t pid = process->pid;

	process_forget_mappings(process, event_clock_now());
	process->ended_by = 0;
	process->awaits_program = true;
	process->is_stranger = false;
	process->user = task_user(pid, process->user);

	int count = task_mappings_read((struct io_client){ pid, process->user }, 0, process_map,
				       process);

	process->read_until = event_clock_now();
	if (count < 0)
		process->known_since = 0;
	process->readable = count > 0;
	process->leader_exited |= !process->readable || process->live_tid != pid;
}

bool process_is_stale(const struct process *process)
{
	return process->known_since <= process->table->last_loss;
}

bool process_is_known_at(const struct process *process, uint64_t time)
{
	return process->readable && process->read_until <= time;
}

void process_read_at_own_cost(struct process *process)
{
	uint64_t start = monotonic_now();

	if (process_is_over_budget(process, start))
		return;
	process_read(process);
	process_charge_since(process, start);
}

void process_apply_mapping(struct process *process, const struct process_event *event)
{
	uint64_t start = monotonic_now();

	/* To start afresh from /proc also rids it of the mappings that are gone. */
	if (process_is_over_budget(process, start) ||
	    address_space_count(process->space) >= ADDRESS_SPACE_MAX_MAPPINGS) {
		process_forget_mappings(process, 0);
		return;
	}
	/* With a path beyond PATH_MAX, the record says nothing of the file. */
	if (strcmp(event->path, "//toolong") != 0 || !process_search_mapping(process, event->start))
		process_map(process, event);
	process_charge_since(process, start);
}

bool process_meet(struct process *process, pid_t tid, uint64_t time)
{
	if (process_is_stale(process))
		process_read_at_own_cost(process);
	process->live_tid = tid;
	if (process->runs_generated_code) {
		uint64_t start = monotonic_now();

		jit_map_seek(process, true);
		process_charge_since(process, start);
	}
	return !process_is_stale(process) && process_is_known_at(process, time);
}
