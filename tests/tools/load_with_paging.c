/*
 * load_with_paging LEVELS: exits with 0 if the kernel accepts the sampler that reads page tables.
 *
 * A kernel that does not name its variables is otherwise never shown that program. The linker sends
 * the product's calls of paging_learn() and paging_try() here. The layout is made up, so nothing
 * that uses it is run.
 */
#include <stdlib.h>

#include "daemon/sources/bpf/paging.h"
#include "daemon/sources/bpf/sampler.h"

typeof(paging_learn) __wrap_paging_learn;
typeof(paging_try) __wrap_paging_try;

static uint8_t levels;

int __wrap_paging_learn(struct paging *paging)
{
	*paging = (struct paging){ .user_end = UINT64_C(1) << 47,
				   .levels = levels,
				   .shifts = { 12, 21, 30, 39, 48, 57 } };
	return 0;
}

int __wrap_paging_try(int program)
{
	return program < 0 ? program : 0;
}

int main(int argc, char **argv)
{
	struct capture_options options = { .scope = SCOPE_PROCESSES,
					   .frequency = 1,
					   .max_stack = DEFAULT_MAX_STACK,
					   .kernel_frames = true,
					   .expects_hidden_pages = true };
	struct sampler *sampler;

	levels = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
	if (!levels || sampler_open(&options, &sampler) < 0)
		return 2;

	bool is_refused = sampler_paging_error(sampler);

	sampler_close(sampler);
	return is_refused;
}
