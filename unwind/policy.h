/* The user's options for unwinding. All zeros is the default. */
#pragma once

enum unwind_method {
	UNWIND_AUTO,   /* use the best source for each frame */
	UNWIND_TABLES, /* never read instructions or follow a frame pointer */
	/* Ignore DWARF and EHABI, and stop at a caller that keeps no frame pointer. */
	UNWIND_FRAME_POINTERS,
};

/* The frame pointer of Thumb code that has no unwind table. */
enum thumb_fp {
	THUMB_FP_AUTO, /* whichever each function's instructions show */
	THUMB_FP_R7,
	THUMB_FP_R11, /* as in ARM code; AAPCS32 has said so since 2019 */
};

struct unwind_policy {
	enum unwind_method method;
	enum thumb_fp thumb_fp;
};
