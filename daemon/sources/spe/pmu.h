/* The arm_spe PMUs that sysfs shows, and the perf attribute that asks one of them for samples. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "daemon/base/memory.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"
#define SPE_DEFAULT_PERIOD 32768
/* PMSIRR_EL1.INTERVAL holds bits 31 to 8. */
#define SPE_PERIOD_STEP 256
#define SPE_MAX_PERIOD (UINT32_MAX & -SPE_PERIOD_STEP)

struct spe_settings {
	uint64_t period; /* in operations; 0 for the default */
	/* If none of these three is set, every kind of operation is kept. */
	bool loads, stores, branches;
	uint64_t min_latency;
	bool kernel;
};

struct number_list {
	int *items;
	size_t count, capacity;
};

/* A machine has one PMU for each kind of core that has SPE. */
struct spe_pmu {
	struct perf_event_attr attribute;
	struct number_list cpus;
};

/* Starts as zeros. All the PMUs get the same period. */
struct spe_pmus {
	ARRAY(struct spe_pmu) list;
};

/* @devices is PMU_FOLDER, or a folder with the same layout. Free @pmus even if this fails. */
int spe_pmus_read(struct spe_pmus *pmus, const char *devices, const struct spe_settings *settings);
void spe_pmus_deinit(struct spe_pmus *pmus);
