#include "daemon/symbols/symbol_files.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/symbols/debug_dirs.h"
#include "daemon/symbols/debuginfod.h"

void symbol_files_deinit(struct symbol_files *files)
{
	elf_file_close(files->external);
	elf_file_close(files->mini_debug);
	array_for_each(memory, &files->cached_values)
		free(*memory);
	free(files->cached_values.items);
}

const struct elf_file *symbol_files_dwarf(const struct symbol_files *files)
{
	const struct elf_file *candidates[] = { files->image->debug, symbol_files_code(files),
						files->external };

	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
		if (elf_file_has_dwarf(candidates[i]))
			return candidates[i];
	}
	return NULL;
}

bool symbol_files_have_table(const struct symbol_files *files)
{
	return elf_file_has_symbol_table(symbol_files_code(files)) ||
	       elf_file_has_symbol_table(files->image->debug) ||
	       elf_file_has_symbol_table(files->external);
}

static bool files_suffice(const struct symbol_files *files)
{
	return files->options->lines ? symbol_files_dwarf(files) != NULL
				     : symbol_files_have_table(files);
}

void symbol_files_prepare(struct symbol_files *files)
{
	const char *build_id = files->image->elf->build_id;

	if (!files->overwritten && image_is_overwritten(files->image)) {
		files->overwritten = true;
		log_warning(
			"%s was overwritten during the recording, so its own symbols are lost; replace programs by renaming",
			files->image->path);
	}
	if (take_replacing(files->has_searched, true) || files_suffice(files))
		return;
	files->external = debug_dirs_find(files->options->debug_dirs, build_id, files->path);
	if (files->options->offline || files_suffice(files))
		return;

	struct elf_file *downloaded = debuginfod_fetch(build_id, files->path);

	if (downloaded)
		elf_file_close(take_replacing(files->external, downloaded));
}

/* Unlike the modification time, the change time is not the owner's to choose. */
static void file_identity_append(struct bytes *identity, const struct stat *status)
{
	const uint64_t fields[] = { status->st_dev,
				    status->st_ino,
				    status->st_uid,
				    status->st_size,
				    nanoseconds(status->st_mtim),
				    nanoseconds(status->st_ctim) };

	bytes_append(identity, fields, sizeof(fields));
}

bool symbol_files_cache_key(const struct symbol_files *files, const char *subject,
			    struct name_cache_key *key)
{
	const struct image *image = files->image;
	const struct elf_file *debug_files[] = { image->debug, files->external };
	scoped_free struct bytes identity = { 0 };

	if (!files->options->cache || !symbol_files_code(files))
		return false;
	file_identity_append(&identity, &image->status);
	for (size_t i = 0; i < ARRAY_SIZE(debug_files); i++) {
		struct stat status = { 0 };

		if (debug_files[i] && fstat(debug_files[i]->fd, &status) < 0)
			return false;
		file_identity_append(&identity, &status);
	}
	bytes_append_string(&identity, image->elf->build_id);
	bytes_append_string(&identity, files->path);
	bytes_append(&identity, subject, strlen(subject));
	*key = name_cache_key(files->options->cache, bytes_span(&identity));
	return true;
}
