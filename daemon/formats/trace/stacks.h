/*
 * The stacks of a trace, as a tree of frames that all threads share.
 *
 * An address is an offset in its module's file, so the processes that map one file share its
 * frames. As in the flame graph, the stack of a wait ends in a frame such as "[sleeping]". No stack
 * is empty, since viewers would leave such a sample out of their totals.
 */
#pragma once

#include "daemon/formats/trace/samples.h"
#include "daemon/profile/named_stacks.h"
#include "daemon/profile/waits.h"

#define TRACE_NONE UINT32_MAX
/* The state of an idle thread has the number of "running", for which there is no frame. */
#define TRACE_IDLE RUNNING_INDEX

struct trace_module {
	string_id path, build_id;
};

enum trace_frame_kind {
	TRACE_FRAME_OTHER, /* a marker, or a name without a module */
	TRACE_FRAME_NATIVE,
	TRACE_FRAME_KERNEL,
	TRACE_FRAME_INTERPRETER, /* a native frame of an interpreter */
	TRACE_FRAME_LANGUAGE,
	TRACE_FRAME_STATE,
};

struct trace_frame {
	uint64_t address; /* 0 if the frame has none */
	uint32_t module;  /* or TRACE_NONE */
	uint32_t name;	  /* an id in the names of the named stacks */
	string_id file;
	uint32_t line, start_line; /* 0 if unknown */
	uint32_t outer_name;	   /* of the function whose code holds the address */
	uint32_t inline_depth;
	uint16_t kind;
	uint16_t variant; /* the language or the state, if the kind has one */
};

struct trace_node {
	uint32_t parent; /* a lower id, or TRACE_NONE */
	uint32_t frame;
};

struct trace_stacks {
	struct named_stacks *named;
	struct intern modules, frames, nodes;
	uint32_t *node_of_record;
};

/* Fills the zeroed @stacks, and adds the names of its own frames to @named. */
int trace_stacks_fill(struct trace_stacks *stacks, struct named_stacks *named,
		      const struct trace_samples *samples);
void trace_stacks_deinit(struct trace_stacks *stacks);

/* Adds a frame that has only a name, and returns its node below @parent. */
uint32_t trace_stacks_add_marker(struct trace_stacks *stacks, uint32_t parent, const char *name,
				 enum trace_frame_kind kind, uint16_t variant);

/* Returns the bytes of a module's build id, or none unless it is hexadecimal. The caller frees
 * them. */
struct bytes trace_build_id(const struct trace_stacks *stacks, uint32_t module);

static inline const struct trace_module *trace_module(const struct trace_stacks *stacks,
						      uint32_t id)
{
	return intern_key(&stacks->modules, id);
}

static inline const struct trace_frame *trace_frame(const struct trace_stacks *stacks, uint32_t id)
{
	return intern_key(&stacks->frames, id);
}

static inline const struct trace_node *trace_node(const struct trace_stacks *stacks, uint32_t id)
{
	return intern_key(&stacks->nodes, id);
}
