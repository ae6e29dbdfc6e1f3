/*
 * The routes /profile and /: a stored range of time, merged and filtered.
 *
 * Queries take turns, one file at a time. So a long query only slows the others down, merging never
 * takes more than one CPU from capture, and only one decoded file is in memory. The sums are
 * bounded too: one query at a time may grow beyond SMALL_MERGED_MIB, and then up to MAX_MERGED_MIB.
 */
#pragma once

#include "daemon/service/server/request.h"

/* Answers with pprof. */
struct reply range_reply(const struct request *request);

/* Answers with a flame graph. */
struct reply flamegraph_reply(const struct request *request);
