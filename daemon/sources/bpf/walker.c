#include "daemon/sources/bpf/walker.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>
#include <sys/pidfd.h>

#include "daemon/base/error.h"
#include "daemon/sources/bpf/kernel_types.h"

#include "walker.skel.h"

struct walker {
	struct walker_bpf *bpf;
};

/* The two objects are made from the same headers, so the maps that they share have one name. */
static int maps_share(struct walker_bpf *bpf, const struct bpf_object *sampler)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, bpf->obj)
	{
		if (bpf_map__is_internal(map) && map != bpf->maps.bss)
			continue;

		const struct bpf_map *shared = bpf_object__find_map_by_name(
			sampler, map == bpf->maps.bss ? ".bss" : bpf_map__name(map));
		int r = 0;

		if (shared && bpf_map__autocreate(shared))
			r = bpf_map__reuse_fd(map, bpf_map__fd(shared));
		else if (shared)
			r = bpf_map__set_autocreate(map, false);
		if (r < 0)
			return r;
	}
	return 0;
}

static int programs_load(struct walker *walker, const struct sampler *sampler)
{
	scoped(kernel_types_deinit) struct kernel_types types;
	int r = kernel_types_init(&types);

	if (r < 0)
		return r;

	struct walker_bpf *bpf = walker->bpf = walker_bpf__open_opts(&types.open_options);

	if (!bpf)
		return -errno;
	bpf->rodata->bpf_config = sampler_config(sampler);
	bpf_program__set_autoload(bpf->progs.follow_module, false);
	bpf_program__set_autoload(bpf->progs.name_kernel_address, false);
	r = bpf_map__set_max_entries(bpf->maps.python_walks, libbpf_num_possible_cpus());
	if (r < 0)
		return r;
	r = maps_share(bpf, sampler_object(sampler));
	if (r < 0)
		return r;
	return kernel_types_load(&types, bpf->skeleton);
}

int walker_open(struct sampler *sampler, struct walker **result)
{
	struct walker *walker = new_object(struct walker);
	int r = programs_load(walker, sampler);

	if (r == 0)
		r = walker_bpf__attach(walker->bpf);
	if (r == 0)
		r = sampler_set_program(sampler, bpf_program__fd(walker->bpf->progs.take_sample));
	if (r < 0) {
		walker_close(walker);
		return error_set(
			r,
			"cannot load the BPF program that reads Python's frames: %m; only native frames are recorded (UNSPOOL_DEBUG=1 shows the details)");
	}
	*result = walker;
	return 0;
}

void walker_close(struct walker *walker)
{
	if (!walker)
		return;
	walker_bpf__destroy(walker->bpf);
	free(walker);
}

void walker_set_recipe(struct walker *walker, pid_t pid, const struct recipe *recipe)
{
	scoped_fd task = pidfd_open(pid, 0);

	/* If this fails for a live process, its next sample shows that, and it is tried again. */
	if (task >= 0)
		bpf_map_update_elem(bpf_map__fd(walker->bpf->maps.recipes), &task, recipe, BPF_ANY);
}
