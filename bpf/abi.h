/*
 * All that the BPF programs share with user space: their configuration, their counters, and the
 * records in their rings. User space includes no other file of this folder.
 */
#pragma once

#ifdef __bpf__
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long uint64_t;
typedef signed char int8_t;
typedef int int32_t;
typedef long int64_t;
#else
#include <stdint.h>
#endif

#include "bpf/runtimes/sections.h"

#include "bpf/runtimes/frame_records.h"
#include "bpf/runtimes/php/layout.h"
#include "bpf/runtimes/python/layout.h"
#include "bpf/runtimes/ruby/layout.h"
#include "bpf/runtimes/v8/layout.h"
#include "bpf/sources/records.h"

/* Tells the sampler how to find the frames of the interpreter in one process. */
struct recipe {
	uint64_t root; /* the address of the interpreter's global state */
	/* Goes into the key of all code. With a new salt, all code is therefore sent again. */
	uint64_t salt;
	uint32_t tag; /* of the runtime's section */
	union {
		struct php_layout php;
		struct python_layout python;
		struct ruby_layout ruby;
		struct v8_layout v8;
	};
};

/* Which tasks are sampled. */
enum scope {
	SCOPE_COMMAND,	 /* a marked task, and what descends from it */
	SCOPE_PROCESSES, /* the processes in the `targets` map, and what descends from them */
	SCOPE_THREADS,	 /* the threads in the `targets` map */
	SCOPE_CGROUP,
	SCOPE_ALL,
};

/* What runs the sampler, which decides what a sample weighs. */
enum trigger {
	TRIGGER_CLOCK,	  /* see clock_ticks.h */
	TRIGGER_HIT,	  /* every hit of a software event; see thinning.h */
	TRIGGER_OVERFLOW, /* of a hardware counter */
};

#define TIMERS_PER_CPU 2

/*
 * Tells a CPU's two timers apart. They share the rate unequally, so the @period of one is less than
 * twice the @mean_period, and that of the other is more.
 */
static inline uint32_t timer_index(uint64_t period, uint64_t mean_period)
{
	return period / 2 > mean_period;
}

#define MAX_PAGING_LEVELS 5

/* The layout of the kernel's page tables, for hidden_pages.h. Level 0 holds the smallest pages. */
struct paging {
	/* The kernel reaches all memory at (physical + direct_offset) | direct_bits. */
	uint64_t direct_offset, direct_bits;
	uint64_t user_end;
	uint8_t levels; /* 0 if the layout is not known */
	/* An entry of level N covers 2^shifts[N] bytes, and its table 2^shifts[N + 1]. */
	uint8_t shifts[MAX_PAGING_LEVELS + 1];
};

/* It is constant once loaded, so the verifier drops the code that a run does not need. */
struct bpf_config {
	uint64_t period, frequency; /* a clock has its period; another event has one of the two */
	uint64_t ticks_per_sample;  /* of a clock */
	uint32_t trigger;
	uint32_t sees_every_tick; /* the clock excludes neither user mode nor the kernel */
	uint32_t follows_waits;
	uint32_t weighs_hits;		 /* a hit has a value, besides being counted */
	uint32_t cpu_count, spare_slots; /* see slots.h */
	uint32_t scope;
	uint32_t pid_namespace; /* the inode of the reader's, or 0 for the initial one */
	uint32_t page_shift;	/* older verifiers follow a shift, but not a division */
	uint32_t max_stack;
	uint32_t wake_shift; /* wake the reader for every 2^wake_shift bytes that wait */
	uint32_t kernel_frames;
	uint32_t max_kernel_frames; /* where the kernel cuts its stacks */
	uint32_t interrupted_registers;
	uint32_t interpreters; /* a bit for the tag of each one whose frames the walker saves */
	uint32_t has_vector_tail_call; /* see the map of that name */
	struct paging paging;
};

enum counter {
	COUNTER_SAMPLES, /* of selected tasks, delivered or not */
	COUNTER_RING_FULL,
	COUNTER_SKIPPED,       /* samples whose hook the kernel left out, or that found no slot */
	COUNTER_SKIPPED_TICKS, /* of a clock, for which the kernel did not run the sampler */
	COUNTER_TASKS_MISSED,  /* the kernel had no memory to mark them */
	COUNTER_WAITS,	       /* the samples that are of waits */
	COUNTER_HITS,	       /* of a probe, by selected tasks */
	COUNTER_ALL_HITS,      /* by any task */
	COUNTER_COUNT,
};

/* Kept in task storage, for each task that starts, execs or takes a signal during the run. */
struct task_state {
	uint64_t thread_origin; /* sp at clone; 0 on the process's first stack, or if unknown */
	uint64_t thread_origin_pc;

