/*
 * The records and settings of waits and of probes. This is part of bpf/abi.h, which defines the
 * integer types.
 */
#pragma once

/* The sections that a source takes in itself. No runtime sees them. */
enum source_section_tag {
	SECTION_WAIT = 16,     /* struct wait_record */
	SECTION_HIT,	       /* struct hit_record */
	SECTION_RETURN_PROBES, /* struct return_probes */
	SECTION_REMOTE_THREAD, /* struct remote_thread */
};

/* A slot has this much room for them, with their headers. */
#define MAX_SOURCE_SECTION_BYTES 1536

/* A probability is a fraction of this. */
#define CERTAIN (1ul << 32)

/* The state of a choice among events: see strata.h. It starts as zeros. */
struct strata {
	uint64_t to_pick, after_pick;
};

enum thread_state {
	STATE_RUNNING,
	STATE_RUNNABLE,
	STATE_THROTTLED,
	STATE_IO,
	STATE_BLOCKED,
	STATE_SLEEPING,
	STATE_STOPPED,
	STATE_COUNT,
};

/* A wait lasts from when a thread leaves a CPU until it is on one again. */
struct wait_state {
	uint64_t start;	 /* 0 while the thread runs */
	uint64_t woken;	 /* when it became runnable again; 0 if it has not */
	uint64_t end;	 /* set only once the wait has been picked, as is the weight */
	uint64_t weight; /* the nanoseconds that it stands for */
	uint64_t state;	 /* until it was woken */
	struct strata strata;
};

enum sweep_mode {
	SWEEP_BEGIN,  /* notes the waits that are older than the recording, and writes nothing */
	SWEEP_RECORD, /* writes each thread, with a record if it waits */
	SWEEP_CHECK,  /* writes each thread without a record */
};

struct wait_control {
	uint64_t began, ended;	 /* 0 until then */
	uint64_t period;	 /* a wait of this length is certain to be picked */
	uint64_t longest_period; /* BPF raises this when the ring is nearly full */
	uint64_t sweep_mode;
};

enum wait_kind {
	WAIT_ENDED,  /* the record's thread has just come back from this wait */
	WAIT_OPEN,   /* a sweep has found it waiting; `end` is not set */
	WAIT_WAKER,  /* the record's thread is waking the thread `tid` */
	WAIT_STOLEN, /* a hypervisor kept the record's thread from running */
};

struct wait_record {
	uint64_t start, woken, end;
	uint32_t tid;
	uint16_t kind, state;
};

/* Where the value of a hit comes from. A register is a word of user mode's pt_regs. */
enum argument_kind {
	ARGUMENT_NONE,
	ARGUMENT_CONSTANT, /* `offset` itself */
	ARGUMENT_REGISTER,
	ARGUMENT_MEMORY, /* at `offset` from a register */
	ARGUMENT_FIELD,	 /* at `offset` in a tracepoint's record */
	/* These are the bytes that a system call maps. The field is its result, or for brk its
	 * argument. */
	ARGUMENT_MMAP,
	ARGUMENT_MREMAP,
	ARGUMENT_BRK,
};

/* One place at which a probe is attached. This is the attachment's cookie. */
union probe_site {
	struct {
		uint8_t kind;
		int8_t size; /* of the value, in bytes; negative if it has a sign */
		uint8_t word;
		/* The site counts only while this is variables.probe_generation, and never if 0. */
		uint8_t generation;
		int32_t offset;
	};
	uint64_t cookie;
};

/* The kinds of hit that are picked apart from each other. A plain probe has only the first. */
enum hit_measure {
	MEASURE_TOUCHED,
	MEASURE_MAPPED,
	MEASURE_COUNT,
};

struct hit_record {
	uint64_t value;
	uint64_t chance; /* how often such a hit is picked, on average */
	uint32_t picks;	 /* how often this one was */
	uint32_t measure;
};

/* MAX_URETPROBE_DEPTH in linux/uprobes.h */
#define MAX_RETURN_PROBES 64

/* The return addresses that other tools' probes have replaced by that of the trampoline. */
struct return_probes {
	uint64_t trampoline;
	uint64_t count;
	struct {
		uint64_t sp; /* at the function's entry */
		uint64_t address;
	} pending[MAX_RETURN_PROBES];
};
