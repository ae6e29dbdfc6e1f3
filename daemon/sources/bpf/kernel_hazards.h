/* Faults of some kernels that the sampler can trigger, and that no probe can find safely. */
#pragma once

#include <stdbool.h>
#include <sys/utsname.h>

/*
 * With hardened usercopy, a BPF read of user memory from an interrupt can deadlock on the vmap
 * lock. The fault came with Linux 5.19, and was fixed in 6.1.36, 6.3.10 and 6.4.
 */
bool kernel_can_deadlock_on_user_reads(const struct utsname *kernel);

/* Fails if sampling could hang the running kernel. */
int kernel_hazards_check(void);
