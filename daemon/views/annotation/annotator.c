#include "daemon/views/annotation/annotator.h"

#include <limits.h>

#include "daemon/symbols/debuginfod.h"

#define MAX_REMARKS 8
#define MAX_SOURCES 2000

static void annotation_deinit(struct annotation *annotation)
{
	array_for_each(block, &annotation->blocks) {
		array_for_each(instruction, &block->instructions) {
			free(instruction->slot_name);
			free(instruction->frames.items);
		}
		free(block->instructions.items);
		free(block->symbol);
	}
	array_for_each(remark, &annotation->remarks)
		free(*remark);
	free(annotation->remarks.items);
	free(annotation->blocks.items);
	free(annotation->lines.items);
	free(annotation->addresses.items);
}

static void source_free(struct source_file *source)
{
	free(source->path);
	free(source->found_path);
	free(source->text.items);
	free(source->lines.items);
	free(source->remark);
	free(source);
}

void annotator_deinit(struct annotator *annotator)
{
	dwarf_worker_stop(&annotator->worker);
	debuginfod_finish();
	array_for_each(annotation, &annotator->annotations)
		annotation_deinit(annotation);
	array_for_each(file, &annotator->code_files)
		code_file_free(*file);
	array_for_each(source, &annotator->sources)
		source_free(*source);
	array_for_each(counter, &annotator->counters)
		free(counter->frames.items);
	free(annotator->annotations.items);
	free(annotator->counters.items);
	free(annotator->code_files.items);
	free(annotator->sources.items);
	intern_deinit(&annotator->counter_keys);
	intern_deinit(&annotator->code_keys);
	intern_deinit(&annotator->source_keys);
}

void annotator_add(struct annotator *annotator, uint32_t name)
{
	array_append(&annotator->annotations, (struct annotation){ .name = name });
}

void annotation_remark(struct annotation *annotation, const char *text)
{
	array_for_each(remark, &annotation->remarks) {
		if (text && !strcmp(*remark, text))
			return;
	}
	if (text && annotation->remarks.count < MAX_REMARKS)
		array_append(&annotation->remarks, allocated(strdup(text)));
}

struct code_file *annotator_code_file(struct annotator *annotator, uint32_t mapping)
{
	const struct profile *profile = annotator->stacks->profile;
	struct profile_mapping found =
		location_mapping(profile, &(struct profile_location){ .mapping = mapping });
	/* One build may have run under many paths. */
	string_id key[] = { found.build_id ? 0 : found.path, found.build_id };
	uint32_t id = intern_add(&annotator->code_keys, key, sizeof(key));

	if (id == annotator->code_files.count) {
		struct code_file *file = new_object(struct code_file);

		file->path = profile_string(profile, found.path);
		file->build_id = profile_string(profile, found.build_id);
		array_append(&annotator->code_files, file);
	}
	return annotator->code_files.items[id];
}

uint32_t annotator_source(struct annotator *annotator, struct code_file *code, const char *path)
{
	/* No longer path can be opened, and a crafted profile could repeat a huge one. */
	scoped_free char *key = string_format("%p %.*s", (void *)code, PATH_MAX, path);
	uint32_t id = intern_add_string(&annotator->source_keys, key);

	if (id == annotator->sources.count) {
		struct source_file *source = new_object(struct source_file);

		source->path = allocated(strndup(path, PATH_MAX));
		source->code = code;
		array_append(&annotator->sources, source);
	}
	return id;
}

uint64_t annotator_recorded(const struct annotator *annotator)
{
	struct account account = profile_account(annotator->stacks->profile);

	return account.start ? account.end : 0;
}

void annotator_seek(struct annotator *annotator, struct code_file *file)
{
	code_file_seek(file, &annotator->options, annotator_recorded(annotator));
}

const char *annotator_source_line(struct annotator *annotator, uint32_t source, uint32_t line)
{
	struct source_file *file = annotator->sources.items[source];

	if (*file->path && !take_replacing(file->is_sought, true)) {
		if (annotator->sources_sought++ < MAX_SOURCES)
			annotator->source_read(annotator, file);
		else
			file->remark = string_format("no source: only the first %d files are read",
						     MAX_SOURCES);
	}
	return line && line <= file->lines.count ? file->lines.items[line - 1] : NULL;
}
