#include "daemon/binary/jitdump/timeline.h"

#include <search.h>
#include <sys/param.h>

#include "daemon/base/memory.h"

/* A lookup gives up if its address has been reused this often since the time that it asks about. */
#define MAX_LOOKUP_STEPS 4096
/* A range in the tree also takes a node of glibc's, and the headers of two allocations. */
#define RANGE_BYTES (sizeof(struct jit_range) + 56)

struct jit_range {
	uint64_t start, end;
	struct jit_load *load; /* a reference */
};

static size_t total_bytes;

static void bytes_count(struct jit_timeline *timeline, ssize_t change)
{
	timeline->bytes += change;
	total_bytes += change;
}

/* Ranges that overlap are equal, so a search finds one of the ranges that its key touches. */
static int range_compare(const void *left, const void *right)
{
	const struct jit_range *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

static struct jit_range range_make(struct jit_timeline *timeline, struct jit_load *load,
				   uint64_t start, uint64_t end)
{
	load->references++;
	bytes_count(timeline, RANGE_BYTES);
	return (struct jit_range){ start, end, load };
}

/* The list keeps a load alive for as long as it has `replaced`, so this need not recurse. */
static void load_unref(struct jit_timeline *timeline, struct jit_load *load)
{
	if (--load->references)
		return;
	bytes_count(timeline, -(ssize_t)sizeof(*load));
	timeline->bytes -= load->function ? load->function->bytes : 0;
	jit_function_unref(load->function);
	free(load);
}

static void range_release(struct jit_timeline *timeline, const struct jit_range *range)
{
	bytes_count(timeline, -(ssize_t)RANGE_BYTES);
	load_unref(timeline, range->load);
}

static void present_add(struct jit_timeline *timeline, struct jit_load *load, uint64_t start,
			uint64_t end)
{
	if (start >= end)
		return;

	struct jit_range *range = new_object(struct jit_range);

	*range = range_make(timeline, load, start, end);
	allocated(tsearch(range, &timeline->present, range_compare));
}

/* Takes one range that overlaps @key out of the tree. Returns false if there is none. */
static bool present_take(struct jit_timeline *timeline, const struct jit_range *key,
			 struct jit_range *taken)
{
	struct jit_range **found = tfind(key, &timeline->present, range_compare);

	if (!found)
		return false;

	scoped_free struct jit_range *range = *found;

	tdelete(range, &timeline->present, range_compare);
	*taken = *range;
	return true;
}

void jit_timeline_add(struct jit_timeline *timeline, const struct jit_load *model)
{
	struct jit_load *load = new_object(struct jit_load);
	const struct jit_range key = { .start = model->start, .end = model->end };
	ARRAY(struct jit_range) replaced = { 0 };
	struct jit_range old;

	*load = (struct jit_load){ model->start, model->end, model->time, model->index,
				   .function = model->function };
	bytes_count(timeline, sizeof(*load));
	timeline->bytes += load->function ? load->function->bytes : 0;
	while (present_take(timeline, &key, &old)) {
		present_add(timeline, old.load, old.start, load->start);
		present_add(timeline, old.load, load->end, old.end);
		old.start = MAX(old.start, load->start);
		old.end = MIN(old.end, load->end);
		array_append(&replaced, old);
	}
	present_add(timeline, load, load->start, load->end);
	load->is_first = !replaced.count;
	if (!replaced.count)
		return;

	array_sort(&replaced, range_compare);
	load->replaced = allocated(reallocarray(replaced.items, replaced.count, sizeof(old)));
	load->replaced_count = replaced.count;
	load->references++;
	*(timeline->oldest ? &timeline->newest->next : &timeline->oldest) = load;
	timeline->newest = load;
	timeline->has_reuse = true;
}

const struct jit_load *jit_timeline_find(const struct jit_timeline *timeline, uint64_t address,
					 uint64_t time)
{
	const struct jit_range key = { .start = address, .end = address + 1 };
	struct jit_range **found = key.end ? tfind(&key, &timeline->present, range_compare) : NULL;
	const struct jit_range *range = found ? *found : NULL;

	for (int i = 0; range && i < MAX_LOOKUP_STEPS; i++) {
		const struct jit_load *load = range->load;

		if (load->time <= time)
			return load;
		if (!load->replaced)
			break;
		range = bsearch(&key, load->replaced, load->replaced_count, sizeof(key),
				range_compare);
	}
	return NULL;
}

void jit_timeline_forget(struct jit_timeline *timeline, uint64_t time)
{
	while (timeline->oldest && timeline->oldest->time <= time) {
		struct jit_load *load = take_replacing(timeline->oldest, timeline->oldest->next);

		for (size_t i = 0; i < load->replaced_count; i++)
			range_release(timeline, &load->replaced[i]);
		free(take(load->replaced));
		load_unref(timeline, load);
	}
}

void jit_timeline_deinit(struct jit_timeline *timeline)
{
	struct jit_range range;

	jit_timeline_forget(timeline, UINT64_MAX);
	while (present_take(timeline, &(struct jit_range){ .end = UINT64_MAX }, &range))
		range_release(timeline, &range);
	*timeline = (struct jit_timeline){ 0 };
}

size_t jit_timelines_bytes(void)
{
	return total_bytes + jit_functions_bytes();
}
