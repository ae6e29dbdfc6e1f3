/*
 * The BPF objects of one run. They are made from the same headers, and a map that an object has in
 * common with an earlier one is shared.
 *
 * Each hook reaches the program that takes its sample by a tail call, which is called a route. So
 * that program can be replaced without losing a sample: see walker.h.
 */
#pragma once

#include "bpf/abi.h"
#include "daemon/base/memory.h"
#include "daemon/sources/bpf/kernel_types.h"

struct route {
	const char *program; /* its name */
	int map;
};

/* It borrows the objects, the first of which is the sampler. */
struct bpf_group {
	struct bpf_config config;
	struct bpf_variables *variables;
	ARRAY(const struct bpf_object *) objects;
	ARRAY(struct route) routes;
};

void bpf_group_deinit(struct bpf_group *group);

/* Marks no program of @object for loading. */
void bpf_object_load_none(struct bpf_object *object);

/*
 * These functions leave no message. The first loads an object that was opened with @types, and
 * whose `bpf_config` is the group's.
 */
int bpf_group_load(struct bpf_group *group, const struct kernel_types *types,
		   struct bpf_object_skeleton *skeleton);

/* Makes the tail call through @map go to @program. */
int bpf_group_route(struct bpf_group *group, const struct bpf_map *map,
		    const struct bpf_program *program);
int route_set(const struct route *route, const struct bpf_program *program);

/* Reads the counter's value on each possible CPU. The caller frees the array. */
uint64_t *bpf_group_counts(const struct bpf_group *group, enum counter counter);
uint64_t bpf_group_count(const struct bpf_group *group, enum counter counter);
