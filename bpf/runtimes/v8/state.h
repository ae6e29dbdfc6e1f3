/* V8's part of struct frame_walk. */
#pragma once

#define V8_MAX_WAITING_PIECES 8

enum v8_phase {
	V8_PHASE_LEAF,	/* finds the code at the sampled pc */
	V8_PHASE_FRAME, /* reads the next frame */
	V8_PHASE_NAME,	/* finds the code or the function of that frame */
	V8_PHASE_SCAN,	/* searches the stack for a frame, after a break in the chain */
};

/* The fields of DeoptimizationData from the literals on. Numbers are small integers. */
struct v8_deopt_data {
	uint64_t literals, osr_bytecode_offset, osr_pc_offset, optimization_id, shared;
	uint64_t inlining_positions, exit_start, eager_count, lazy_count;
};

struct v8_walk {
	uint64_t salt; /* tells the isolates of a process apart, by their threads */
	uint64_t sp, top, link, bytecode, bytecode_offset; /* as the sample found them */
	uint32_t phase;

	struct v8_slots slots; /* of walk->frame */
	uint64_t pc;	       /* where that frame's code is running, or a guess at it */
	uint64_t callee_end;   /* the next word that may hold the return address */
	uint64_t scan_start;
	uint32_t guesses_left;
	uint8_t callee_type;
	uint8_t is_first, is_called_by_v8, is_guess, has_scanned, has_lost_code;

	/* The code that was found last, and the search for it. */
	uint64_t search_next, window, stream_map, plain_page, code_page, code_stamp;
	uint64_t code_start, code_data, code_positions;
	uint32_t code_metadata_size;
	uint32_t code_size, code_kind;
	struct v8_deopt_data deopt;

	/* The function that was read last. */
	uint64_t shared, shared_data, shared_name, script;
	uint64_t function_key, script_key;

	/* What has to be described before the walk goes on. */
	uint8_t wants_script, wants_function;
	uint64_t wanted_code; /* its key */
	uint64_t code_owner;
	uint32_t inlined_count, inlined_done;

	/* The strings that make up the rest of a name. The last one is the next. */
	uint64_t pieces[V8_MAX_WAITING_PIECES], piece_count;
	uint64_t text; /* the address of the characters that walk->part describes */
};
