/*
 * HotSpot's methods, names, line tables, scopes, blobs and counters. An input is the memory of a
 * JVM, which has a Method and an nmethod at fixed addresses. It is read with the layouts of 11 and
 * of 25, and also as the code of both architectures.
 */
#include <sys/param.h>

#include "daemon/runtimes/hotspot/counters.h"
#include "daemon/runtimes/hotspot/frame_shape.h"
#include "daemon/runtimes/hotspot/inlining.h"
#include "daemon/runtimes/hotspot/method.h"
#include "tests/fuzz/fuzz.h"

#define METHOD 8
#define NMETHOD 16
/* No method may cost more reads than a search through the longest list of methods. */
#define MAX_READS (8 * UINT16_MAX)

struct image_memory {
	struct jvm_memory memory;
	struct span bytes;
	size_t reads;
};

/* The structures are packed closely, so that a mutation often hits a field. */
static struct method_layout method_layout_of(unsigned int version)
{
	return (struct method_layout){
		.version = version,
		.const_method = { .size = 24,
				  .pool = 0,
				  .words = 8,
				  .flags = 12,
				  .code_size = 14,
				  .name_index = 16,
				  .number = 18,
				  .has_lines = 1 },
		.pool = { .size = 24, .tags = 0, .holder = 8, .length = 16 },
		.klass = { .name = 0, .pool = 8, .methods = 16, .trace_id = 24 },
		.symbol = { .references = 0, .length = 2, .body = 4 },
		.is_source_in_pool = version > 11,
		.source_index = version > 11 ? 20 : 24,
	};
}

static struct scope_layout scope_layout_of(unsigned int version)
{
	return (struct scope_layout){
		.version = version,
		.is_separate = version >= 25,
		.method = 0,
		.pcs_offset = 8,
		.within = { .dependencies_offset = 12, .scopes = 16, .metadata_offset = 24 },
		.separate = { .scopes_offset = 12,
			      .immutable = 16,
			      .immutable_size = 24,
			      .relocations_size = 28,
			      .mutable = 32,
			      .mutable_size = 40 },
	};
}

static bool image_read(struct jvm_memory *memory, uint64_t address, void *bytes, size_t size)
{
	struct image_memory *image = (struct image_memory *)memory;

	if (++image->reads > MAX_READS)
		abort();
	if (!span_contains(&image->bytes, address, size))
		return false;
	memcpy(bytes, image->bytes.data + address, size);
	return true;
}

static void lines_check(const struct java_line *lines, size_t count, uint32_t code_size)
{
	if (count > JAVA_MAX_LINES)
		abort();
	for (size_t i = 0; i < count; i++) {
		if (lines[i].bci > code_size || (i && lines[i].bci <= lines[i - 1].bci) ||
		    java_line_at(lines, count, lines[i].bci) != lines[i].line)
			abort();
	}
}

static void method_check(struct span input, unsigned int version)
{
	static struct java_method method;
	struct method_layout layout = method_layout_of(version);
	struct image_memory image = { { image_read, false }, input, 0 };

	if (!java_method_read(&image.memory, &layout, METHOD, &method))
		return;
	if (!strchr(method.name, '.') || strpbrk(method.name, "/;["))
		abort();
	lines_check(method.lines, method.line_count, method.bytecode_size);
}

static void scopes_check(struct span input, unsigned int version, const struct arch *arch)
{
	static struct java_scopes scopes;
	struct scope_layout layout = scope_layout_of(version);
	struct jvm_blob blob = { NMETHOD, input.size, .code = NMETHOD, .stubs = input.size };

	for (int32_t offset = 0; offset < 8; offset++) {
		struct image_memory image = { { image_read, false }, input, 0 };

		if (!inlined_scopes_read(&image.memory, &layout, arch, &blob, blob.code + offset,
					 &scopes))
			continue;
		if (scopes.after >= offset || scopes.until < offset)
			abort();
		for (size_t i = 0; i < scopes.count; i++) {
			if (!scopes.items[i].method || scopes.items[i].bci < NO_BCI)
				abort();
		}
	}
}

static void code_check(struct span input, unsigned int version, const struct arch *arch)
{
	const struct code_layout layout = {
		.heaps = { { .object = 0,
			     .end = input.size,
			     .segment_map = 8,
			     .segment_shift = 4 } },
		.heap_count = 1,
		.end = input.size,
		.has_offsets = version >= 25,
		.heap.size = 64,
		.block = { .size = 8 },
		.blob = { .name = 0,
			  .size = 8,
			  .code = 12,
			  .frame_size = 20,
			  .frame_complete = 24 },
	};
	struct image_memory image = { { image_read, false }, input, 0 };
	struct jvm_blob blob = { .end = input.size,
				 .method = METHOD,
				 .frame_size = 32,
				 .frame_complete = (int32_t)(input.size % 32) };
	struct counter_places places = { .performance_data = 8 };
	struct jvm_counters counters;
	struct frame_exit way;

	for (uint64_t pc = 1; pc < MIN(input.size, 64); pc += 3) {
		struct span code = span_from(&input, pc);

		if (frame_shape_find(arch, &blob, &code).kind == SHAPE_WHOLE)
			interpreter_exit_find(arch, &code, &way);
	}
	jvm_blob_read(&image.memory, &layout,
		      code_heap_find(&image.memory, &layout, input.size / 2), &blob);
	image.memory.failed = false;
	jvm_counters_read(&image.memory, &places, &layout, &counters);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const unsigned int versions[] = { 11, 25 };
	static struct java_line lines[JAVA_MAX_LINES];
	struct span input = { data, size, 0 };

	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		method_check(input, versions[i]);
		scopes_check(input, versions[i], i ? &arch_arm64 : &arch_x86_64);
		code_check(input, versions[i], i ? &arch_arm64 : &arch_x86_64);
		lines_check(lines, java_lines_decode(versions[i], input, UINT16_MAX, lines),
			    UINT16_MAX);
		free(java_text_decode((struct span){ data, MIN(size, JAVA_MAX_SYMBOL_BYTES), 0 },
				      i));
	}
	return 0;
}
