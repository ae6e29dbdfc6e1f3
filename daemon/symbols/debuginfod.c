#include "daemon/symbols/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <inttypes.h>
#include <signal.h>

#include "daemon/base/clock.h"
#include "daemon/base/dlopen.h"
#include "daemon/base/log.h"
#include "daemon/base/parse.h"
#include "daemon/base/text.h"
#include "daemon/os/paths.h"

#define DEBUGINFOD(function) LAZY(DEBUGINFOD_SONAME, debuginfod_##function)
/* The seconds that all of a profile's downloads may take together. */
#define DEFAULT_TIME_LIMIT 120
/* The seconds for which a download may be slower than 100 KB/s. */
#define DEFAULT_SILENCE_LIMIT "10"

enum artifact {
	ARTIFACT_DEBUG_FILE,
	ARTIFACT_CODE,
	ARTIFACT_SOURCE
};

static struct {
	debuginfod_client *client;
	uint64_t deadline;
	bool given_up, warned;
	/* These describe the current download. */
	const char *name;
	enum artifact artifact;
	bool announced;
} session;

/* `record` blocks the signals that end a run, so there Ctrl-C only ends the downloads. */
static bool interrupt_is_blocked(void)
{
	sigset_t blocked;

	return !sigprocmask(SIG_BLOCK, NULL, &blocked) && sigismember(&blocked, SIGINT);
}

static bool is_interrupted(void)
{
	sigset_t pending;

	return !sigpending(&pending) &&
	       (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

static int progress_report(debuginfod_client *client, long done, long total)
{
	/* A call without a URL comes while the library cleans its cache. */
	if (DEBUGINFOD(get_url)(client) && done > 0 && total > 0 &&
	    !take_replacing(session.announced, true))
		log_remark("downloading the debug file of %s (%.1f MB)", session.name,
			   (double)total / 1e6);
	if (isatty(STDERR_FILENO)) {
		scoped_free char *name = text_printable(session.name);
		scoped_free char *line =
			string_format("debuginfod: %.0f%% of %s%s",
				      total > 0 ? 100 * (double)done / (double)total : 0, name,
				      interrupt_is_blocked() ? "; Ctrl-C skips downloads" : "");

		log_progress(line);
	}
	return is_interrupted();
}

static bool session_begin(void)
{
	/* The variable is read only once, because time_limit_pass() overwrites it. */
	static uint64_t seconds;

	if (!lazy_function_find(DEBUGINFOD_SONAME, "debuginfod_begin")) {
		log_warning("DEBUGINFOD_URLS is set, but %s; install libdebuginfod1", dlerror());
		return false;
	}
	if (!seconds &&
	    !parse_number(getenv(DEBUGINFOD_MAXTIME_ENV_VAR) ?: "", 1, INT32_MAX, &seconds))
		seconds = DEFAULT_TIME_LIMIT;
	session.deadline = monotonic_now() + seconds * SECOND;
	setenv(DEBUGINFOD_TIMEOUT_ENV_VAR, DEFAULT_SILENCE_LIMIT, false);
	setenv(DEBUGINFOD_RETRY_LIMIT_ENV_VAR, "0", false);
	session.client = DEBUGINFOD(begin)();
	if (session.client)
		DEBUGINFOD(set_progressfn)(session.client, progress_report);
	return session.client;
}

/*
 * Tells the library how much time is left, so that it ends a slow download itself. If a callback
 * cancelled the download, the library would remember the file as missing.
 */
static void time_limit_pass(void)
{
	uint64_t now = monotonic_now();
	scoped_free char *seconds = string_format(
		"%" PRIu64,
		now + SECOND < session.deadline ? (session.deadline - now) / SECOND : 1);

	setenv(DEBUGINFOD_MAXTIME_ENV_VAR, seconds, true);
}

/* The folder that holds libdebuginfod's cache: see debuginfod-client-config(7). */
static char *cache_place(void)
{
	const char *chosen = getenv(DEBUGINFOD_CACHE_PATH_ENV_VAR), *home = getenv("HOME") ?: "";
	scoped_free char *legacy = string_format("%s/.debuginfod_client_cache", home);

	if (chosen)
		return allocated(strdup(chosen));
	if (!access(legacy, F_OK))
		return take(legacy);
	if (*(getenv("XDG_CACHE_HOME") ?: ""))
		return string_format("%s/debuginfod_client", getenv("XDG_CACHE_HOME"));
	return string_format("%s/.cache/debuginfod_client", home);
}

/* Finds the innermost folder around the cache that is not root's, if there is one. */
static bool cache_owner_find(struct stat *folder)
{
	scoped_free char *place = cache_place();

	while (stat(place, folder) < 0 || !folder->st_uid) {
		char *slash = strrchr(place, '/');

		if (!slash)
			return false;
		*slash = '\0';
	}
	return true;
}

static int artifact_find(const char *build_id, const char *path)
{
	const unsigned char *id = (const unsigned char *)build_id;

	if (session.artifact == ARTIFACT_SOURCE)
		return DEBUGINFOD(find_source)(session.client, id, 0, path, NULL);
	if (session.artifact == ARTIFACT_CODE)
		return DEBUGINFOD(find_executable)(session.client, id, 0, NULL);
	return DEBUGINFOD(find_debuginfo)(session.client, id, 0, NULL);
}

/*
 * Under `sudo -E` the cache is in the caller's home. Files of root's there would lock the caller's
 * own tools out of it, and root must not follow links that the caller can make.
 */
static int download(const char *build_id, const char *path)
{
	struct stat folder;

	if (geteuid() || !cache_owner_find(&folder))
		return artifact_find(build_id, path);

	scoped(file_identity_restore) struct file_identity own =
		file_identity_assume(folder.st_uid, folder.st_gid);

	return artifact_find(build_id, path);
}

static void failure_note(int error)
{
	if (is_interrupted()) {
		session.given_up = true;
	} else if (error == -ETIME || monotonic_now() >= session.deadline) {
		session.given_up = true;
		log_warning(
			"debuginfod took too long over %s, so downloads stop here; raise DEBUGINFOD_TIMEOUT and DEBUGINFOD_MAXTIME, or unset DEBUGINFOD_URLS",
			session.name);
	} else if (error == -EACCES && !take_replacing(session.warned, true)) {
		scoped_free char *place = cache_place();

		log_message(
			error,
			"warning: debuginfod failed for %s: %m; check that %s belongs to the owner of the folders around it, and check DEBUGINFOD_URLS",
			session.name, place);
	} else if (error != -ENOENT && !take_replacing(session.warned, true)) {
		/* Downloads are not given up, because other files may be in the cache. */
		log_message(error, "warning: debuginfod failed for %s: %m; check DEBUGINFOD_URLS",
			    session.name);
	}
}

bool debuginfod_is_configured(void)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR) ?: "";

	return urls[strspn(urls, " ")];
}

