#include "daemon/sources/bpf/paging.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"

#include "paging.skel.h"

static int program_run(int program, struct bpf_test_run_opts *run)
{
	run->sz = sizeof(*run);
	if (bpf_prog_test_run_opts(program, run) < 0)
		return -errno;
	return (int)run->retval;
}

int paging_learn(struct paging *paging)
{
	struct paging_bpf *bpf = paging_bpf__open_and_load();

	if (!bpf)
		return -errno;
	bpf->bss->paging.shifts[0] = __builtin_ctz(getpagesize());

	int r = program_run(bpf_program__fd(bpf->progs.describe_paging),
			    &(struct bpf_test_run_opts){ 0 });

	if (!r)
		*paging = bpf->bss->paging;
	paging_bpf__destroy(bpf);
	return r;
}

int paging_try(int program)
{
	uint64_t *word = mmap(NULL, sizeof(*word), PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (word == MAP_FAILED)
		return -errno;
	*word = clock_now(CLOCK_REALTIME);

	uint64_t arguments[] = { (uintptr_t)word, *word };

	/* The kernel makes the same page table entry for this as for NUMA balancing. */
	mprotect(word, sizeof(*word), PROT_NONE);

	int r = program_run(program,
			    &(struct bpf_test_run_opts){ .ctx_in = arguments,
							 .ctx_size_in = sizeof(arguments) });

	munmap(word, sizeof(*word));
	return r == true ? 0 : -EPROTO;
}

const char *paging_obstacle(int error)
{
	switch (error) {
	case -EPERM:
		return "the kernel keeps its addresses secret; run with CAP_SYSLOG, and with the sysctl kernel.kptr_restrict below 2";
	case -ENOENT:
		return "the kernel does not name its variables; use one built with CONFIG_KALLSYMS_ALL";
	case -EINVAL:
		return "BPF cannot look up the kernel's variables; use Linux 5.16 or later";
	case -EPROTO:
		return "the kernel's page tables have an unknown form; update unspool";
	default:
		return "the kernel refused a program that reads its page tables; see why with UNSPOOL_DEBUG=1";
	}
}

bool numa_balancing_is_on(void)
{
	scoped(file_drop) FILE *mode = fopen("/proc/sys/kernel/numa_balancing", "re");

	return mode && fgetc(mode) > '0';
}
