#include "daemon/sources/bpf/group.h"

#include <bpf/bpf.h>

#include "daemon/base/text.h"

void bpf_group_deinit(struct bpf_group *group)
{
	free(group->objects.items);
	free(group->routes.items);
	*group = (struct bpf_group){ 0 };
}

void bpf_object_load_none(struct bpf_object *object)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object)
		bpf_program__set_autoload(program, false);
}

static const struct bpf_map *map_find(const struct bpf_group *group, const char *name)
{
	array_for_each(object, &group->objects) {
		const struct bpf_map *map = bpf_object__find_map_by_name(*object, name);

		if (map)
			return map;
	}
	return NULL;
}

static int map_prepare(const struct bpf_group *group, struct bpf_map *map)
{
	const char *name = bpf_map__name(map);
	bool is_variables = bpf_map__is_internal(map) && text_ends_with(name, ".bss");

	if (bpf_map__is_internal(map) && !is_variables)
		return 0;

	const struct bpf_map *shared = map_find(group, is_variables ? ".bss" : name);

	if (shared)
		return bpf_map__autocreate(shared) ? bpf_map__reuse_fd(map, bpf_map__fd(shared))
						   : bpf_map__set_autocreate(map, false);
	/* An array without a size has an entry for each slot. */
	if (bpf_map__type(map) == BPF_MAP_TYPE_ARRAY && !bpf_map__max_entries(map))
		return bpf_map__set_max_entries(map, group->config.cpu_count +
							     group->config.spare_slots);
	return 0;
}

int bpf_group_load(struct bpf_group *group, const struct kernel_types *types,
		   struct bpf_object_skeleton *skeleton)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, *skeleton->obj) {
		int r = map_prepare(group, map);

		if (r < 0)
			return r;
	}

	int r = kernel_types_load(types, skeleton);

	if (r == 0)
		array_append(&group->objects, *skeleton->obj);
	return r;
}

int route_set(const struct route *route, const struct bpf_program *program)
{
	uint32_t only = 0;
	int fd = bpf_program__fd(program);

	return bpf_map_update_elem(route->map, &only, &fd, BPF_ANY);
}

int bpf_group_route(struct bpf_group *group, const struct bpf_map *map,
		    const struct bpf_program *program)
{
	struct route route = { bpf_program__name(program), bpf_map__fd(map) };

	array_append(&group->routes, route);
	return route_set(&route, program);
}

uint64_t *bpf_group_counts(const struct bpf_group *group, enum counter counter)
{
	uint64_t *values = new_array(uint64_t, group->config.cpu_count);
	uint32_t key = counter;

	bpf_map_lookup_elem(bpf_map__fd(map_find(group, "counters")), &key, values);
	return values;
}

uint64_t bpf_group_count(const struct bpf_group *group, enum counter counter)
{
	scoped_free uint64_t *values = bpf_group_counts(group, counter);
	uint64_t sum = 0;

	for (uint32_t cpu = 0; cpu < group->config.cpu_count; cpu++)
		sum += values[cpu];
	return sum;
}
