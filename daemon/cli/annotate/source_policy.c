#include "daemon/cli/annotate/source_policy.h"

#include "daemon/base/text.h"
#include "daemon/os/file_access.h"
#include "daemon/os/paths.h"
#include "daemon/os/privileges.h"

/* Formats in which keys and settings are usually kept, such as JSON and YAML, are left out. */
static const char extensions[] =
	" c h i cc cp cpp cxx c++ hh hp hpp hxx h++ ii inc inl ipp tcc tpp txx def cppm ixx m mm cu cuh"
	" cl ispc s sx asm y yy ypp l ll lpp lex rl re gperf go rs zig d di nim swift v odin cr ml mli"
	" mll mly hs lhs adb ads pas pp f for ftn f77 f90 f95 f03 f08 jl py pyw pyx pxd pxi java kt"
	" kts scala groovy clj cljc cs fs vb js mjs cjs jsx ts mts cts tsx wat rb php lua pl pm r"
	" erl hrl ex exs dart lisp scm rkt ";

static bool has_source_extension(const char *path)
{
	const char *dot = strrchr(basename(path), '.');
	scoped_free char *word = dot && !strchr(dot, ' ') ? string_format(" %s ", dot + 1) : NULL;

	return word && strcasestr(extensions, word);
}

/* A command has no extension but starts with "#!", and C++ has headers such as <vector>. */
static bool looks_like_source(const struct opened_source *file)
{
	const struct bytes *text = file->text;

	return has_source_extension(file->real_path) ||
	       (text->count > 2 && !memcmp(text->items, "#!", 2)) ||
	       (strstr(file->real_path, "/include/") && !strchr(basename(file->real_path), '.'));
}

static bool is_below(const char *real_path, const char *folder)
{
	scoped_free char *real_folder = realpath(folder, NULL);
	const char *rest = real_folder ? text_after(real_path, real_folder) : NULL;

	/* The root folder holds everything, and so does not count: `rest` then lacks the slash. */
	return rest && (*rest == '/' || !*rest);
}

static bool is_in_named_folder(const struct code_options *options, const char *real_path)
{
	array_for_each(rule, &options->map) {
		if (is_below(real_path, rule->to))
			return true;
	}
	array_for_each(folder, &options->folders) {
		if (is_below(real_path, *folder))
			return true;
	}
	return false;
}

static bool is_readable_by(const struct opened_source *file, uid_t user, gid_t group)
{
	scoped_fd root = root_open(0);
	struct stat status;
	scoped_fd fd =
		user ? regular_file_open_as(root, file->real_path, user, group, &status) : -1;

	return fd >= 0 && status.st_dev == file->status.st_dev &&
	       status.st_ino == file->status.st_ino;
}

/* Tells whether the file can be read without root's rights, by a user whom it concerns. */
static bool is_readable_without_root(const struct code_file *code, const struct opened_source *file)
{
	const struct stat *program = code->is_at_path ? &code->names->files.image->status : NULL;
	uid_t user;
	gid_t group;

	return is_readable_by(file, NOBODY, NOBODY) ||
	       (sudo_caller(&user, &group) && is_readable_by(file, user, group)) ||
	       (program && is_readable_by(file, program->st_uid, program->st_gid));
}

const char *source_objection(const struct source_request *request, const struct code_file *code,
			     const struct opened_source *file)
{
	if (!looks_like_source(file))
		return "is not shown, as it does not have the name of a source file";
	if (geteuid() || is_in_named_folder(request->options, file->real_path) ||
	    is_readable_without_root(code, file))
		return NULL;
	/* Such a file is private only because a folder above it is. */
	if ((file->status.st_mode & S_IROTH) &&
	    (!request->is_for_page || is_below(file->real_path, ".")))
		return NULL;
	return "is not shown, as it is private and unspool runs as root; name its folder with --source-dir";
}
