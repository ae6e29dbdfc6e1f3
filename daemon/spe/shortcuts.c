#include "daemon/spe/shortcuts.h"

#include "daemon/base/memory.h"

#define MIN_BITS 11
#define MAX_BITS 19
#define PLACES_PER_ITEM 16

void shortcuts_reserve(struct shortcuts *shortcuts, size_t count)
{
	if (shortcuts->bits == MAX_BITS ||
	    (shortcuts->items && !(PLACES_PER_ITEM * count >> shortcuts->bits)))
		return;

	struct shortcuts old = *shortcuts;

	shortcuts->bits = old.items ? old.bits + 2 : MIN_BITS;
	shortcuts->items = new_array(struct shortcut, (size_t)1 << shortcuts->bits);
	for (size_t i = 0; old.items && i < (size_t)1 << old.bits; i++)
		*shortcut_place(shortcuts, &old.items[i].key) = old.items[i];
	free(old.items);
}
