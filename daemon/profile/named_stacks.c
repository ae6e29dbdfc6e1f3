#include "daemon/profile/named_stacks.h"

void named_stacks_deinit(struct named_stacks *stacks)
{
	intern_deinit(&stacks->names);
	intern_deinit(&stacks->frames);
	free(stacks->by_location.items);
	free(stacks->starts);
	free(stacks->stack.items);
}

void named_stacks_split(struct named_stacks *stacks)
{
	scoped(intern_deinit) struct intern shared =
		take_replacing(stacks->frames, (struct intern){ 0 });

	for (size_t at = 0; at < stacks->by_location.count; at++) {
		uint32_t *id = &stacks->by_location.items[at];
		struct {
			struct named_frame frame;
			uint32_t index;
		} key = { *(const struct named_frame *)intern_key(&shared, *id), at };

		*id = intern_add(&stacks->frames, &key, sizeof(key));
	}
}

void named_stacks_expand(struct named_stacks *stacks, uint32_t id)
{
	const struct profile_sample *sample = profile_sample(stacks->profile, id);
	size_t count = 0;

	for (size_t i = 0; i < sample->depth; i++)
		count += stacks->starts[sample->locations[i] + 1] -
			 stacks->starts[sample->locations[i]];
	stacks->stack.count = 0;

	uint32_t *out = array_extend(&stacks->stack, count);

	for (size_t i = sample->depth; i--;) {
		const size_t *start = &stacks->starts[sample->locations[i]];

		for (size_t at = start[0]; at < start[1]; at++)
			*out++ = stacks->by_location.items[at];
	}
}