	/* The last two alternate signal stacks entered, newest first, and the sp that each left. */
	struct alternate_stack {
		uint64_t start, end, interrupted_sp;
	} alternates[2];
	uint64_t runtime_thread; /* a language runtime's object for the thread, once it is found */
	struct wait_state wait;
	uint8_t followed;
	uint8_t follow_after_exec;
	uint8_t on_first_stack;
	uint8_t padding[5];
};

/* PID_MAX_LIMIT in linux/threads.h */
#define MAX_TASK_ID (4 << 20)
#define TARGETS_PER_WORD 64
#define COMM_SIZE 16
#define CODE_WINDOW_SIZE 64
#define KERNEL_NAME_SIZE 640 /* KSYM_NAME_LEN, a module's name and punctuation */
#define MAX_KERNEL_FRAMES 127
#define MAX_STACK_LIMIT (16 << 20)
/* The most that one read copies. The verifier needs this much spare room at the end of a slot. */
#define STACK_CHUNK_SIZE (64 << 10)
/* The largest of the architectures' user-visible pt_regs. */
#define MACHINE_REGISTER_COUNT 44
#define INTERRUPTED_SIZE (MACHINE_REGISTER_COUNT * sizeof(uint64_t))

/* Which layout a record's registers have, and what code the task runs. */
enum sample_abi {
	ABI_NONE, /* no user frames: a kernel thread, or a task that exits or is in mid-exec */
	ABI_UNSUPPORTED,
	ABI_X86_64,
	ABI_I386,
	ABI_ARM64,
	ABI_ARM,
	ABI_PPC64LE,
	ABI_COUNT,
};

struct section_header {
	uint64_t address; /* of stack bytes, in the sampled process; otherwise 0 */
	uint32_t size;	  /* of the data that follows, a multiple of 8 */
	uint32_t tag;
};

/*
 * The fixed part of a sample. It is followed by the interrupted pt_regs if `has_interrupted`, by
 * `kernel_frame_count` addresses, leaf first, and then by sections up to the end of the record.
 *
 * The same ring also holds records of struct kernel_name and of struct code_record, and records of
 * eight bytes, whose only purpose is to wake the reader.
 */
struct sample_record {
	uint64_t time;	 /* CLOCK_MONOTONIC */
	uint64_t weight; /* the nanoseconds or events that it stands for */
	uint64_t cgroup_id;
	uint64_t pc; /* in user mode */
	uint64_t process_origin, thread_origin, thread_origin_pc;
	uint32_t pid, tid; /* in the reader's pid namespace */
	uint32_t user;	   /* the real uid */
	uint16_t kernel_frame_count;
	uint16_t cpu;
	uint16_t vector_granules;    /* SVE's VG; 0 if there is none */
	uint16_t streaming_granules; /* VG in streaming mode; 0 if the thread has not used SME */
	uint8_t padding[4];
	uint8_t abi;
	/* As bit fields, these would take BPF several instructions each. */
	uint8_t stack_cut, has_code, is_off_own_stack, has_interrupted;
	uint8_t kernel_stack_cut, kernel_stack_has_link_register;
	uint8_t is_between_programs; /* a task of user space that exits or is in mid-exec */
	char comm[COMM_SIZE], thread[COMM_SIZE];
	/* The code from the pc on. Generated code may have changed by the time of the walk. */
	uint8_t code[CODE_WINDOW_SIZE];
	uint64_t registers[MACHINE_REGISTER_COUNT]; /* user mode's, in the order of pt_regs */
};

/* perf's markers in a call chain start here: PERF_CONTEXT_MAX. */
#define FIRST_CONTEXT_MARKER ((uint64_t)-4095)

/*
 * The address within the instruction that kernel frame @index was running, or 0 for an entry that
 * is no frame. POWER gives 0 for a frame that it cannot verify, and a marker before a frame that
 * was interrupted.
 */
static inline uint64_t kernel_frame_address(const uint64_t *frames, uint64_t index)
{
	/* Older verifiers cannot tell that index - 1 is in bounds, but accept a fixed offset. */
	const uint64_t *frame = frames + index;

	if (!*frame || *frame >= FIRST_CONTEXT_MARKER)
		return 0;
	return *frame - (index && frame[-1] < FIRST_CONTEXT_MARKER);
}

/* While samples have an address in a module, BPF sends its name again every 2^N nanoseconds. */
#define KERNEL_NAME_LIFETIME_SHIFT 35

/* What the kernel calls one of its addresses. In the ring, it ends with the text. */
struct kernel_name {
	uint64_t zero; /* where a sample has its time */
	uint64_t address;
	uint64_t time;
	uint64_t last_module_load; /* when that was; 0 if there was none since sampling began */
	char text[KERNEL_NAME_SIZE];
};

