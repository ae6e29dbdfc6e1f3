/* Waits for a port or a lock that the children of a killed daemon still hold for a short while. */
#pragma once

#include <errno.h>
#include <unistd.h>

/* Repeats the system @call for up to a second while it fails with @error, and yields its result. */
#define retry_while_busy(error, call)                                                              \
	({                                                                                         \
		int result_, tries_ = 100;                                                         \
		while ((result_ = (call)) < 0 && errno == (error) && tries_--)                     \
			usleep(10000);                                                             \
		result_;                                                                           \
	})
