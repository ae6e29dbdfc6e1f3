#include "daemon/runtimes/hotspot/jvm.h"

#include <sys/param.h>

#include "daemon/base/clock.h"

#define FIRST_PAUSE MILLISECOND
#define MAX_PAUSE (10 * SECOND)
/* The search for frames to read in advance looks at no more words or frames than this. */
#define MAX_LOOKAHEAD 8192

struct queries {
	struct jvm_query items[JVM_MAX_QUERIES];
	size_t count;
};

static struct io_client client_of(const struct process *process)
{
	return (struct io_client){ process->live_tid, process->user };
}

/* Returns false if nothing was read. */
static bool queries_run(struct jvm *jvm, const struct process *process,
			const struct queries *queries)
{
	struct read_time time = { .before = event_clock_now() };
	scoped(jvm_reading_deinit) struct jvm_reading reading;
	enum reading_status status =
		jvm_reading_start(&reading, &jvm->attachment->layout, client_of(process),
				  queries->items, queries->count);

	time.after = event_clock_now();
	if (status == READING_TIMED_OUT)
		return false;
	jvm->history.has_ended =
		status == READING_ENDED || !history_update(&jvm->history, &reading.counters, time);
	if (jvm->history.has_ended)
		return false;

	struct jvm_answer answer;

	for (size_t i = 0; i < queries->count && jvm_reading_next(&reading, &answer); i++)
		jvm_cache_add(&jvm->cache, &queries->items[i], &answer, time);
	return true;
}

bool jvm_attach(struct jvm *jvm, const struct process *process)
{
	if (jvm->attachment || monotonic_now() < jvm->next_attempt)
		return jvm->attachment;

	scoped_free struct jvm_attachment *attachment = new_object(struct jvm_attachment);

	if (!jvm_attachment_read(process->pid, client_of(process), &jvm->build, jvm->bias,
				 attachment)) {
		jvm->next_attempt = monotonic_now() + jvm->pause;
		jvm->pause = MIN(2 * jvm->pause ?: FIRST_PAUSE, MAX_PAUSE);
		return false;
	}
	jvm->attachment = take(attachment);
	jvm->convention = jvm_convention_of(jvm->build.machine, jvm->build.version);
	jvm->history.has_sweeper = jvm->build.version < 21;
	queries_run(jvm, process, &(struct queries){ 0 });
	return true;
}

/*
 * The test is whether the entry will be current once the counters have been read again. If they
 * turn out to have changed, the walk asks once more.
 */
static bool is_likely_current(const struct jvm_sample *sample, struct presence *presence,
			      enum object_kind kind)
{
	const struct jvm_history *history = &sample->jvm->history;

	return presence->on_stack_at > history->objects[kind].kept_since ||
	       presence_is_current(presence, history, kind, sample->view->time);
}

static void query_add(struct queries *queries, struct jvm_query query)
{
	for (size_t i = 0; i < queries->count; i++) {
		if (queries->items[i].address == query.address &&
		    queries->items[i].kind == query.kind)
			return;
	}
	if (queries->count < JVM_MAX_QUERIES)
		queries->items[queries->count++] = query;
}

static void method_want(const struct jvm_sample *sample, struct queries *queries, uint64_t address)
{
	struct cached_method *method = jvm_cache_method(&sample->jvm->cache, address);

	if (!method || !is_likely_current(sample, &method->presence, OBJECT_METHOD))
		query_add(queries, (struct jvm_query){ address, QUERY_METHOD });
}

static void site_methods_want(const struct jvm_sample *sample, struct queries *queries,
			      const struct cached_site *site)
{
	for (size_t i = 0; site && !site->is_named && i < site->frame_count; i++)
		method_want(sample, queries, site->frames[i].scope.method);
}

/* Returns the size of the frame that @pc returns to, or 0 if that is not known yet. */
static uint32_t code_want(const struct jvm_sample *sample, struct queries *queries, uint64_t pc,
			  bool is_return)
{
	struct cached_blob *cached = jvm_cache_blob(&sample->jvm->cache, pc);
	const struct cached_site *site = cached ? jvm_cache_site(cached, pc, is_return) : NULL;
	struct jvm_query query = { pc, is_return ? QUERY_RETURN : QUERY_INTERRUPT };

	if (cached && is_likely_current(sample, &cached->presence, OBJECT_CODE)) {
		if (!site)
			query_add(queries, query);
	} else {
		/* A blob that has been replaced loses its sites, and the walk then asks again. */
		query.kind = site ? QUERY_BLOB : query.kind;
		query_add(queries, query);
	}
	site_methods_want(sample, queries, site);
	return site && site->has_own_scopes ? cached->blob.frame_size : 0;
}

/*
 * Guesses which frames the walk will come to, so that one request reads them all. Any word that
 * points into the code cache may be a return address. A wrong guess costs only time.
 */
