/* Sets up the reading of pages that NUMA balancing hides: see bpf/stack/hidden_pages.h. */
#pragma once

#include <stdbool.h>

#include "bpf/abi.h"

/* No message, as most machines can do without: the errors are for paging_obstacle(). */
int paging_learn(struct paging *paging);
/* Has @program, the sampler's try_paging, read a hidden page of ours. */
int paging_try(int program);

/* The cause of an error of those two, then its cure. */
const char *paging_obstacle(int error);

bool numa_balancing_is_on(void);
