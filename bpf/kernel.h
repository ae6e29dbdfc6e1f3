/*
 * The few kernel types and fields that the programs use. CO-RE finds each field in the running
 * kernel, so one object serves every version, and building needs no kernel's headers or BTF.
 */
#pragma once

#include <stdbool.h>

#include "bpf/abi.h"

/* For libbpf's headers. */
typedef uint8_t __u8;
typedef uint16_t __u16, __be16;
typedef uint32_t __u32, __be32, __wsum;
typedef uint64_t __u64;
typedef int __s32;
typedef long __s64;

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* uapi/linux/bpf.h */
enum {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_PROG_ARRAY = 3,
	BPF_MAP_TYPE_PERF_EVENT_ARRAY = 4,
	BPF_MAP_TYPE_PERCPU_ARRAY = 6,
	BPF_MAP_TYPE_CGROUP_ARRAY = 8,
	BPF_MAP_TYPE_RINGBUF = 27,
	BPF_MAP_TYPE_TASK_STORAGE = 29,

	BPF_F_NO_PREALLOC = 1,
	BPF_LOCAL_STORAGE_GET_F_CREATE = 1,
	BPF_RB_AVAIL_DATA = 0,
	BPF_RB_NO_WAKEUP = 1,
	BPF_RB_FORCE_WAKEUP = 2,
};

/* linux/sched.h, linux/pid_namespace.h and uapi/asm-generic/signal-defs.h */
#define PF_EXITING 0x00000004
#define PF_IO_WORKER 0x00000010
/* From Linux 6.4 on, this marks workers such as vhost's. Until 5.17 it marked a module's loader. */
#define PF_USER_WORKER 0x00004000
#define PF_KTHREAD 0x00200000
#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED 0x4
#define TASK_TRACED 0x8
#define TASK_PARKED 0x40
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400
#define TASK_FROZEN 0x8000
#define MAX_RT_PRIO 100
#define MAX_PID_NS_LEVEL 32
#define SA_ONSTACK 0x08000000

#define RELOCATED __attribute__((preserve_access_index))

struct inode {
	void *i_sb;
	unsigned long i_ino;
	uint32_t i_generation;
} RELOCATED;

struct file {
	struct inode *f_inode;
} RELOCATED;

struct xol_area {
	unsigned long vaddr;
} RELOCATED;

struct uprobes_state {
	struct xol_area *xol_area;
} RELOCATED;

struct return_instance {
	unsigned long stack, orig_ret_vaddr;
	struct return_instance *next;
} RELOCATED;

struct uprobe_task {
	unsigned long vaddr, xol_vaddr;
	void *active_uprobe;
	struct return_instance *return_instances;
} RELOCATED;

struct mm_struct {
	void *pgd;
	struct uprobes_state uprobes_state;
	unsigned long start_stack, brk;
	unsigned long exec_vm, stack_vm;
	struct file *exe_file;
} RELOCATED;

struct ns_common {
	unsigned int inum;
} RELOCATED;

struct pid_namespace {
	struct ns_common ns;
} RELOCATED;

/* This has not changed since pid namespaces began, and so needs no relocation. */
struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
} RELOCATED;

struct rq {
	uint64_t prev_steal_time_rq; /* with CONFIG_PARAVIRT_TIME_ACCOUNTING */
} RELOCATED;

struct cfs_rq {
	struct rq *rq;
	int throttle_count; /* with CONFIG_CFS_BANDWIDTH */
} RELOCATED;

struct sched_entity {
	struct cfs_rq *cfs_rq; /* with CONFIG_FAIR_GROUP_SCHED; every task has one */
} RELOCATED;

struct hrtimer {
	long _softexpires;
} RELOCATED;

struct hw_perf_event {
	struct hrtimer hrtimer;
} RELOCATED;

struct perf_event {
	struct hw_perf_event hw;
} RELOCATED;

struct bpf_perf_event_data_kern {
	struct perf_event *event;
} RELOCATED;

struct restart_block {
	void *fn;
} RELOCATED;

struct kernfs_node {
	uint64_t id;
} RELOCATED;

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
} RELOCATED;

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
} RELOCATED;

struct css_set {
	struct cgroup *dfl_cgrp;
} RELOCATED;

struct cred {
	struct {
		uint32_t val;
	} uid;
} RELOCATED;

/* Each architecture's file defines its own view of `thread`, as a flavour of this type. */
struct task_struct {
	unsigned int flags;
	unsigned int __state;
	unsigned int in_execve : 1, in_iowait : 1, frozen : 1;
	int on_cpu;	/* with CONFIG_SMP */
	bool throttled; /* from Linux 6.18 on */
	int prio;
	struct uprobe_task *utask; /* with CONFIG_UPROBES */
	struct css_set *cgroups;
	const struct cred *real_cred;
	int pid, tgid;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	char comm[COMM_SIZE];
	unsigned long sas_ss_sp, sas_ss_size;
	struct restart_block restart_block;
	struct sched_entity se;
	unsigned long nvcsw, nivcsw;
} RELOCATED;

struct sigaction {
	unsigned long sa_flags;
} RELOCATED;

struct k_sigaction {
	struct sigaction sa;
} RELOCATED;
