/* Writes the tables that all threads share: libraries, functions, frames, stacks and strings. */
#include <sys/param.h>

#include "daemon/base/json.h"
#include "daemon/formats/firefox_parts.h"

#define RESOURCE_TYPE_LIBRARY 1
#define GUID_SIZE 16

/* A function has the index of its name. */
struct function {
	uint32_t module, start_line;
	string_id file;
	uint32_t votes; /* for `file` */
	bool is_known, is_language, is_state;
};

struct symbol_key {
	uint32_t module, name;
};

struct tables {
	FILE *file;
	const struct trace_stacks *stacks;
	struct intern *strings;
	struct function *functions;
	struct intern symbols, sources;
	ARRAY(uint32_t) symbol_addresses;
};

static void line_write(FILE *file, uint32_t line)
{
	index_write(file, line ?: TRACE_NONE, "null");
}

static const char *module_path(const struct trace_stacks *stacks, uint32_t module)
{
	return profile_string(stacks->named->profile, trace_module(stacks, module)->path);
}

/* Breakpad reads the first 16 bytes of a build id as a little-endian GUID, and appends an age of 0.
 */
static void library_write(FILE *file, const struct trace_stacks *stacks, uint32_t module)
{
	static const uint8_t order[GUID_SIZE] = { 3, 2, 1,  0,	5,  4,	7,  6,
						  8, 9, 10, 11, 12, 13, 14, 15 };
	static const char *const keys[] = { "name", "debugName", "path", "debugPath" };
	scoped_free struct bytes id = trace_build_id(stacks, module);
	const char *path = module_path(stacks, module);

	putc('{', file);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		fprintf(file, "\"%s\":", keys[i]);
		json_string_write(file, i < 2 ? basename(path) : path);
		putc(',', file);
	}
	fputs("\"arch\":\"\",\"breakpadId\":\"", file);
	for (size_t i = 0; i < GUID_SIZE; i++)
		fprintf(file, "%02X", order[i] < id.count ? id.items[order[i]] : 0);
	fputs(id.count ? "0\",\"codeId\":\"" : "0\",\"codeId\":null}", file);
	array_for_each(byte, &id)
		fprintf(file, "%02x", *byte);
	fputs(id.count ? "\"}" : "", file);
}

/*
 * A function has one source file here, though its lines may come from several, as through #include.
 * Boyer and Moore's vote finds the file that most of its frames have.
 */
static struct function *functions_find(const struct trace_stacks *stacks)
{
	struct function *functions =
		new_array(struct function, intern_count(&stacks->named->names));

	for (size_t id = 0; id < intern_count(&stacks->frames); id++) {
		const struct trace_frame *frame = trace_frame(stacks, id);
		struct function *function = &functions[frame->name];

		if (!function->is_known)
			*function = (struct function){
				.module = frame->module,
				.is_known = true,
				.is_language = frame->kind == TRACE_FRAME_LANGUAGE,
				.is_state = frame->kind == TRACE_FRAME_STATE,
			};
		if (!frame->file)
			continue;
		if (!function->votes) {
			function->file = frame->file;
			function->start_line = frame->start_line;
		}
		function->votes += function->file == frame->file ? 1 : -1;
	}
	return functions;
}

static uint32_t source_add(struct tables *tables, string_id file)
{
	return file ? intern_add(&tables->sources, &file, sizeof(file)) : TRACE_NONE;
}

static void functions_write(struct tables *tables)
{
	const struct function *all = tables->functions;
	size_t count = intern_count(&tables->stacks->named->names);
	FILE *file = tables->file;

	fputs("\"funcTable\":{", file);
	COLUMN_WRITE(file, "name", i, count, number_write(file, i));
	/* The viewer's filter for JavaScript then shows the frames of any language, and the states.
	 */
	COLUMN_WRITE(file, "isJS", i, count, fputs(all[i].is_language ? "true" : "false", file));
	COLUMN_WRITE(file, "relevantForJS", i, count,
		     fputs(all[i].is_state ? "true" : "false", file));
	COLUMN_WRITE(file, "resource", i, count,
		     index_write(file, all[i].is_known ? all[i].module : TRACE_NONE, "-1"));
	COLUMN_WRITE(file, "source", i, count,
		     index_write(file, source_add(tables, all[i].file), "null"));
	COLUMN_WRITE(file, "lineNumber", i, count, line_write(file, all[i].start_line));
	COLUMN_WRITE(file, "columnNumber", i, count, fputs("null", file));
	COLUMN_WRITE(file, "originalLocation", i, count, fputs("null", file));
	fprintf(file, "\"length\":%zu},", count);
}

