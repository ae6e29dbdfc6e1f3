#include "daemon/service/systemd.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/base/clock.h"
#include "daemon/base/dlopen.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#define WARNING_PREFIX "warning: "
#define WARNING_PAUSE (3600 * SECOND)
#define REMEMBERED_WARNINGS 256

struct warning {
	uint64_t hash, time;
};

static bool to_journal;
/* The warnings that were printed lately, by hash, in memory that the writers share. */
static struct warning *warnings;

void systemd_notify(const char *state)
{
	if (getenv("NOTIFY_SOCKET"))
		LAZY("libsystemd.so.0", sd_notify)(false, state);
}

static bool is_repeated(const char *line)
{
	struct warning this = { XXH3_64bits(line, strlen(line)), monotonic_now() };
	struct warning *last = &warnings[this.hash % REMEMBERED_WARNINGS];

	if (last->hash == this.hash && this.time - last->time < WARNING_PAUSE)
		return true;
	*last = this;
	return false;
}

static void line_print(const char *line, bool is_error)
{
	bool is_warning = text_starts_with(line, WARNING_PREFIX);

	if (is_warning && is_repeated(line))
		return;
	fprintf(stderr, "%s%s\n",
		!to_journal  ? "unspool: "
		: is_warning ? SD_WARNING
		: is_error   ? SD_ERR
			     : SD_INFO,
		line);
}

/*
 * Any child inherits JOURNAL_STREAM, so it counts only if it matches stderr: see systemd.exec(5).
 */
static bool stderr_is_journal(void)
{
	struct stat status;

	if (fstat(STDERR_FILENO, &status) < 0)
		return false;

	scoped_free char *ours = string_format("%" PRIu64 ":%" PRIu64, (uint64_t)status.st_dev,
					       (uint64_t)status.st_ino);

	return !strcmp(getenv("JOURNAL_STREAM") ?: "", ours);
}

void service_log_start(void)
{
	void *memory = mmap(NULL, REMEMBERED_WARNINGS * sizeof(*warnings), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	warnings = allocated(memory == MAP_FAILED ? NULL : memory);
	to_journal = stderr_is_journal();
	log_redirect(line_print);
}
