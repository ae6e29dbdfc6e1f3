/*
 * The interface of a source of samples. The sources are the BPF sampler (bpf/), Arm SPE (spe/) and
 * the samples of a perf.data file (perf_data/).
 *
 * Each has its own function to open it, embeds a struct source, and fills that in. A source also
 * follows the processes that it samples: when it yields a sample that needs a walk, its processes
 * are in the state of that sample's time.
 */
#pragma once

#include "daemon/binary/kernel_text.h"
#include "daemon/sources/sample.h"

struct image;
struct live_processes;
struct register_list;

/* Receives the samples of one drain. record/pipeline.c implements it. */
struct sample_consumer {
	/*
	 * Returns whether the consumer has finished with this sample and all earlier ones. If not,
	 * they must stay valid until it has, and the source must flush before its drain returns.
	 * For a source without stacks the result is always true.
	 */
	bool (*add)(struct sample_consumer *consumer, const struct sample *sample);
	/* Finishes with all samples so far. */
	void (*flush)(struct sample_consumer *consumer);
	/* Completes the sample of that time and CPU. @values is NULL if they could not be read. */
	void (*add_vectors)(struct sample_consumer *consumer, uint64_t time, uint32_t cpu,
			    const uint8_t *values);
	/* Takes in a record that starts with a struct code_record. Later samples have its key. */
	void (*add_code)(struct sample_consumer *consumer, const struct span *record);
};

/* What a source took and lost since it was opened. */
struct capture_counts {
	uint64_t samples; /* taken, whether or not they were delivered */
	uint64_t ring_full;
	uint64_t skipped; /* due, but the kernel did not run the sampler */
	uint64_t tasks_missed;
	uint64_t throttles;
	uint64_t mapping_records_lost;

	uint64_t hits;		 /* of a probe */
	uint64_t hit_cost;	 /* an estimate, in nanoseconds */
	uint64_t detached_after; /* how long the probe had run when it proved too costly, or 0 */
	uint64_t threads_missed; /* by a snapshot */
	uint64_t longest_period; /* any wait of this length was certain to be picked */
};

struct source_ops {
	/* A source that reads a file has neither `start` nor `stop`: it is only drained. */
	void (*start)(struct source *source);
	/* Stops sampling. The next drain yields all the samples that remain. */
	void (*stop)(struct source *source);
	/* Yields the samples that are ready. Only a source that reads a file can fail. */
	int (*drain)(struct source *source, struct sample_consumer *consumer);
	void (*close)(struct source *source);

	/*
	 * Optional. Yields the waits that have not ended, for the time from the last sweep to
	 * @until, and all other samples that are ready. Call it between one window and the next.
	 */
	void (*sweep)(struct source *source, struct sample_consumer *consumer, uint64_t until);
	/* Optional. Whether only samples of native code can have come since the last drain. */
	bool (*is_quiet)(const struct source *source);
	/* Optional. Without it, the profile has no account of samples taken and lost. */
	struct capture_counts (*count)(const struct source *source);
	/*
	 * Optional, for labels whose value is only known at the end. It is called for each packed
	 * label as the profile is made, may change it, and returns false to leave it out.
	 */
	bool (*revise_label)(const struct source *source, const struct sample_task *task,
			     struct sample_label *label);
	/*
	 * For a source that `reads_interpreters`. From now on, the samples of that process have the
	 * section that @recipe describes. It fails only if no process can have a recipe.
	 */
	int (*set_recipe)(struct source *source, pid_t pid, const struct recipe *recipe);
};

struct sample_type {
	const char *name, *unit;
};

struct source {
	const struct source_ops *ops;
	int fd;				  /* readable when a drain is due; -1 for a file */
	struct live_processes *processes; /* NULL for a file */
	struct image *kernel;		  /* the image of the kernel proper */

	struct kernel_names kernel_names; /* for SPE, whoever makes the profile sets this */
	const struct sample_type *types;
	size_t type_count;
	/* The indexes of the type that the period counts, and of the one that viewers show first.
	 */
	size_t period_type, default_type;
	uint64_t period;

	/*
	 * The most bytes of stack in a sample. It is 0 for a source without stacks, whose samples
	 * are never walked and get neither marker frames nor the label `unwind`.
	 */
	size_t max_stack;
	uint64_t rate; /* samples a second on a busy CPU, which decides the number of workers */
	bool reads_interpreters;
	struct stack_hints
		*stack_hints; /* NULL unless the source can copy more; see stack_hints.h */

	/*
	 * The registers that were asked for, perhaps none. NULL if samples have no `interrupted`.
	 */
	const struct register_list *registers;
	const char *vector_means; /* how vector registers are read, in words; NULL if none are */
};

static inline void source_drop(struct source **source)
{
	if (*source)
		(*source)->ops->close(*source);
}
