#include "daemon/sources/bpf/paging.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/sources/bpf/group.h"

#include "paging.skel.h"

static int program_run(int program, struct bpf_test_run_opts *run)
{
	run->sz = sizeof(*run);
	if (bpf_prog_test_run_opts(program, run) < 0)
		return -errno;
	return (int)run->retval;
}

static void paging_bpf_drop(struct paging_bpf **bpf)
{
	paging_bpf__destroy(*bpf);
}

/* Runs the program of that name until it is done. Gives -EINVAL if the kernel cannot have it. */
static int paging_learn_with(const char *name, struct paging *paging)
{
	scoped(paging_bpf_drop) struct paging_bpf *bpf = paging_bpf__open();

	if (!bpf)
		return -errno;

	struct bpf_program *program = bpf_object__find_program_by_name(bpf->obj, name);

	if (!program)
		return -EINVAL;
	bpf_object_load_none(bpf->obj);
	bpf_program__set_autoload(program, true);
	bpf->bss->paging.shifts[0] = __builtin_ctz(getpagesize());

	int r = paging_bpf__load(bpf);

	if (r < 0)
		return r;
	do
		r = program_run(bpf_program__fd(program), &(struct bpf_test_run_opts){ 0 });
	while (r > 0);
	if (!r)
		*paging = bpf->bss->paging;
	return r;
}

int paging_learn(struct paging *paging)
{
	int r = paging_learn_with("describe_paging", paging);

	return r == -EINVAL ? paging_learn_with("search_paging", paging) : r;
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

bool pages_may_be_hidden(void)
{
#ifdef __aarch64__
	return true;
#else
	scoped(file_drop) FILE *nodes = fopen("/sys/devices/system/node/possible", "re");
	char list[4];

	return numa_balancing_is_on() ||
	       (nodes && fgets(list, sizeof(list), nodes) && strcmp(list, "0\n") != 0);
#endif
}

bool numa_balancing_is_on(void)
{
	scoped(file_drop) FILE *mode = fopen("/proc/sys/kernel/numa_balancing", "re");

	return mode && fgetc(mode) > '0';
}