/* Returns a descriptor, or a negative number. */
static int artifact_fetch(enum artifact artifact, const char *build_id, const char *path)
{
	if (!is_build_id(build_id) || !debuginfod_is_configured() || session.given_up)
		return -1;
	if (!session.client && !session_begin()) {
		session.given_up = true;
		return -1;
	}
	session.artifact = artifact;
	session.name = basename(path);
	session.announced = artifact != ARTIFACT_DEBUG_FILE;
	time_limit_pass();

	int fd = download(build_id, path);

	log_progress(NULL);
	if (fd < 0)
		failure_note(fd);
	return fd;
}

static struct elf_file *elf_fetch(enum artifact artifact, const char *build_id, const char *path)
{
	int fd = artifact_fetch(artifact, build_id, path);

	if (fd < 0)
		return NULL;

	scoped(elf_file_drop) struct elf_file *file = elf_file_open(fd);

	if (file && !strcmp(file->build_id, build_id))
		return take(file);
	log_warning(
		"debuginfod's file for %s is not of build %s, and is not used; check the server, and its cache here",
		path, build_id);
	return NULL;
}

struct elf_file *debuginfod_fetch(const char *build_id, const char *path)
{
	return elf_fetch(ARTIFACT_DEBUG_FILE, build_id, path);
}

struct elf_file *debuginfod_fetch_code(const char *build_id, const char *path)
{
	return elf_fetch(ARTIFACT_CODE, build_id, path);
}

int debuginfod_fetch_source(const char *build_id, const char *source)
{
	/* The protocol has only absolute paths. */
	int fd = *source == '/' ? artifact_fetch(ARTIFACT_SOURCE, build_id, source) : -1;

	return fd < 0 ? -1 : fd;
}

void debuginfod_finish(void)
{
	if (session.client)
		DEBUGINFOD(end)(session.client);
	memset(&session, 0, sizeof(session));
}
