#include "daemon/process/view.h"

#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/process/symfs.h"
#include "daemon/process/task_memory.h"

#define COPY_CHECK_SIZE 256
#define LONG_WALK_TIME (10 * MILLISECOND)
#define MAX_WALK_CPU_TIME (SECOND / 2)
#define MAX_WALK_TIME (3 * SECOND)

struct process_view process_view_take(struct process *process)
{
	if (!process)
		return (struct process_view){ 0 };
	return (struct process_view){ process, address_space_share(process->space),
				      process->runs_generated_code ? image_ref(process->anonymous)
								   : NULL,
				      process->era, .tid = process->live_tid };
}

void process_view_release(struct process_view *view)
{
	address_space_release(take(view->space));
	image_unref(take(view->anonymous));
}

static struct io_client client_of(const struct process_view *view)
{
	return (struct io_client){ view->tid, view->process->user };
}

/* mremap() makes no event, and nor does another process that shares our memory. */
static struct mapping *mapping_search(struct process_view *view, uint64_t address)
{
	struct process *process = view->process;

	if (view->era != process->era)
		return NULL;
	if (!address_space_find(process->space, address) &&
	    process_search_mapping(process, address))
		process->table->last_move = event_clock_now();
	return address_space_find(process->space, address);
}

/*
 * Programs copy their text to get it onto huge pages, but a JIT may also take a closed library's
 * place.
 */
static bool holds_copy(const struct process_view *view, const struct mapping *mapping,
		       uint64_t address)
{
	const struct image *image = mapping->image;
	const GElf_Phdr *segment =
		image && image->elf ? image_segment_at_offset(image, mapping->file_offset) : NULL;

	if (!segment || !(segment->p_flags & PF_X) || view->process->table->symfs)
		return false;

	uint64_t offset = mapping->file_offset + (address - mapping->start);
	struct span text = elf_segment_bytes(image->elf, segment);
	struct cursor c = cursor_at(&text, offset - segment->p_offset);
	size_t size = MIN(MIN(cursor_left(&c), mapping->end - address), COPY_CHECK_SIZE);
	uint8_t bytes[COPY_CHECK_SIZE];

	if (!task_memory_read(client_of(view), address, bytes, size))
		return image->executed; /* which nobody closes */
	return size && !memcmp(bytes, cursor_take(&c, size), size);
}

/* These return false if a later try may do better. */
static bool mapping_pin(const struct process_view *view, struct mapping *mapping)
{
	const struct process *process = view->process;
	struct image *stand_in = mapping->image, *image;
	struct process_event event = {
		.pid = process->pid,
		.tid = view->tid,
		.parent = process->parent,
		.user = process->user,
		.time = mapping->time,
		.start = mapping->start,
		.end = mapping->end,
		.file = mapping->file,
		.generation = mapping->generation,
		.path = stand_in->path,
	};

	if (!image_store_pin(&process->table->images, &event, &image))
		return false;
	if (image) {
		image->executed |= stand_in->executed;
		image_unref(take_replacing(mapping->image, image));
	}
	return true;
}

static bool mapping_load(const struct process_view *view, struct mapping *mapping)
{
	struct symfs *symfs = view->process->table->symfs;

	if (mapping->image->fd < 0 && symfs)
		symfs_pin(symfs, mapping->image);
	else if (mapping->image->fd < 0 && mapping->file.inode && !mapping_pin(view, mapping))
		return false;
	if (mapping->image->fd < 0 || mapping->image->loaded)
		return true;
	if (symfs || budget_may_open(view->process->user, true))
		image_load_for(mapping->image, client_of(view));
	return mapping->image->loaded;
}

static bool mapping_settle(struct process_view *view, struct mapping *mapping, uint64_t address)
{
	bool is_recorded = view->process->table->symfs;

	if (mapping->image && !mapping->image->loaded &&
	    (view->timed_out || (view->timed_out = !mapping_load(view, mapping))))
		return false;
	if ((take_replacing(mapping->maybe_copy, false) && !holds_copy(view, mapping, address)) ||
	    (mapping->image && image_is_named_memory(mapping->image)))
		image_unref(take(mapping->image));

	const struct image *image = mapping->image;
	/* Another machine's mappings may start on larger pages, and so in another segment. */
	uint64_t offset = mapping->file_offset + (is_recorded ? address - mapping->start : 0);
	const GElf_Phdr *segment =
		image && image->elf ? image_segment_at_offset(image, offset) : NULL;

	mapping->bias = image ? mapping->start - mapping->file_offset : 0;
	if (segment)
		mapping->bias -= segment->p_vaddr - segment->p_offset;
	mapping->has_module = segment || (image && image->bare_code);
	mapping->settled = !is_recorded;
	return true;
}

/* Frames there hold offsets. Once the file is loaded, its image would take those for addresses. */
static struct code_region region_unread(const struct mapping *mapping)
{
	struct image *image = mapping->image;

	if (image->fd >= 0 && !image->stand_in)
		image->stand_in = image_new(IMAGE_FILE, image->path);
	return (struct code_region){ mapping->start, mapping->end,
				     mapping->start - mapping->file_offset,
				     .why_none = UNWIND_UNREADABLE_FILE,
				     .owner = image->stand_in ?: image };
}

static struct image *anonymous_find(const struct process_view *view)
{
	if (view->era != view->process->era)
		return image_new(IMAGE_ANONYMOUS, ANONYMOUS_IMAGE_NAME);
	view->process->runs_generated_code = true;
	return image_ref(process_anonymous(view->process));
}

bool process_find_region(void *context, uint64_t address, struct code_region *region)
{
	struct process_view *view = context;
	struct mapping *mapping = address_space_find(view->space, address);

	if (!mapping || !mapping->settled || !(mapping->image || view->anonymous)) {
		view->was_unusual = true;
		view->left_undone = view->only_reads;
		if (view->only_reads || !(mapping = mapping ?: mapping_search(view, address)))
			return false;
		if (!mapping->settled && !mapping_settle(view, mapping, address)) {
			*region = region_unread(mapping);
			return true;
		}
		if (!mapping->image && !view->anonymous)
			view->anonymous = anonymous_find(view);
	}
	*region = (struct code_region){
		mapping->start,
		mapping->end,
		mapping->bias,
		mapping->has_module ? &mapping->image->module : NULL,
		mapping->image ? UNWIND_UNREADABLE_FILE : UNWIND_NO_INFO,
		mapping->image ?: view->anonymous,
	};
	return true;
}

bool process_is_code(void *context, uint64_t address)
{
	const struct process_view *view = context;

	return address_space_find(view->space, address);
}

bool process_read_code(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct process_view *view = context;
	struct io_client leader = { view->process->pid, view->process->user };

	return task_memory_read(client_of(view), address, bytes, size) ||
	       task_memory_read(leader, address, bytes, size);
}

/* By CPU time, as a busy machine or a cold disk is not the process's fault. That clock is slow. */
bool process_has_time(void *context)
{
	struct process_view *view = context;
	uint64_t elapsed = monotonic_now() - view->started;

	view->was_unusual = true;
	if (elapsed < LONG_WALK_TIME)
		return true;

	uint64_t used = clock_now(CLOCK_THREAD_CPUTIME_ID);

	view->cpu_limit = view->cpu_limit ?: used + MAX_WALK_CPU_TIME;
	return used < view->cpu_limit && elapsed < MAX_WALK_TIME;
}
