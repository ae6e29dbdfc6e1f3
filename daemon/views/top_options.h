/* The options of the top table. */
#pragma once

#include "daemon/profile/difference.h"

enum top_grain {
	TOP_BY_FUNCTION,
	TOP_BY_LINE,
	TOP_BY_FILE,
	TOP_BY_MODULE,
	TOP_BY_LABEL
};

enum top_order {
	TOP_BY_SELF,
	TOP_BY_TOTAL
};

/* The keys of the labels that the rows use, ended by NULL. They also use that of TOP_BY_LABEL. */
extern const char *const top_label_keys[];

/* Zeroed options are the defaults. */
struct top_options {
	enum top_grain grain;
	const char *label; /* the key, for TOP_BY_LABEL */
	enum top_order order;
	bool shows_interpreter; /* do not fold the native frames of interpreters */
	bool shows_idle;	/* do not fold idle threads into a line of the heading */
	size_t rows, columns;	/* 0: no limit */
	const char *note;	/* a line for the heading */
	/*
	 * If the profile is a selection, the totals of each sample type before the selection.
	 * Percentages then refer to these.
	 */
	const struct totals *unselected;
	const struct growth *growth; /* for JSON, if the difference has been checked */
};
