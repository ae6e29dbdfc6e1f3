/*
 * The exit statuses with which unspool reports its own failures. They are those of env and timeout,
 * so that a caller can tell them from the status of a profiled command.
 */
#pragma once

enum {
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};
