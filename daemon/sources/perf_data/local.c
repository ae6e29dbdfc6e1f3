#include "daemon/sources/perf_data/local.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "daemon/base/clock.h"
#include "daemon/binary/jit_file.h"
#include "daemon/os/input_file.h"

static bool is_since_boot(uint64_t date)
{
	return date >= clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME);
}

static uint64_t recording_end(const struct perf_file *file)
{
	return file->input.is_stream ? clock_now(CLOCK_REALTIME) : file_written(file->input.fd);
}

bool perf_file_is_local(const struct perf_file *file)
{
	struct utsname system;

	return !uname(&system) && !strcmp(system.nodename, file->header.host) &&
	       !strcmp(system.release, file->header.release) && is_since_boot(recording_end(file));
}

/* A later process may have had the pid. Not every file system knows when a file was made. */
static bool is_of_recording(struct jit_file *map, uint64_t end)
{
	int fd = jit_file_started(map) <= end ? jit_file_current(map) : -1;
	struct statx status;

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_BTIME | STATX_MTIME, &status) < 0)
		return false;

	struct statx_timestamp made =
		status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_mtime;
	uint64_t date = made.tv_sec * SECOND + made.tv_nsec;

	return is_since_boot(date) && date <= end;
}

void perf_jit_maps_attach(const struct perf_file *file, struct process_table *processes)
{
	if (!perf_file_is_local(file))
		return;
	for (struct process *process = processes->processes; process; process = process->hh.next) {
		struct jit_file *map =
			process->anonymous ? jit_file_new(process->pid, process->pid, 0) : NULL;

		if (map && is_of_recording(map, recording_end(file)))
			process->anonymous->jit = map;
		else
			jit_file_free(map);
	}
}
