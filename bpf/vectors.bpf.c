// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reads x86's vector registers. This object is loaded only if some are asked for. take_sample()
 * then makes a tail call to it after each sample of user mode.
 *
 * At that point they are live in the CPU, where BPF cannot read them. A patched kernel has a
 * function that can. A stock one puts them in memory only when it switches the task out, so a
 * real-time thread on this CPU is woken to force that, and they are read when the task comes back.
 */
#include "bpf/arch/x86_64.h"
#include "bpf/ring.h"

char LICENSE[] SEC("license") = "GPL";

#define BPF_F_CURRENT_CPU 0xffffffff

#define PT_REGS_FLAGS 18
#define FLAGS_RESUME 0x10000
/*
 * The switch must come this soon. Equal registers alone do not show that the task has not run on,
 * as a loop may change no general register.
 */
#define MAX_SWITCH_DELAY 1000000 /* nanoseconds */
#define MAX_DUPLICATE_DELAY 100000
#define MAX_PREEMPTED_TASKS 16384

struct fpstate {
	unsigned int size;
	union fpregs_state {
		char first;
	} regs;
} RELOCATED;

struct fpu {
	struct fpstate *fpstate;
	union fpregs_state state; /* before Linux 5.16 */
} RELOCATED;

struct thread_struct___fpu {
	struct fpu fpu; /* since Linux 6.16 it lies after the task_struct instead */
} RELOCATED;

struct task_struct___fpu {
	struct thread_struct___fpu thread;
	unsigned long nvcsw, nivcsw;
} RELOCATED;

extern int bpf_x86_read_vector_regs(uint32_t set, uint32_t first, void *buffer,
				    uint32_t buffer__sz) __ksym __weak;

const volatile struct vector_config vector_config;

/* The sampler's own map, which still holds the sample. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
} slots SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} vectors SEC(".maps");

/* Each CPU's real-time thread waits on its entry. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, uint32_t);
	__type(value, uint32_t);
} wakeups SEC(".maps");

struct cpu_state {
	/* The last sample, until this CPU next switches tasks. */
	struct sample_key sample;
	/* The other timer's sample of the same state. Its time is 0 if there is none. */
	struct sample_key duplicate;
	uint64_t registers[PT_REGS_WORDS];
	uint32_t tid;

	struct vector_record record;
	uint8_t values[MAX_XSAVE_SIZE];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct cpu_state);
} cpus SEC(".maps");

struct preemption {
	struct sample_key sample, duplicate;
	uint64_t switches; /* how often the task had left a CPU, this time included */
};

/* Tasks that left their CPU just as they were sampled. Each can run, and so will come back. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PREEMPTED_TASKS);
	__type(key, uint32_t);
	__type(value, struct preemption);
} preempted SEC(".maps");

static inline struct cpu_state *this_cpu(void)
{
	uint32_t only = 0;

	return bpf_map_lookup_elem(&cpus, &only);
}

static inline const struct sample_record *this_sample(void)
{
	uint32_t cpu = bpf_get_smp_processor_id();
	struct slot *slot = bpf_map_lookup_elem(&slots, &cpu);

	return slot ? &slot->record : NULL;
}

static inline void deliver(void *record, uint32_t value_bytes)
{
	ring_output(&vectors, record, sizeof(struct vector_record) + value_bytes,
		    vector_config.wake_shift, false);
}

SEC("perf_event")
int read_vectors(void *event)
{
	const struct sample_record *sample = this_sample();
	struct cpu_state *cpu = this_cpu();
	int error = 0;

	if (!sample || !cpu)
		return 0;
	cpu->record.sample = (struct sample_key){ sample->time, sample->cpu };
	if (vector_config.vector_bytes)
		error = bpf_x86_read_vector_regs(vector_config.set, 0, cpu->values,
						 vector_config.vector_bytes);
	if (vector_config.mask_bytes && !error)
		error = bpf_x86_read_vector_regs(VECTOR_SET_MASK, 0,
						 cpu->values + vector_config.vector_bytes,
						 vector_config.mask_bytes);
	deliver(&cpu->record, error ? 0 : vector_config.vector_bytes + vector_config.mask_bytes);
	return 0;
}

/* Tells the reader that the waiting samples get no values. */
static inline void give_up(struct cpu_state *cpu)
{
	deliver(&cpu->sample, 0);
	if (cpu->duplicate.time)
		deliver(&cpu->duplicate, 0);
}