/* The addresses at which walks of one thread have failed, newest first. See stack/hints.h. */
#define STACK_HINT_COUNT 3
#define STACK_HINT_THREADS 1024
/* A hint covers this much below its address, and at least this much above. */
#define STACK_HINT_SLACK (2 << 10)
#define STACK_HINT_SIZE (64 << 10)

struct stack_hints {
	uint64_t tid;
	uint64_t addresses[STACK_HINT_COUNT];
};

struct bpf_variables {
	uint64_t kernel_text_start, kernel_text_size; /* the loader sets these before any sample */
	uint64_t cgroup_id;			      /* of the target */
	uint64_t last_module_load;
	struct wait_control waits;
	uint64_t probe_generation;	/* see union probe_site */
	uint64_t wakes_at_fork;		/* a new process of the target wakes the reader */
	struct kernel_name kernel_name; /* the answer of name_kernel_address() */
	struct stack_hints stack_hints[STACK_HINT_THREADS]; /* by the remainder of the tid */
};

/* The copy in progress. It lives in the map, where the verifier does not follow its values. */
struct copy_state {
	uint64_t next, end;
	uint64_t segment_end; /* the address that would extend the last run of stack bytes */
	uint32_t segment;     /* the offset of that run's header in the slot's data */
	uint32_t used;	      /* how many bytes of that data are filled */
	uint32_t budget;      /* what is left of max_stack; a hole spends it too */
	uint8_t by_page;
	uint8_t stop_at_hole;
};

/* What the kernel knows of where a thread's stacks are. */
struct thread_stacks {
	uint64_t tls_base;
	uint64_t first_stack_size; /* of the process */
	uint64_t other_top; /* of the thread's stack, unless that is the process's first; then 0 */
	uint64_t alternate_start, alternate_size;
	uint64_t is_first; /* it is the main thread */
	uint64_t hints[STACK_HINT_COUNT];
};

/* A sample is put together here, since its size is known only at the end. See slots.h. */
struct slot {
	uint32_t claims;
	uint32_t outer_slot; /* the spare one that the interrupted capture uses, or 0 */
	struct copy_state copy;
	struct thread_stacks thread;
	struct sample_record record;
	uint8_t data[];
};

/* Registers, kernel frames, sections, stack bytes, and headers for the most holes. */
#define SLOT_DATA_LIMIT(max_stack)                                                                 \
	(INTERRUPTED_SIZE + MAX_KERNEL_FRAMES * 8 + MAX_RUNTIME_SECTION_BYTES +                    \
	 MAX_SOURCE_SECTION_BYTES + (max_stack) + (max_stack) / 256 + 256)
#define SLOT_SIZE(max_stack) (sizeof(struct slot) + SLOT_DATA_LIMIT(max_stack) + STACK_CHUNK_SIZE)

/*
 * What a sweep writes for each selected thread. If `record_size` is not 0, a sample record follows,
 * which still lacks everything that is in the thread's memory.
 */
struct swept_thread {
	uint32_t pid, tid;
	uint64_t switches; /* how often it has left a CPU */
	uint32_t is_on_cpu;
	uint32_t record_size;
};

/* The last section of such a record, if the thread has a user stack. */
struct remote_thread {
	struct thread_stacks stacks;
	struct task_state state;
};

/* x86's vector registers. The numbers are those of the kernel patch's bpf_x86_register_set. */
enum vector_set {
	VECTOR_SET_XMM,
	VECTOR_SET_YMM,
	VECTOR_SET_ZMM,
	VECTOR_SET_MASK,
};

#define MAX_VECTOR_COUNT 32
#define MAX_VECTOR_SIZE 64
#define MASK_COUNT 8
#define MASK_SIZE 8
/* The standard XSAVE format up to the end of Hi16_ZMM. The compacted one is never larger. */
#define MAX_XSAVE_SIZE 2688

/* The configuration of vectors.bpf.c. */
struct vector_config {
	/* What the patched kernel's function reads: one set of vectors from register 0 on, and
	 * masks. */
	uint32_t set, vector_bytes;
	uint32_t mask_bytes;
	/* After a forced switch, this much of the XSAVE area holds the same registers. */
	uint32_t xsave_bytes;
	uint32_t wake_shift;
};

/*
 * The vector registers of one sample, which arrive in a ring of their own, perhaps milliseconds
 * later. After the key comes either an XSAVE area, or the vectors and then the masks. Nothing
 * follows it if the values could not be read.
 */
struct vector_record {
	struct sample_key {
		uint64_t time, cpu;
	} sample;
};
