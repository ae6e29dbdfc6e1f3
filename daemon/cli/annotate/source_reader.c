#include "daemon/cli/annotate/source_reader.h"

#include <errno.h>
#include <inttypes.h>

#include "daemon/base/clock.h"
#include "daemon/base/text.h"
#include "daemon/os/paths.h"
#include "daemon/symbols/debuginfod.h"
#include "daemon/symbols/plain_file.h"
#include "daemon/symbols/source_checksums.h"

#define MAX_SOURCE_MIB 32
/* The text of all files together is bounded too, because a profile may name any number. */
#define MAX_TOTAL_MIB 512
#define MAX_PATH_ENDS 32

struct paths {
	char **items;
	size_t count, capacity;
};

struct reader {
	struct annotator *annotator;
	const struct source_request *request;
	struct source_file *source;
	const char *path;	/* without "file://" */
	char *first_problem;	/* of the first file that exists */
	struct paths own_paths; /* where the file is sought without any option */
};

static size_t total_size(const struct annotator *annotator)
{
	size_t size = 0;

	array_for_each(source, &annotator->sources)
		size += (*source)->text.count + (*source)->lines.count * sizeof(char *);
	return size;
}

/* Leaves a zero byte after the text. Returns what is wrong with the file, or NULL. */
static const char *text_read(const struct reader *reader, int fd, off_t size, struct bytes *text)
{
	if (size > MAX_SOURCE_MIB << 20 || total_size(reader->annotator) > MAX_TOTAL_MIB << 20)
		return "is too large to be shown";
	if (pread(fd, array_extend(text, size + 1), size, 0) != size)
		return "cannot be read";
	text->items[--text->count] = '\0';
	return memchr(text->items, '\0', size) ? "is not shown, as it is not text in UTF-8" : NULL;
}

/* Compilers take LF, CRLF and a lone CR for the end of a line. */
static void lines_split(struct source_file *source)
{
	char *at = text_after_byte_order_mark((char *)source->text.items);

	while (*at) {
		array_append(&source->lines, at);
		at += strcspn(at, "\r\n");
		if (at[0] == '\r' && at[1] == '\n')
			*at++ = '\0';
		if (*at)
			*at++ = '\0';
	}
}

static enum checksum_verdict checksum_verify(const struct reader *reader, const struct bytes *text)
{
	struct code_file *code = reader->source->code;

	if (code->names && !take_replacing(code->has_sought_checksums, true))
		source_checksums_find(&reader->annotator->worker, &code->names->files,
				      &code->checksums);
	return source_checksums_verify(&code->checksums, reader->source->path, text);
}

/* Returns "the program" or "the profile" if the file was written after that, and else NULL. */
static const char *older_thing_find(const struct reader *reader, const struct stat *status)
{
	const struct code_file *code = reader->source->code;
	uint64_t written = nanoseconds(status->st_mtim);
	uint64_t recorded = annotator_recorded(reader->annotator);
	const struct stat *program = code->is_at_path ? &code->names->files.image->status : NULL;

	/* Some archives and images keep only whole seconds, and others set every time to 0 or 1. */
	if (program && program->st_mtim.tv_sec > 1 &&
	    (program->st_mtim.tv_nsec ? written > nanoseconds(program->st_mtim)
				      : status->st_mtim.tv_sec > program->st_mtim.tv_sec))
		return "the program";
	return recorded && written > recorded ? "the profile" : NULL;
}

static bool is_at_own_path(const struct reader *reader, const struct stat *status)
{
	struct stat own;

	array_for_each(path, &reader->own_paths) {
		if (stat(*path, &own) == 0 && own.st_dev == status->st_dev &&
		    own.st_ino == status->st_ino)
			return true;
	}
	return false;
}

/* Returns why a file without a checksum is not the one that ran, or NULL. May leave a remark. */
static char *age_check(const struct reader *reader, const struct opened_source *file)
{
	const char *older = older_thing_find(reader, &file->status);
	uint64_t start = profile_account(reader->annotator->stacks->profile).start;

	if (!older && !reader->source->code->is_at_path && start &&
	    nanoseconds(file->status.st_mtim) > start)
		reader->source->remark = string_format(
			"%s was written during the recording, so its lines may not be those that ran",
			file->path);
	if (!older)
		return NULL;
	/* A copy that the user has named has the time of the copying, whatever its content is. */
	if (is_at_own_path(reader, &file->status) && !reader->request->options->accepts_newer)
		return string_format(
			"is not the file that ran: it is newer than %s; restore it or profile again, or add --newer-source if only its time has changed",
			older);
	reader->source->remark = string_format(
		"%s is newer than %s and has no checksum there, so its lines may not be those that ran",
		file->path, older);
	return NULL;
}