/* The viewer keeps addresses in 32 bits with a sign. */
static uint32_t frame_address(const struct trace_frame *frame)
{
	return frame->address && frame->address <= INT32_MAX ? frame->address : TRACE_NONE;
}

/*
 * The viewer marks a frame as inlined only if it has a symbol. A profile does not say where a
 * symbol starts, so the lowest address that was sampled stands for that.
 */
static uint32_t symbol_add(struct tables *tables, const struct trace_frame *frame)
{
	if (frame->module == TRACE_NONE)
		return TRACE_NONE;

	struct symbol_key key = { frame->module, frame->outer_name };
	uint32_t id = intern_add(&tables->symbols, &key, sizeof(key));

	if (id == tables->symbol_addresses.count)
		array_append(&tables->symbol_addresses, TRACE_NONE);
	tables->symbol_addresses.items[id] =
		MIN(tables->symbol_addresses.items[id], frame_address(frame));
	return id;
}

static unsigned int frame_category(const struct trace_frame *frame)
{
	static const unsigned int categories[] = {
		[TRACE_FRAME_OTHER] = CATEGORY_OTHER,
		[TRACE_FRAME_NATIVE] = CATEGORY_NATIVE,
		[TRACE_FRAME_KERNEL] = CATEGORY_KERNEL,
		[TRACE_FRAME_INTERPRETER] = CATEGORY_INTERPRETER,
		[TRACE_FRAME_LANGUAGE] = CATEGORY_OF_LANGUAGES,
		[TRACE_FRAME_STATE] = CATEGORY_OF_STATES,
	};
	bool has_variants = frame->kind == TRACE_FRAME_LANGUAGE || frame->kind == TRACE_FRAME_STATE;

	return categories[frame->kind] + (has_variants ? frame->variant : 0);
}

/* The viewer would show a line of another file as a line of the function's own file. */
static uint32_t frame_line(const struct tables *tables, const struct trace_frame *frame)
{
	return frame->file == tables->functions[frame->name].file ? frame->line : 0;
}

static void frames_write(struct tables *tables)
{
	const struct trace_stacks *stacks = tables->stacks;
	size_t count = intern_count(&stacks->frames);
	FILE *file = tables->file;

	fputs("\"frameTable\":{", file);
	COLUMN_WRITE(file, "address", i, count,
		     index_write(file, frame_address(trace_frame(stacks, i)), "-1"));
	COLUMN_WRITE(file, "lib", i, count,
		     index_write(file, trace_frame(stacks, i)->module, "-1"));
	COLUMN_WRITE(file, "inlineDepth", i, count,
		     number_write(file, MIN(trace_frame(stacks, i)->inline_depth, UINT8_MAX)));
	COLUMN_WRITE(file, "category", i, count,
		     number_write(file, frame_category(trace_frame(stacks, i))));
	COLUMN_WRITE(file, "subcategory", i, count, putc('0', file));
	COLUMN_WRITE(file, "func", i, count, number_write(file, trace_frame(stacks, i)->name));
	COLUMN_WRITE(file, "nativeSymbol", i, count,
		     index_write(file, symbol_add(tables, trace_frame(stacks, i)), "null"));
	COLUMN_WRITE(file, "innerWindowID", i, count, putc('0', file));
	COLUMN_WRITE(file, "line", i, count,
		     line_write(file, frame_line(tables, trace_frame(stacks, i))));
	COLUMN_WRITE(file, "column", i, count, fputs("null", file));
	COLUMN_WRITE(file, "originalLocation", i, count, fputs("null", file));
	fprintf(file, "\"length\":%zu},", count);
}

