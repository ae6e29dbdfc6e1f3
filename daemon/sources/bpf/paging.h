/* Sets up the reading of pages that NUMA balancing hides: see bpf/stack/hidden_pages.h. */
#pragma once

#include <stdbool.h>

#include "bpf/abi.h"

/* These two leave no message, since most machines need neither. See paging_obstacle(). */
int paging_learn(struct paging *paging);
/* Makes @program, the sampler's try_paging, read a hidden page of this process. */
int paging_try(int program);

/* Describes an error of paging_learn() or paging_try(): the cause, and then the cure. */
const char *paging_obstacle(int error);

/* With one memory node, only Arm's CPUs hide pages, unless someone has turned balancing on. */
bool pages_may_be_hidden(void);
bool numa_balancing_is_on(void);