/* A CPU's two timers may both fire before the task has run on, or has been switched out. */
static inline bool is_duplicate(const struct cpu_state *cpu, const struct sample_record *sample,
				uint32_t tid)
{
	uint64_t differences = cpu->registers[PT_REGS_SP] ^ sample->registers[PT_REGS_SP];

	for (int i = 0; i <= PT_REGS_IP; i++)
		differences |= cpu->registers[i] ^ sample->registers[i];
	return !differences && cpu->tid == tid && !cpu->duplicate.time &&
	       sample->time - cpu->sample.time <= MAX_DUPLICATE_DELAY;
}

SEC("perf_event")
int force_switch(void *event)
{
	const struct sample_record *sample = this_sample();
	struct cpu_state *cpu = this_cpu();
	uint32_t nothing = 0;

	if (!sample || !cpu)
		return 0;
	if (is_duplicate(cpu, sample, bpf_get_current_pid_tgid())) {
		cpu->duplicate = (struct sample_key){ sample->time, sample->cpu };
		return 0;
	}
	if (cpu->tid) /* no switch came, as the task outranks the real-time thread */
		give_up(cpu);
	cpu->duplicate.time = 0;
	cpu->sample = (struct sample_key){ sample->time, sample->cpu };
	cpu->tid = bpf_get_current_pid_tgid();
	__builtin_memcpy(cpu->registers, sample->registers, sizeof(cpu->registers));
	bpf_perf_event_output(event, &wakeups, BPF_F_CURRENT_CPU, &nothing, sizeof(nothing));
	return 0;
}

/* The wake-up is an interrupt of its own, and the task may get some instructions in before it. */
static inline bool is_as_sampled(struct task_struct *task, const struct cpu_state *cpu)
{
	uint64_t now[PT_REGS_WORDS], differences;

	bpf_probe_read_kernel(now, sizeof(now), (void *)bpf_task_pt_regs(task));
	differences = (now[PT_REGS_SP] ^ cpu->registers[PT_REGS_SP]) |
		      ((now[PT_REGS_FLAGS] ^ cpu->registers[PT_REGS_FLAGS]) & ~FLAGS_RESUME);
	for (int i = 0; i <= PT_REGS_IP; i++)
		differences |= now[i] ^ cpu->registers[i];
	return !differences && task->pid == cpu->tid &&
	       bpf_ktime_get_ns() - cpu->sample.time <= MAX_SWITCH_DELAY;
}

static inline const void *xsave_area(struct task_struct *task)
{
	struct task_struct___fpu *older = (void *)task;
	void *start;
	struct fpu *fpu;

	/*
	 * The area may lie outside the task_struct. Passing the pointer through memory makes the
	 * verifier forget its type, and with it those bounds.
	 */
	bpf_probe_read_kernel(&start, sizeof(start), &(void *){ task });
	if (bpf_core_field_exists(older->thread.fpu))
		fpu = start + bpf_core_field_offset(older->thread.fpu);
	else
		fpu = start + bpf_core_type_size(struct task_struct);
	if (bpf_core_field_exists(fpu->state))
		return &fpu->state;
	return &BPF_CORE_READ(fpu, fpstate)->regs;
}

static inline uint64_t switches_of(struct task_struct *task)
{
	struct task_struct___fpu *counted = (void *)task;

	return counted->nvcsw + counted->nivcsw;
}

static inline void switch_out(struct cpu_state *cpu, struct task_struct *task)
{
	struct preemption preemption = { cpu->sample, cpu->duplicate, switches_of(task) };

	if (!is_as_sampled(task, cpu) || bpf_map_update_elem(&preempted, &cpu->tid, &preemption, 0))
		give_up(cpu);
	cpu->tid = 0;
}

static inline void switch_in(struct cpu_state *cpu, struct task_struct *task)
{
	uint32_t tid = task->pid;
	struct preemption *preemption = bpf_map_lookup_elem(&preempted, &tid);

	if (!preemption)
		return;

	/* The kernel does not promise to run this at every switch, so the task may have run. */
	bool has_values =
		switches_of(task) == preemption->switches &&
		!bpf_probe_read_kernel(cpu->values, vector_config.xsave_bytes, xsave_area(task));

	cpu->record.sample = preemption->sample;
	deliver(&cpu->record, has_values ? vector_config.xsave_bytes : 0);
	cpu->record.sample = preemption->duplicate;
	if (preemption->duplicate.time)
		deliver(&cpu->record, has_values ? vector_config.xsave_bytes : 0);
	bpf_map_delete_elem(&preempted, &tid);
}

/* This runs before the kernel saves the registers of the task that leaves. */
SEC("tp_btf/sched_switch")
int follow_switch(uint64_t *arguments)
{
	struct cpu_state *cpu = this_cpu();

	if (!cpu)
		return 0;
	if (cpu->tid)
		switch_out(cpu, (void *)arguments[1]);
	switch_in(cpu, (void *)arguments[2]);
	return 0;
}
