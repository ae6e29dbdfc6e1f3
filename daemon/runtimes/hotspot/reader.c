#include "daemon/runtimes/hotspot/reader.h"

#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/runtimes/hotspot/inlining.h"

/* This many bytes before a return address hold the call, and those after it show the frame. */
#define CODE_BEFORE 8
#define CODE_AFTER 192
/* A request that has taken this long leaves its other queries without an answer. */
#define MAX_REQUEST_TIME (100 * MILLISECOND)

struct attachment_request {
	struct jvm_build build;
	pid_t pid, tid;
};

static void attachment_find(const void *data, int unused, struct io_answer *answer)
{
	const struct attachment_request *request = data;
	const struct jvm_build *build = &request->build;
	struct jvm_memory *memory = jvm_memory_open(request->pid, request->tid);
	scoped(vm_structs_drop) struct vm_structs *structs = vm_structs_read(memory, build->tables);
	struct jvm_convention convention = jvm_convention_of(build->machine, build->version);
	scoped_free struct jvm_attachment *found = new_object(struct jvm_attachment);
	struct jvm_layout *layout = &found->layout;

	(void)unused;
	if (!structs || !codelets_read(&found->codelets, memory, structs, &convention))
		return;
	/* What was read before the interpreter proved to be finished may be out of date. */
	jvm_memory_refresh(memory);
	*layout = (struct jvm_layout){
		.pid = request->pid,
		.version = build->version,
		.machine = build->machine,
		.call_stub_return = vm_static_pointer(memory, structs, "StubRoutines",
						      "_call_stub_return_address"),
	};
	if (code_layout_init(&layout->code, memory, structs, build->version) &&
	    scope_layout_init(&layout->scopes, structs, build->version) &&
	    method_layout_init(&layout->methods, structs, build->version) &&
	    counter_places_init(&layout->counters, memory, structs))
		bytes_append(&answer->bytes, found, sizeof(*found));
}
IO_FUNCTION_REGISTER(attachment_find);

bool jvm_attachment_read(pid_t pid, struct io_client client, const struct jvm_build *build,
			 uint64_t bias, struct jvm_attachment *attachment)
{
	struct attachment_request request = { *build, pid, client.tid };
	scoped_answer(answer);

	for (size_t i = 0; i < VM_TABLE_COUNT; i++) {
		struct vm_table_symbols *table = &request.build.tables[i];

		table->entries += bias;
		table->stride += bias;
		for (size_t column = 0; column < VM_COLUMN_COUNT; column++)
			table->columns[column] += bias;
	}
	if (!io_request_run(&(struct io_request){ attachment_find, IO_ARGUMENT(request), -1,
						  .client = client },
			    &answer) ||
	    answer.bytes.count != sizeof(*attachment))
		return false;
	memcpy(attachment, answer.bytes.items, sizeof(*attachment));
	return true;
}

struct reading_request {
	struct jvm_layout layout;
	pid_t tid;
	uint32_t count;
	struct jvm_query queries[JVM_MAX_QUERIES]; /* only `count` are sent */
};

/* The answer starts with this. For each query, the four parts of a struct jvm_answer follow. */
struct reading_head {
	struct jvm_counters counters;
	struct counter_places places;
};

/* A part is its size, which may be 0, and the start of a structure. */
static void part_append(struct bytes *answer, const void *part, uint64_t size)
{
	bytes_append(answer, &size, sizeof(size));
	bytes_append(answer, part, size);
}

/*
 * Only the heap's map can say where a blob starts. The header of a freed blob can look intact, and
 * in use, if the end of a new blob has overwritten just the flag.
 */
static bool blob_find(struct jvm_memory *memory, const struct code_layout *layout,
		      const struct jvm_query *query, struct jvm_blob *blob)
{
	uint64_t start = code_heap_find(memory, layout, query->address);

	return start && jvm_blob_read(memory, layout, start, blob) && query->address < blob->end;
}

static bool return_facts_read(struct jvm_memory *memory, const struct arch *arch,
			      const struct jvm_blob *blob, uint64_t pc, struct return_facts *facts)
{
	uint8_t bytes[CODE_BEFORE + CODE_AFTER];
	struct span code = { bytes, CODE_BEFORE + MIN(blob->end - pc, CODE_AFTER),
			     pc - CODE_BEFORE };
	struct span after = span_from(&code, pc);

	if (!jvm_read(memory, code.address, bytes, code.size))
		return false;
	*facts = (struct return_facts){ arch->instructions->follows_call(&code, pc),
					frame_shape_find(arch, blob, &after) };
	return true;
}

