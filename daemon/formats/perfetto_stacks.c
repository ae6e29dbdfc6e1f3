/* Writes the names, modules, frames and stacks that the samples refer to. */
#include "daemon/formats/perfetto_packets.h"
#include "daemon/profile/language.h"

static size_t entry_begin(struct perfetto_writer *writer, unsigned int table, uint32_t id)
{
	packet_begin(writer, PACKET_FIELD_INTERNED_DATA);

	size_t start = nested_begin(&writer->out, table);

	number_put(&writer->out, ENTRY_FIELD_IID, id + 1);
	return start;
}

static void entry_end(struct perfetto_writer *writer, size_t start)
{
	nested_end(&writer->out, start);
	packet_end(writer);
}

static void string_write(struct perfetto_writer *writer, unsigned int table, uint32_t id,
			 const void *data, size_t size)
{
	size_t start = entry_begin(writer, table, id);

	bytes_put(&writer->out, STRING_ENTRY_FIELD_BYTES, data, size);
	entry_end(writer, start);
}

static void text_write(struct perfetto_writer *writer, unsigned int table, uint32_t id,
		       const char *text)
{
	string_write(writer, table, id, text, strlen(text));
}

/* A mapping without a range of addresses belongs to no process, so all can share it. */
static void module_write(struct perfetto_writer *writer, uint32_t id)
{
	const struct trace *trace = &writer->trace;
	scoped_free struct bytes build_id = trace_build_id(&trace->stacks, id);

	string_write(writer, INTERNED_FIELD_BUILD_ID, id, build_id.items, build_id.count);
	text_write(writer, INTERNED_FIELD_MAPPING_PATH, id,
		   profile_string(trace->profile, trace_module(&trace->stacks, id)->path));

	size_t start = entry_begin(writer, INTERNED_FIELD_MAPPING, id);

	number_put(&writer->out, MAPPING_ENTRY_FIELD_BUILD_ID, id + 1);
	number_put(&writer->out, MAPPING_ENTRY_FIELD_PATH, id + 1);
	entry_end(writer, start);
}

static void frame_write(struct perfetto_writer *writer, uint32_t id)
{
	static const unsigned int kinds[TRACE_FRAME_STATE + 1] = {
		[TRACE_FRAME_NATIVE] = FRAME_KIND_NATIVE,
		[TRACE_FRAME_KERNEL] = FRAME_KIND_KERNEL,
		[TRACE_FRAME_INTERPRETER] = FRAME_KIND_RUNTIME,
	};
	const struct trace_frame *frame = trace_frame(&writer->trace.stacks, id);
	size_t start = entry_begin(writer, INTERNED_FIELD_FRAME, id);
	struct bytes *out = &writer->out;

	number_put(out, FRAME_ENTRY_FIELD_NAME, frame->name + 1);
	/*
	 * Perfetto tells the frames of a mapping apart by name and address alone. So a frame that
	 * has a line but no address keeps that line only outside any mapping.
	 */
	if (frame->module != TRACE_NONE && (frame->address || !frame->line)) {
		number_put(out, FRAME_ENTRY_FIELD_MAPPING, frame->module + 1);
		present_number_put(out, FRAME_ENTRY_FIELD_ADDRESS, frame->address);
	}
	number_put(out, FRAME_ENTRY_FIELD_SOURCE_PATH, frame->file ? frame->file + 1 : 0);
	number_put(out, FRAME_ENTRY_FIELD_LINE, frame->line);
	number_put(out, FRAME_ENTRY_FIELD_KIND, kinds[frame->kind]);
	if (frame->kind == TRACE_FRAME_LANGUAGE)
		text_put(out, FRAME_ENTRY_FIELD_KIND_TEXT, language_title(frame->variant));
	else if (frame->kind == TRACE_FRAME_STATE)
		text_put(out, FRAME_ENTRY_FIELD_KIND_TEXT, "state");
	entry_end(writer, start);
}

static void callstacks_write(struct perfetto_writer *writer)
{
	const struct trace_stacks *stacks = &writer->trace.stacks;
	scoped_free bool *is_written = new_array(bool, intern_count(&stacks->nodes));
	scoped_free ARRAY(uint32_t) frames = { 0 };

	for (size_t record = 0; record < intern_count(&writer->trace.profile->samples); record++) {
		uint32_t leaf = stacks->node_of_record[record];

		if (take_replacing(is_written[leaf], true))
			continue;

		size_t start = entry_begin(writer, INTERNED_FIELD_CALLSTACK, leaf);

		for (uint32_t id = leaf; id != TRACE_NONE; id = trace_node(stacks, id)->parent)
			array_append(&frames, trace_node(stacks, id)->frame);
		while (frames.count)
			number_put(&writer->out, CALLSTACK_ENTRY_FIELD_FRAME,
				   frames.items[--frames.count] + 1);
		entry_end(writer, start);
	}
}

void perfetto_stacks_write(struct perfetto_writer *writer)
{
	const struct profile *profile = writer->trace.profile;
	const struct trace_stacks *stacks = &writer->trace.stacks;
	scoped_free bool *is_written = new_array(bool, intern_count(&profile->strings));

	for (size_t id = 0; id < intern_count(&stacks->named->names); id++)
		text_write(writer, INTERNED_FIELD_FUNCTION_NAME, id,
			   named_stacks_name(stacks->named, id));
	for (size_t id = 0; id < intern_count(&stacks->modules); id++)
		module_write(writer, id);
	for (size_t id = 0; id < intern_count(&stacks->frames); id++) {
		string_id file = trace_frame(stacks, id)->file;

		if (file && !take_replacing(is_written[file], true))
			text_write(writer, INTERNED_FIELD_SOURCE_PATH, file,
				   profile_string(profile, file));
		frame_write(writer, id);
	}
	callstacks_write(writer);
}