static const struct symbol_key *symbol_key(const struct tables *tables, uint32_t id)
{
	return intern_key(&tables->symbols, id);
}

static void symbols_write(const struct tables *tables)
{
	size_t count = intern_count(&tables->symbols);
	FILE *file = tables->file;

	fputs("\"nativeSymbols\":{", file);
	COLUMN_WRITE(file, "libIndex", i, count, number_write(file, symbol_key(tables, i)->module));
	COLUMN_WRITE(file, "address", i, count,
		     index_write(file, tables->symbol_addresses.items[i], "0"));
	COLUMN_WRITE(file, "name", i, count, number_write(file, symbol_key(tables, i)->name));
	COLUMN_WRITE(file, "functionSize", i, count, fputs("null", file));
	fprintf(file, "\"length\":%zu},", count);
}

static void string_index_write(const struct tables *tables, const char *text)
{
	number_write(tables->file, intern_add_string(tables->strings, text));
}

static const char *source_path(const struct tables *tables, uint32_t source)
{
	const string_id *file = intern_key(&tables->sources, source);

	return profile_string(tables->stacks->named->profile, *file);
}

static void sources_write(const struct tables *tables)
{
	size_t count = intern_count(&tables->sources);
	FILE *file = tables->file;

	fputs("\"sources\":{", file);
	COLUMN_WRITE(file, "id", i, count, fputs("null", file));
	COLUMN_WRITE(file, "filename", i, count,
		     string_index_write(tables, source_path(tables, i)));
	COLUMN_WRITE(file, "startLine", i, count, putc('1', file));
	COLUMN_WRITE(file, "startColumn", i, count, putc('1', file));
	COLUMN_WRITE(file, "sourceMapURL", i, count, fputs("null", file));
	COLUMN_WRITE(file, "content", i, count, fputs("null", file));
	fprintf(file, "\"length\":%zu},", count);
	fputs("\"sourceLocationTable\":{\"source\":[],\"line\":[],\"column\":[],\"length\":0},",
	      file);
}

static void resources_write(const struct tables *tables)
{
	size_t count = intern_count(&tables->stacks->modules);
	FILE *file = tables->file;

	fputs("\"resourceTable\":{", file);
	COLUMN_WRITE(file, "name", i, count,
		     string_index_write(tables, basename(module_path(tables->stacks, i))));
	COLUMN_WRITE(file, "host", i, count, fputs("null", file));
	COLUMN_WRITE(file, "type", i, count, number_write(file, RESOURCE_TYPE_LIBRARY));
	fprintf(file, "\"length\":%zu},", count);
}

static uint32_t prefix_offset(const struct trace_stacks *stacks, uint32_t node)
{
	uint32_t parent = trace_node(stacks, node)->parent;

	return parent == TRACE_NONE ? 0 : node - parent;
}

void firefox_tables_write(struct firefox_writer *writer)
{
	const struct trace_stacks *stacks = &writer->trace.stacks;
	scoped_free struct function *functions = functions_find(stacks);
	struct tables tables = { writer->file, stacks, &writer->strings, .functions = functions };
	size_t node_count = intern_count(&stacks->nodes);
	FILE *file = writer->file;

	COLUMN_WRITE(file, "libs", i, intern_count(&stacks->modules),
		     library_write(file, stacks, i));
	fputs("\"shared\":{", file);
	functions_write(&tables);
	frames_write(&tables);
	symbols_write(&tables);
	sources_write(&tables);
	resources_write(&tables);
	COLUMN_WRITE(file, "stringArray", i, intern_count(&writer->strings),
		     json_string_write(file, intern_key(&writer->strings, i)));
	fputs("\"stackTable\":{", file);
	COLUMN_WRITE(file, "frame", i, node_count,
		     number_write(file, trace_node(stacks, i)->frame));
	COLUMN_WRITE(file, "prefixOffset", i, node_count,
		     number_write(file, prefix_offset(stacks, i)));
	fprintf(file, "\"length\":%zu}}", node_count);
	intern_deinit(&tables.symbols);
	intern_deinit(&tables.sources);
	free(tables.symbol_addresses.items);
}
