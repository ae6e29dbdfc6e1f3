#include "daemon/sources/spe/shortcuts.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "daemon/base/memory.h"

#define MIN_BITS 13
#define MAX_BITS 19
#define PLACES_PER_ITEM 3
#define CACHE_LINE 64
#define HUGE_PAGE (2 << 20)

static size_t place_count(const struct shortcuts *shortcuts)
{
	return ((size_t)1 << shortcuts->bits) + SHORTCUT_MAX_PROBES;
}

/* On small pages, nearly every look-up in a large table would miss the TLB. */
static struct shortcut *places_allocate(size_t count)
{
	size_t size = count * sizeof(struct shortcut);
	size_t alignment = size < HUGE_PAGE ? CACHE_LINE : HUGE_PAGE;
	void *places = allocated(aligned_alloc(alignment, roundup(size, alignment)));

	if (alignment == HUGE_PAGE)
		madvise(places, size, MADV_HUGEPAGE);
	return memset(places, 0, size);
}

void shortcuts_reserve(struct shortcuts *shortcuts, size_t count, uint64_t era)
{
	if (shortcuts->bits == MAX_BITS ||
	    (shortcuts->items && !(PLACES_PER_ITEM * count >> shortcuts->bits)))
		return;

	struct shortcuts old = *shortcuts;

	shortcuts->bits = old.items ? old.bits + 1 : MIN_BITS;
	shortcuts->items = places_allocate(place_count(shortcuts));
	for (size_t i = 0; old.items && i < place_count(&old); i++) {
		if (old.items[i].era == era)
			*shortcut_find(shortcuts, &old.items[i].key, era) = old.items[i];
	}
	free(old.items);
}
