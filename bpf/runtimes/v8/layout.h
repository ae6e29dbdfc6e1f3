/*
 * Where one build of V8 keeps what the sampler reads, and what the sampler sends of it. This is
 * part of bpf/abi.h, which defines the integer types. The paths are in V8's src/.
 */
#pragma once

/* A pointer to an object has this added. A small integer is in the upper half of its word. */
#define V8_OBJECT_TAG 1
#define V8_SMI_SHIFT 32

/* These offsets are the same in every supported version: objects/map.tq, string.tq, script.tq. */
#define V8_MAP_TYPE 12
#define V8_STRING_LENGTH 12
#define V8_STRING_FIRST 16  /* the characters, the first half, the parent or the actual string */
#define V8_STRING_SECOND 24 /* the second half, an offset, or external characters */
#define V8_SCRIPT_SOURCE 8
#define V8_SCRIPT_NAME 16
#define V8_SCRIPT_LINE_OFFSET 24
#define V8_SCRIPT_ID 64

/* The bits of a string's instance type: objects/instance-type.h. */
#define V8_FIRST_NONSTRING_TYPE 0x80
#define V8_STRING_FORM_MASK 7
#define V8_STRING_IS_ONE_BYTE 8
#define V8_STRING_IS_UNCACHED 16

enum v8_string_form {
	V8_STRING_SEQUENTIAL = 0,
	V8_STRING_CONS = 1,
	V8_STRING_EXTERNAL = 2,
	V8_STRING_SLICED = 3,
	V8_STRING_THIN = 5,
};

/* The words around a frame pointer: execution/frame-constants.h. */
struct v8_slots {
	uint64_t bytecode_offset, bytecode; /* of an interpreted frame */
	uint64_t argument_count, function;
	uint64_t context; /* or twice the type of a frame that has no function */
	uint64_t caller_fp, return_address;
};

#define V8_SLOTS_BELOW_FP __builtin_offsetof(struct v8_slots, caller_fp)
#define V8_MAX_FRAME_TYPE 40

static inline int v8_is_object(uint64_t word)
{
	return (word & 7) == V8_OBJECT_TAG && word >> 16 && !(word >> 48);
}

/* Returns 0 unless the frame has a type in place of a context. */
static inline uint64_t v8_frame_type(const struct v8_slots *slots)
{
	return slots->context & 1 || slots->context > 2 * V8_MAX_FRAME_TYPE ? 0
									    : slots->context / 2;
}

static inline int v8_has_function(const struct v8_slots *slots)
{
	return v8_is_object(slots->context) && v8_is_object(slots->function);
}

/* Each offset is in bytes from the start of its object. */
struct v8_layout {
	uint16_t version; /* 100 times the major number, plus the minor one */

	/* These are offsets in the registers of a sample. x86-64 has no link register. */
	uint16_t fp_register, link_register;
	uint16_t bytecode_register, bytecode_offset_register; /* of the interpreter */

	uint16_t internal_frame, stub_frame; /* the types of the frames that an entry frame calls */
	uint16_t regexp_frame;		     /* 0 if those have no type */
	uint16_t outer_exit_frame; /* how far below an entry frame's pointer that is saved */

	uint16_t shared_type, scope_type, script_type, debug_info_type;
	uint16_t bytecode_type, interpreter_data_type, code_type, stream_type;
	uint16_t bytes_type, trusted_bytes_type; /* from 12.4 on, a table may have either */

	uint16_t function_shared; /* JSFunction */
	uint16_t shared_name, shared_script, shared_flags;
	uint16_t script_url; /* source_url */
	uint16_t scope_flags, scope_variables;
	uint16_t scope_position; /* 0 if the position follows the names */
	uint16_t function_scope; /* ScopeType::FUNCTION_SCOPE */
	uint16_t bytecode_positions, bytecode_data;

	uint16_t page_flags, page_executable_bit; /* MemoryChunk */
	/* Its pointer to its MemoryChunkMetadata, or 0 if it has the size itself. */
	uint16_t page_metadata, page_size;
	/* The size of the header before the instructions, and its field for the Code, if any. */
	uint16_t stream_size, stream_code;
	uint16_t code_data; /* the deoptimisation data, or the bytecode of baseline code */
	uint16_t code_positions, code_flags, code_size;
	uint16_t baseline_kind; /* Maglev's and TurboFan's follow it */

	uint16_t deopt_literals; /* the index of the literals in the deoptimisation data */
	uint16_t deopt_wraps_shared;
};

/*
 * The `kind` of a struct frame_entry has one of these in its lowest bits. The others hold the
 * distance in words from saved_frames.first_mark to the frame. A key of 0 was not verified.
 */
enum v8_entry_kind {
	V8_INTERPRETED, /* a function's key, and an offset in its bytecode */
	V8_COMPILED,	/* the key of code, and an offset in its instructions, or -1 */
	V8_UNPLACED,	/* a function's key, in a frame whose code was not found */
	V8_BUILTIN,	/* a function that has no script */
	V8_REGEXP,
	/* At most one of the following comes first. It is for the sampled pc, and has no frame. */
	V8_LEAF,	  /* like V8_COMPILED */
	V8_LEAF_NAMELESS, /* code whose function is known only from a frame */
	V8_LEAF_REGEXP,
};

#define V8_ENTRY_KIND_BITS 3

/* The format of a description. Its first part is a struct v8_fields. */
enum v8_format {
	V8_SCRIPT,   /* then the name, the URL in the source's own comment, and the source */
	V8_FUNCTION, /* then the name, and the source positions of the bytecode */
	V8_BASELINE, /* then the size of the code for each bytecode, and the bytecode */
	V8_TURBOFAN, /* then the inlined functions' keys, their calls, and the source positions */
	V8_MAGLEV,   /* like the last, but with relocations and safepoints in place of positions */
};

#define V8_MAX_INLINED_FUNCTIONS 128

/* A description comes after those whose keys it holds. */
struct v8_fields {
	uint64_t owner;	  /* the key of a function's script, or of the function of code */
	uint64_t address; /* the pointer to a script, or the address of instructions */
	uint32_t id;	  /* of a script */
	uint32_t start;	  /* a function's position in its script */
	uint32_t size;	  /* of the instructions */
	uint32_t exits;	  /* the offset of the calls that deoptimise, which end the instructions */
	uint32_t version, padding;
};
