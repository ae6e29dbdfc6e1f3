/*
 * A fake of one CPU's SPE, kept in a file that unspool maps as the event's buffers.
 *
 * fake_driver.c, preloaded into unspool, is the driver: it hands data over only when the event is
 * disabled, as arm_spe_pmu.c does. sampled.c is the hardware, and writes its own samples.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define FAKE_FOLDER_VARIABLE "FAKE_SPE"
#define FAKE_FILE_SIZE (16 << 20)

struct fake_pmu {
	struct perf_event_mmap_page page;
	/* flock() on the file protects these two fields. */
	int enabled;
	uint64_t written; /* PMBPTR, as a count of all bytes */
};
