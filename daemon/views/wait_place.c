#include "daemon/views/wait_place.h"

#include "daemon/base/text.h"

#define NAME_COUNT 3
#define MAX_NAME_WIDTH 48

static const char *const system_libraries[] = { "libc.so", "libc-2", "libpthread", "ld-musl" };

static bool is_system_frame(const struct profile *profile, const struct named_frame *frame)
{
	const char *file = basename(profile_string(profile, frame->module));

	for (size_t i = 0; i < ARRAY_SIZE(system_libraries); i++) {
		if (text_starts_with(file, system_libraries[i]))
			return true;
	}
	return false;
}

char *wait_place(struct named_stacks *stacks, uint32_t id)
{
	const struct profile *profile = stacks->profile;
	char *text = NULL;

	named_stacks_expand(stacks, id);

	const uint32_t *frames = stacks->stack.items;
	size_t end = stacks->stack.count, user_end;

	while (end && named_stacks_frame(stacks, frames[end - 1])->flags & FRAME_KERNEL)
		end--;
	for (user_end = end;
	     end && is_system_frame(profile, named_stacks_frame(stacks, frames[end - 1]));)
		end--;
	/* A kernel thread has only kernel frames, and a thread of the C library only that
	 * library's. */
	if (!end)
		end = user_end ?: stacks->stack.count;
	else if (end < user_end)
		end++;
	for (size_t i = 0; i < NAME_COUNT && end; i++) {
		uint32_t name = named_stacks_frame(stacks, frames[--end])->name;
		scoped_free char *shortened =
			text_shortened(named_stacks_name(stacks, name), MAX_NAME_WIDTH);

		text_append(&text, " <- ", "%s", shortened);
	}
	return text ?: string_format("[no stack]");
}
