/*
 * The blobs and methods that have been read from one JVM. lifetime.h says when an entry may be
 * used.
 *
 * An entry that is replaced stays allocated until jvm_cache_trim(), because the walk that is under
 * way may point to it.
 */
#pragma once

#include "daemon/runtimes/function.h"
#include "daemon/runtimes/hotspot/lifetime.h"
#include "daemon/runtimes/hotspot/reader.h"

/* A cache that is larger, or whose fellows take more than MAX_CODE_BYTES, is emptied. */
#define JVM_CACHE_BYTES (48 << 20)

/* Reports know the JVM's own generated code by this form; see daemon/profile/language.h. */
#define STUB_NAME(name) "[stub " name "]"

struct cached_method {
	uint64_t address;
	struct presence presence;
	struct runtime_function *function; /* a reference; NULL if the address holds no method */
	uint64_t class_id, bytecode;
	uint32_t bytecode_size, line_count;
	UT_hash_handle hh;
	struct java_line lines[];
};

/* One return address in a blob, or a stretch of its code in which threads are interrupted. */
struct cached_site {
	bool is_return;
	bool has_own_scopes;  /* a PcDesc is at this very return address */
	bool is_named;	      /* `function` and `line` are set in all frames */
	int32_t after, until; /* as in struct java_scopes */
	struct return_facts facts;
	uint32_t frame_count;
	struct site_frame {
		struct java_scope scope;
		struct runtime_function *function; /* a reference */
		uint32_t line;
	} frames[]; /* innermost first */
};

struct cached_blob {
	struct jvm_blob blob;
	struct presence presence;
	struct runtime_function *stub; /* a reference; NULL for an nmethod */
	ARRAY(struct site_entry {
		uint64_t key;
		struct cached_site *site;
	})
	sites; /* sorted */
};

/* Starts as zeros. */
struct jvm_cache {
	ARRAY(struct blob_entry {
		uint64_t end;
		struct cached_blob *blob;
	})
	blobs; /* sorted, and without overlaps */
	struct cached_method *methods;
	ARRAY(struct cached_blob *) old_blobs;
	ARRAY(struct cached_method *) old_methods;
	size_t bytes;
};

void jvm_cache_deinit(struct jvm_cache *cache);

/* Frees what has been replaced, and everything if the cache is too large. Call it between walks. */
void jvm_cache_trim(struct jvm_cache *cache);

/* Whether the cache must not grow any more before it is trimmed. */
bool jvm_cache_is_full(const struct jvm_cache *cache);

/* These return NULL if there is no entry. */
struct cached_blob *jvm_cache_blob(const struct jvm_cache *cache, uint64_t address);
struct cached_site *jvm_cache_site(const struct cached_blob *blob, uint64_t pc, bool is_return);
struct cached_method *jvm_cache_method(const struct jvm_cache *cache, uint64_t address);

void jvm_cache_add(struct jvm_cache *cache, const struct jvm_query *query,
		   const struct jvm_answer *answer, struct read_time time);
