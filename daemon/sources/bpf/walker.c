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

static struct bpf_program *program_of(const struct walker *walker, const struct route *route)
{
	return bpf_object__find_program_by_name(walker->bpf->obj, route->program);
}

static int programs_load(struct walker *walker, struct bpf_group *group)
{
	scoped(kernel_types_deinit) struct kernel_types types;
	int r = kernel_types_init(&types);

	if (r < 0)
		return r;

	struct walker_bpf *bpf = walker->bpf = walker_bpf__open_opts(&types.open_options);

	if (!bpf)
		return -errno;
	bpf->rodata->bpf_config = group->config;
	bpf_object_load_none(bpf->obj);
	bpf_program__set_autoload(bpf->progs.inherit_recipe, true);
	bpf_program__set_autoload(bpf->progs.drop_recipe, true);
	array_for_each(route, &group->routes) {
		bpf_program__set_autoload(program_of(walker, route), true);
		bpf_program__set_autoattach(program_of(walker, route), false);
	}
	r = bpf_group_load(group, &types, bpf->skeleton);
	if (r < 0)
		return r;
	/* No later object shares its maps. */
	group->objects.count--;
	return walker_bpf__attach(bpf);
}

int walker_open(struct sampler *sampler, struct walker **result)
{
	struct walker *walker = new_object(struct walker);
	struct bpf_group *group = sampler_group(sampler);
	int r = programs_load(walker, group);

	array_for_each(route, &group->routes)
		r = r < 0 ? r : route_set(route, program_of(walker, route));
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

bool walker_find_recipe(struct walker *walker, pid_t pid, struct recipe *recipe)
{
	scoped_fd task = walker ? pidfd_open(pid, 0) : -1;

	return task >= 0 &&
	       bpf_map_lookup_elem(bpf_map__fd(walker->bpf->maps.recipes), &task, recipe) == 0;
}