static void callers_want(const struct jvm_sample *sample, struct queries *queries)
{
	const struct jvm *jvm = sample->jvm;
	uint64_t at = sample->sp, pc, fp, method;

	for (int i = 0; i < MAX_LOOKAHEAD && queries->count < JVM_MAX_QUERIES &&
			stack_read(sample->stack, at, JVM_WORD, &pc);
	     i++) {
		uint64_t next = at + JVM_WORD;

		pc &= sample->code_address_mask;
		if (codelets_hold(&jvm->attachment->codelets, pc)) {
			if (stack_read(sample->stack, at - JVM_WORD, JVM_WORD, &fp) && fp > at &&
			    stack_read(sample->stack, fp + METHOD_OFFSET, JVM_WORD, &method))
				method_want(sample, queries, method);
		} else if (jvm_holds_code(jvm, pc) &&
			   pc != jvm->attachment->layout.call_stub_return) {
			next = MAX(next, at + code_want(sample, queries, pc, true));
		}
		at = next;
	}
}

static bool sample_queries_run(struct jvm_sample *sample, const struct queries *queries)
{
	struct jvm *jvm = sample->jvm;

	sample->has_failed = sample->has_failed || jvm->history.has_ended ||
			     jvm_cache_is_full(&jvm->cache) || !process_has_time(sample->view) ||
			     !queries_run(jvm, sample->view->process, queries);
	return !sample->has_failed;
}

/* Runs @queries along with those for the callers, and then reads the methods of the new sites. */
static void sample_read(struct jvm_sample *sample, struct queries *queries)
{
	const struct jvm_cache *cache = &sample->jvm->cache;
	struct queries methods = { .count = 0 };

	if (sample->has_failed || sample->jvm->history.has_ended)
		return;
	callers_want(sample, queries);
	if (!sample_queries_run(sample, queries))
		return;
	for (const struct jvm_query *query = queries->items;
	     query < queries->items + queries->count; query++) {
		const struct cached_blob *cached = query->kind >= QUERY_INTERRUPT
							   ? jvm_cache_blob(cache, query->address)
							   : NULL;

		if (cached)
			site_methods_want(sample, &methods,
					  jvm_cache_site(cached, query->address,
							 query->kind == QUERY_RETURN));
	}
	if (methods.count)
		sample_queries_run(sample, &methods);
}

static struct jvm_code code_lookup(const struct jvm_sample *sample, uint64_t pc, bool is_return)
{
	const struct jvm_history *history = &sample->jvm->history;
	struct cached_blob *cached = jvm_cache_blob(&sample->jvm->cache, pc);
	uint64_t time = sample->view->time;

	if (!cached || !presence_is_current(&cached->presence, history, OBJECT_CODE, time))
		return (struct jvm_code){ 0 };
	return (struct jvm_code){ cached, jvm_cache_site(cached, pc, is_return),
				  presence_covers(&cached->presence, history, OBJECT_CODE, time) };
}

/* The first read may show that the counters have changed, and the second that the blob has. */
struct jvm_code jvm_code_find(struct jvm_sample *sample, uint64_t pc, bool is_return)
{
	struct jvm_code code = code_lookup(sample, pc, is_return);

	for (int i = 0; i < 3 && !code.site; i++) {
		struct queries queries = { .count = 0 };

		code_want(sample, &queries, pc, is_return);

		bool asks_for_site = queries.count && queries.items[0].kind >= QUERY_INTERRUPT;

		sample_read(sample, &queries);
		code = code_lookup(sample, pc, is_return);
		if (asks_for_site && (code.blob || !jvm_cache_blob(&sample->jvm->cache, pc)))
			break;
	}
	sample->view->was_late |= code.blob && !code.is_certain;
	return code;
}

static struct cached_method *method_lookup(const struct jvm_sample *sample, uint64_t address)
{
	struct cached_method *method = jvm_cache_method(&sample->jvm->cache, address);

	return method && presence_is_current(&method->presence, &sample->jvm->history,
					     OBJECT_METHOD, sample->view->time)
		       ? method
		       : NULL;
}

const struct cached_method *jvm_method_find(struct jvm_sample *sample, uint64_t address)
{
	const struct jvm_history *history = &sample->jvm->history;
	struct cached_method *method = method_lookup(sample, address);
	uint64_t time = sample->view->time;

	for (int i = 0; i < 2 && !method; i++) {
		struct queries queries = { .count = 0 };

		method_want(sample, &queries, address);
		sample_read(sample, &queries);
		method = method_lookup(sample, address);
	}
	if (!method || !method->function)
		return NULL;
	if (!presence_covers(&method->presence, history, OBJECT_METHOD, time)) {
		sample->view->was_late = true;
		return NULL;
	}
	presence_confirm(&method->presence, time);
	return method;
}

void jvm_site_name(struct jvm_sample *sample, struct cached_site *site)
{
	if (site->is_named)
		return;
	site->is_named = true;
	for (struct site_frame *frame = site->frames; frame < site->frames + site->frame_count;
	     frame++) {
		const struct cached_method *method =
			frame->function ? NULL : jvm_method_find(sample, frame->scope.method);
		int32_t bci = frame->scope.bci;

		if (method && bci < (int64_t)MAX(method->bytecode_size, 1)) {
			frame->function = method->function;
			frame->line = bci == NO_BCI ? 0
						    : java_line_at(method->lines,
								   method->line_count, bci);
			runtime_function_ref(frame->function);
		}
		site->is_named &= frame->function != NULL;
	}
}
