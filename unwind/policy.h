/* The user's say in how stacks are unwound. All zeros is the default. */
#pragma once

enum unwind_method {
	UNWIND_AUTO,	       /* for each frame, the best that there is */
	UNWIND_TABLES,	       /* never read instructions or follow a frame pointer */
	UNWIND_FRAME_POINTERS, /* ignore DWARF and EHABI, and stop at a caller that keeps no frame
				  pointer */
};

struct unwind_policy {
	enum unwind_method method;
};
