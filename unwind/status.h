/* How a step or a walk ended. The names are what users see in labels and metrics. */
#pragma once

enum unwind_status {
	UNWIND_OK,	 /* one step succeeded; never the result of a walk */
	UNWIND_COMPLETE, /* the walk reached a frame known to be outermost */
	UNWIND_NO_INFO,
	UNWIND_BAD_INFO,
	UNWIND_CANNOT_UNWIND,
	UNWIND_SPARE_OPCODE,
	UNWIND_NO_FRAME_POINTER,
	UNWIND_UNREADABLE_FILE,
	UNWIND_UNMAPPED_ADDRESS,
	UNWIND_BAD_RETURN_ADDRESS,
	UNWIND_STACK_LIMIT,
	UNWIND_STACK_NOT_CAPTURED,
	UNWIND_REGISTER_UNKNOWN,
	UNWIND_NO_VECTOR_LENGTH,
	UNWIND_BAD_VECTOR_LENGTH,
	UNWIND_NO_PROGRESS,
	UNWIND_FIBER_START,
	UNWIND_MAPPINGS_LOST,
	UNWIND_UNSUPPORTED_ARCH,
	UNWIND_OVER_BUDGET,
	UNWIND_MEMORY_LIMIT,
	UNWIND_KERNEL_STACK,
	UNWIND_STATUS_COUNT,
};

const char *unwind_status_name(enum unwind_status status);
