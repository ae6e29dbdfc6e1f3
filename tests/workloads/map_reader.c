/* map_reader SECONDS: reads a BPF map of its own. The kernel runs no sampler during a lookup. */
#include <err.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

static char value[256 << 10];

int main(int argc, char **argv)
{
	union bpf_attr create = { .map_type = BPF_MAP_TYPE_ARRAY,
				  .key_size = sizeof(uint32_t),
				  .value_size = sizeof(value),
				  .max_entries = 1 };
	uint32_t key = 0;
	int map = (int)syscall(SYS_bpf, BPF_MAP_CREATE, &create, sizeof(create));
	static union bpf_attr lookup;
	struct work work;

	lookup.map_fd = map;
	lookup.key = (uintptr_t)&key;
	lookup.value = (uintptr_t)value;
	work_begin(&work);
	do {
		for (int i = 0; i < 20; i++) {
			if (syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &lookup, sizeof(lookup)) < 0)
				err(1, "reading the map");
		}
	} while (!work_lasted(&work, argument(argv, 1)));
	work_end(&work);
	return 0;
}