/* Compiled code calls some stubs and functions without a PcDesc. */
static bool return_scopes_read(struct jvm_memory *memory, const struct jvm_layout *layout,
			       const struct jvm_blob *blob, uint64_t pc, struct java_scopes *scopes)
{
	const struct arch *arch = jvm_convention_of(layout->machine, layout->version).arch;
	int32_t offset = (int32_t)(pc - blob->code);

	if (!java_scopes_read(memory, &layout->scopes, blob->start, offset, scopes))
		return false;
	if (scopes->until == offset)
		return true;
	if (!inlined_scopes_read(memory, &layout->scopes, arch, blob, pc, scopes))
		return false;
	scopes->until = offset + 1;
	return true;
}

static void query_answer(struct jvm_memory *memory, const struct jvm_layout *layout,
			 const struct jvm_query *query, struct bytes *answer)
{
	static struct java_method method;
	static struct java_scopes scopes;
	const struct arch *arch = jvm_convention_of(layout->machine, layout->version).arch;
	uint64_t address = query->address;
	struct return_facts facts;
	struct jvm_blob blob;

	memory->failed = false;

	bool has_method = query->kind == QUERY_METHOD &&
			  java_method_read(memory, &layout->methods, address, &method);
	bool has_blob =
		query->kind != QUERY_METHOD && blob_find(memory, &layout->code, query, &blob);
	bool is_in_code = has_blob && address >= blob.code;
	bool has_facts = is_in_code && query->kind == QUERY_RETURN &&
			 return_facts_read(memory, arch, &blob, address, &facts);
	bool has_scopes = is_in_code && query->kind != QUERY_BLOB && blob.kind == BLOB_COMPILED &&
			  (query->kind == QUERY_RETURN
				   ? return_scopes_read(memory, layout, &blob, address, &scopes)
				   : inlined_scopes_read(memory, &layout->scopes, arch, &blob,
							 address, &scopes));

	part_append(answer, &method, has_method ? java_method_size(&method) : 0);
	part_append(answer, &blob, has_blob ? sizeof(blob) : 0);
	part_append(answer, &scopes,
		    has_scopes ? offsetof(struct java_scopes, items[scopes.count]) : 0);
	part_append(answer, &facts, has_facts ? sizeof(facts) : 0);
}

static void queries_answer(const void *data, int unused, struct io_answer *answer)
{
	const struct reading_request *request = data;
	const struct jvm_layout *layout = &request->layout;
	struct jvm_memory *memory = jvm_memory_open(layout->pid, request->tid);
	struct reading_head head = { .places = layout->counters };
	uint64_t deadline = monotonic_now() + MAX_REQUEST_TIME;

	(void)unused;
	bytes_append(&answer->bytes, &head, sizeof(head));
	for (size_t i = 0; i < request->count && (!i || monotonic_now() < deadline); i++)
		query_answer(memory, layout, &request->queries[i], &answer->bytes);
	jvm_memory_refresh(memory);
	if (jvm_counters_read(memory, &head.places, &layout->code, &head.counters))
		memcpy(answer->bytes.items, &head, sizeof(head));
	else
		answer->bytes.count = 0;
}
IO_FUNCTION_REGISTER(queries_answer);

enum reading_status jvm_reading_start(struct jvm_reading *reading, struct jvm_layout *layout,
				      struct io_client client, const struct jvm_query *queries,
				      size_t count)
{
	struct reading_request request = { *layout, client.tid, .count = count };
	struct io_argument argument = { &request,
					offsetof(struct reading_request, queries[count]) };
	struct reading_head head;

	*reading = (struct jvm_reading){ .bytes.fd = -1 };
	if (count)
		memcpy(request.queries, queries, count * sizeof(*queries));
	if (!io_request_run(&(struct io_request){ queries_answer, argument, -1, .client = client },
			    &reading->bytes))
		return READING_TIMED_OUT;
	if (reading->bytes.bytes.count < sizeof(head))
		return READING_ENDED;
	memcpy(&head, reading->bytes.bytes.items, sizeof(head));
	layout->counters = head.places;
	reading->counters = head.counters;
	reading->next = (struct cursor){ reading->bytes.bytes.items, reading->bytes.bytes.count,
					 .pos = sizeof(head) };
	return READING_DONE;
}

void jvm_reading_deinit(struct jvm_reading *reading)
{
	io_answer_drop(&reading->bytes);
}

static const void *part_take(struct cursor *c, void *part, size_t capacity)
{
	uint64_t size = cursor_uint(c, sizeof(size));
	const uint8_t *bytes = cursor_take(c, size);

	return bytes && size && size <= capacity ? memcpy(part, bytes, size) : NULL;
}

bool jvm_reading_next(struct jvm_reading *reading, struct jvm_answer *answer)
{
	static struct java_method method;
	static struct java_scopes scopes;
	static struct return_facts facts;
	static struct jvm_blob blob;

	answer->method = part_take(&reading->next, &method, sizeof(method));
	answer->blob = part_take(&reading->next, &blob, sizeof(blob));
	answer->scopes = part_take(&reading->next, &scopes, sizeof(scopes));
	answer->facts = part_take(&reading->next, &facts, sizeof(facts));
	return !reading->next.failed;
}
