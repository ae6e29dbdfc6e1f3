/* The routes /profile, / and /activity, which answer for a range of time. A few may run at once. */
#pragma once

#include "daemon/service/server/request.h"

/* Answers with pprof. */
struct reply range_reply(const struct request *request);

/* Answers with a flame graph. */
struct reply flamegraph_reply(const struct request *request);

/* Answers with CPU time over time, as JSON. */
struct reply activity_reply(const struct request *request);
