#include "daemon/process/address_space.h"

#include <search.h>
#include <sys/param.h>

struct address_space {
	unsigned int references;
	size_t count;
	void *tree; /* of struct mapping */
};

static int mapping_compare(const void *left, const void *right)
{
	const struct mapping *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

static void mapping_free(void *node)
{
	struct mapping *mapping = node;

	image_unref(mapping->image);
	free(mapping);
}

struct address_space *address_space_share(struct address_space *space)
{
	if (space)
		space->references++;
	return space;
}

void address_space_release(struct address_space *space)
{
	if (!space || --space->references)
		return;
	tdestroy(space->tree, mapping_free);
	free(space);
}

size_t address_space_shared_count(const struct address_space *space)
{
	return space && space->references > 1 ? space->count : 0;
}

struct mapping *address_space_find(const struct address_space *space, uint64_t start, uint64_t end)
{
	struct mapping key = { .start = start, .end = end };
	struct mapping **found = space ? tfind(&key, &space->tree, mapping_compare) : NULL;

	return found ? *found : NULL;
}

/* Inserts the part [@start, @end) of @whole, if that is not empty. Nothing there may overlap it. */
static void part_insert(struct address_space *space, const struct mapping *whole, uint64_t start,
			uint64_t end)
{
	if (start >= end || space->count >= ADDRESS_SPACE_MAX_MAPPINGS)
		return;

	struct mapping *part = new_object(struct mapping);

	*part = *whole;
	part->start = start;
	part->end = end;
	part->file_offset += start - whole->start;
	if (part->image)
		image_ref(part->image);
	allocated(tsearch(part, &space->tree, mapping_compare));
	space->count++;
}

static void node_copy(const void *node, VISIT visit, void *destination)
{
	const struct mapping *mapping = *(const struct mapping *const *)node;

	if (visit == postorder || visit == leaf)
		part_insert(destination, mapping, mapping->start, mapping->end);
}

static struct address_space *unshare_space(struct address_space *shared)
{
	if (shared && shared->references == 1)
		return shared;

	struct address_space *own = new_object(struct address_space);

	own->references = 1;
	if (shared)
		twalk_r(shared->tree, node_copy, own);
	address_space_release(shared);
	return own;
}

static int address_compare(const void *left, const void *right)
{
	return mapping_compare(*(struct mapping *const *)left, *(struct mapping *const *)right);
}

void address_space_map(struct address_space **shared, struct mapping mapping)
{
	struct address_space *space = *shared = unshare_space(*shared);
	scoped_free ARRAY(struct mapping *) covered = { 0 };
	struct mapping *old;

	while (mapping.start < mapping.end &&
	       (old = address_space_find(space, mapping.start, mapping.end))) {
		tdelete(old, &space->tree, mapping_compare);
		space->count--;
		part_insert(space, old, old->start, mapping.start);
		part_insert(space, old, mapping.end, old->end);
		array_append(&covered, old);
	}
	array_sort(&covered, address_compare);

	uint64_t next = mapping.start;

	array_for_each(item, &covered) {
		old = *item;
		if (old->image && !mapping.image) {
			part_insert(space, &mapping, next, old->start);
			old->maybe_copy = true;
			next = MIN(old->end, mapping.end);
			part_insert(space, old, MAX(old->start, mapping.start), next);
		}
		mapping_free(old);
	}
	part_insert(space, &mapping, next, mapping.end);
	image_unref(mapping.image);
}