static char *content_check(const struct reader *reader, const struct opened_source *file,
			   bool is_downloaded)
{
	enum checksum_verdict verdict = checksum_verify(reader, file->text);

	/* Whoever knew the checksum knew the content too, so showing it gives nothing away. */
	if (verdict == CHECKSUM_EQUAL)
		return NULL;

	const char *objection =
		is_downloaded ? NULL
			      : source_objection(reader->request, reader->source->code, file);

	if (objection)
		return string_format("%s", objection);
	if (verdict == CHECKSUM_DIFFERENT)
		return string_format(
			"is not the file that ran: its MD5 is not the one in the debug data; name a folder with that version with --source-dir");
	return is_downloaded ? NULL : age_check(reader, file);
}

static void problem_note(struct reader *reader, const char *path, const char *problem)
{
	if (!reader->first_problem)
		reader->first_problem = string_format("no source: %s %s", path, problem);
}

static void file_take(struct reader *reader, int fd, const char *path, bool is_downloaded)
{
	struct source_file *source = reader->source;
	scoped_free char *real_path = descriptor_path(fd);
	scoped_free struct bytes text = { 0 };
	struct opened_source file = { path, real_path ?: "", .text = &text };
	const char *failure = fstat(fd, &file.status) < 0
				      ? "cannot be read"
				      : text_read(reader, fd, file.status.st_size, &text);
	scoped_free char *problem = failure ? string_format("%s", failure)
					    : content_check(reader, &file, is_downloaded);

	if (problem) {
		problem_note(reader, path, problem);
		return;
	}
	source->text = take_replacing(text, (struct bytes){ 0 });
	lines_split(source);
	source->found_path = string_format("%s%s", path, is_downloaded ? " (from debuginfod)" : "");
}

/* A `#line` directive can give any number, so a file that is too short is only remarked on. */
static void length_check(struct source_file *source)
{
	if (source->lines.count < source->last_sampled_line)
		free(take_replacing(
			source->remark,
			string_format("%s has no line %" PRIu32
				      ", which has samples, so it may not be the file that ran",
				      source->found_path, source->last_sampled_line)));
}

static void path_try(struct reader *reader, const char *path)
{
	if (reader->source->found_path)
		return;

	struct stat status;
	scoped_fd fd = plain_file_open(path, &status);

	if (fd >= 0)
		file_take(reader, fd, path, false);
	else if (errno != ENOENT && errno != ENOTDIR)
		problem_note(reader, path, plain_file_problem(errno));
}

static void paths_deinit(struct paths *paths)
{
	array_for_each(path, paths)
		free(*path);
	free(paths->items);
}

/* Adds at most @count ends of @path below @folder, the longest first. */
static void ends_add(struct paths *paths, const char *folder, const char *path, size_t count)
{
	/* A Java file's path starts at its package, and Maven and Gradle put that below these. */
	static const char *const roots[] = { "", "src/main/java/", "src/main/kotlin/",
					     "src/main/scala/", "src/" };
	size_t root_count = *path == '/' ? 1 : ARRAY_SIZE(roots);
	const char *slash = !*folder || text_ends_with(folder, "/") ? "" : "/";

	for (const char *end = path; end && count--; end = strchr(end, '/')) {
		end += strspn(end, "/");
		for (size_t i = 0; i < root_count; i++)
			array_append(paths,
				     string_format("%s%s%s%s", folder, slash, roots[i], end));
	}
}

static struct paths own_paths_make(const char *path, const struct code_file *code)
{
	struct paths paths = { 0 };

	ends_add(&paths, *path == '/' ? "/" : "", path, 1);
	if (*path != '/' && code->is_at_path) {
		const char *program = code->names->files.image->path;
		scoped_free char *folder = allocated(strndup(program, basename(program) - program));

		ends_add(&paths, folder, path, 1);
	}
	return paths;
}

static void local_paths_try(struct reader *reader)
{
	const struct code_options *options = reader->request->options;
	scoped(paths_deinit) struct paths ends = { 0 };

	array_for_each(rule, &options->map) {
		scoped_free char *mapped = path_rule_apply(rule, reader->path);

		if (mapped)
			path_try(reader, mapped);
	}
	array_for_each(path, &reader->own_paths)
		path_try(reader, *path);
	array_for_each(folder, &options->folders)
		ends_add(&ends, *folder, reader->path, MAX_PATH_ENDS);
	array_for_each(path, &ends)
		path_try(reader, *path);
}

void source_read(struct annotator *annotator, struct source_file *source)
{
	struct reader reader = { annotator, annotator->source_context, source,
				 .path = text_after(source->path, "file://") ?: source->path };

	annotator_seek(annotator, source->code);
	reader.own_paths = own_paths_make(reader.path, source->code);
	local_paths_try(&reader);

	scoped_fd fd = source->found_path
			       ? -1
			       : debuginfod_fetch_source(source->code->build_id, source->path);

	if (fd >= 0)
		file_take(&reader, fd, source->path, true);
	source->is_refused = !source->found_path && reader.first_problem;
	if (source->found_path)
		length_check(source);
	else
		problem_note(
			&reader, source->path,
			"was not found; say where it is with --source-dir DIR or --source-map FROM=TO");
	if (!source->found_path)
		source->remark = take(reader.first_problem);
	free(reader.first_problem);
	paths_deinit(&reader.own_paths);
}
