/* open_vg: prints what the kernel says to a clock that samples register 46. */
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	struct perf_event_attr clock = { .size = sizeof(clock),
					 .type = PERF_TYPE_SOFTWARE,
					 .sample_period = 1000000,
					 .sample_type = PERF_SAMPLE_REGS_USER,
					 .sample_regs_user = 1ULL << 46 };

	puts(strerror(syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0) < 0 ? errno : 0));
	return 0;
}
