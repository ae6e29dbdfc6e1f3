#pragma once

#ifdef __cplusplus
extern "C" {
#endif
#include "../../workload.h"

extern double seconds;

void left(void);
void right(void);
#ifdef __cplusplus
}
#endif

#define work()                                                                                     \
	do {                                                                                       \
		spin(seconds);                                                                     \
		no_tail_call();                                                                    \
	} while (0)
