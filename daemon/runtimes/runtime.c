#include "daemon/runtimes/runtime.h"

#include "daemon/base/memory.h"

static const struct runtime *const runtimes[] = {
	&go_runtime,
};

void runtimes_prepare_walk(const struct span sections[SECTION_COUNT], struct unwind_input *input)
{
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		const struct span *section = &sections[runtimes[i]->tag];

		if (section->size)
			runtimes[i]->prepare_walk(section, &input->runtime);
	}
}
