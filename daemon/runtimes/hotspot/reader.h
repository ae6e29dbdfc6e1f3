/*
 * The requests that read a JVM in the I/O helper. One request answers many queries, because the
 * round trip costs as much as twenty reads.
 */
#pragma once

#include "daemon/runtimes/hotspot/codelets.h"
#include "daemon/runtimes/hotspot/counters.h"
#include "daemon/runtimes/hotspot/frame_shape.h"
#include "daemon/runtimes/hotspot/method.h"
#include "daemon/runtimes/hotspot/recognise.h"
#include "daemon/runtimes/hotspot/scope.h"

#define JVM_MAX_QUERIES 256

/* All that the helper needs to know about one JVM. */
struct jvm_layout {
	pid_t pid;
	uint32_t version;
	uint16_t machine;
	uint64_t call_stub_return; /* where Java code returns to when native code has called it */
	struct code_layout code;
	struct scope_layout scopes;
	struct method_layout methods;
	struct counter_places counters;
};

struct jvm_attachment {
	struct jvm_layout layout;
	struct codelets codelets;
};

/* Returns false if the JVM cannot be read, or has not started yet. @bias is that of its file. */
bool jvm_attachment_read(pid_t pid, struct io_client client, const struct jvm_build *build,
			 uint64_t bias, struct jvm_attachment *attachment);

enum query_kind {
	QUERY_METHOD,
	QUERY_BLOB,
	QUERY_INTERRUPT, /* a blob, and the scopes at an address where a thread was interrupted */
	QUERY_RETURN,	 /* a blob, and the scopes and the frame's shape at a return address */
};

struct jvm_query {
	uint64_t address;
	uint64_t kind;
};

/* What the instructions around a return address show. */
struct return_facts {
	bool follows_call;
	struct frame_shape shape;
};

/* The parts that the query has not asked for, or that are not valid, are NULL. */
struct jvm_answer {
	const struct java_method *method;
	const struct jvm_blob *blob;
	const struct java_scopes *scopes;
	const struct return_facts *facts;
};

enum reading_status {
	READING_DONE,
	READING_TIMED_OUT,
	READING_ENDED, /* the JVM is gone */
};

/* Only `counters` is for the caller. */
struct jvm_reading {
	struct jvm_counters counters;
	struct io_answer bytes;
	struct cursor next;
};

/* The caller must pass @reading to jvm_reading_deinit(), whatever the result. */
enum reading_status jvm_reading_start(struct jvm_reading *reading, struct jvm_layout *layout,
				      struct io_client client, const struct jvm_query *queries,
				      size_t count);
void jvm_reading_deinit(struct jvm_reading *reading);

/* Gives the answer to the next query, which is valid until the next call. Some may have none. */
bool jvm_reading_next(struct jvm_reading *reading, struct jvm_answer *answer);
