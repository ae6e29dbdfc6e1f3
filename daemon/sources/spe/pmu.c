#include "daemon/sources/spe/pmu.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/base/error.h"
#include "daemon/base/parse.h"
#include "daemon/base/text.h"
#include "daemon/os/sysctl.h"
#include "daemon/sources/perf_event/sideband.h"

#define MAX_CPU 65535
/* The largest minimum that the architecture allows. It is assumed if the driver shows none. */
#define SAFE_MIN_INTERVAL 4096

void spe_pmus_deinit(struct spe_pmus *pmus)
{
	array_for_each(pmu, &pmus->list)
		free(pmu->cpus.items);
	free(pmus->list.items);
}

/* Returns the first line of a file, without its newline, or NULL if there is none. */
static char *line_read(const char *folder, const char *name)
{
	scoped_free char *path = string_format("%s/%s", folder, name), *line = NULL;
	scoped(file_drop) FILE *file = fopen(path, "re");
	size_t capacity;

	if (!file || getline(&line, &capacity, file) < 0)
		return NULL;
	line[strcspn(line, "\n")] = '\0';
	return take(line);
}

/* Returns @otherwise if the file cannot be read. */
static uint64_t number_read(const char *folder, const char *name, uint64_t otherwise)
{
	scoped_free char *path = string_format("%s/%s", folder, name);

	return sysctl_number(path, otherwise);
}

/* Parses a list such as "0-3,8". sysfs uses this form both for CPUs and for bits. */
static bool ranges_parse(char *text, uint64_t max, struct number_list *numbers)
{
	for (char *range; (range = strtok_r(text, ",", &text));) {
		char *start = strsep(&range, "-");
		uint64_t first, last;

		if (!parse_number(start, 0, max, &first) ||
		    !parse_number(range ?: start, first, max, &last))
			return false;
		while (first <= last)
			array_append(numbers, (int)first++);
	}
	return true;
}

/*
 * Sets a field of the event's configuration. The field's file in sysfs says where its bits go, for
 * example "config2:0-11". @flag is the option that asks for the field, or NULL.
 */
static int field_set(struct perf_event_attr *attribute, const char *folder, const char *field,
		     uint64_t value, const char *flag)
{
	scoped_free char *name = string_format("format/%s", field), *line = line_read(folder, name);
	scoped_free struct number_list bits = { 0 };
	char *rest = line;
	const char *word = strsep(&rest, ":") ?: "";
	__u64 *config = !strcmp(word, "config")	   ? &attribute->config
			: !strcmp(word, "config1") ? &attribute->config1
			: !strcmp(word, "config2") ? &attribute->config2
						   : NULL;

	if (!value)
		return 0;
	if (!config || !rest || !ranges_parse(rest, 63, &bits) || !bits.count)
		return error_set(ENOTSUP, "%s has no field %s that we can use; %s%s", folder, field,
				 flag ? "leave out " : "use Linux 5.15 or later", flag ?: "");
	if (bits.count < 64 && value >> bits.count)
		return error_set(ERANGE, "%s is too large for this CPU; give at most %" PRIu64,
				 flag, (UINT64_C(1) << bits.count) - 1);
	array_for_each(bit, &bits) {
		*config |= (value & 1) << *bit;
		value >>= 1;
	}
	return 0;
}

static int attribute_make(struct perf_event_attr *attribute, const char *folder,
			  const struct spe_settings *settings)
{
	uint64_t type = number_read(folder, "type", UINT64_MAX);

	if (type > UINT32_MAX)
		return error_set(EBADMSG, "cannot read %s/type; mount sysfs on /sys", folder);

	/* The driver refuses `freq` and `exclude_idle`, and must get its buffer while disabled. */
	sideband_attribute_init(attribute);
	attribute->type = type;
	attribute->disabled = 1;
	attribute->exclude_kernel = !settings->kernel;
	/* Switch records are needed, as only some kernels put the thread's id in SPE's records. */
	attribute->context_switch = 1;
	attribute->sample_type |= PERF_SAMPLE_TID;

	const struct {
		const char *name;
		uint64_t value;
		const char *flag;
	} fields[] = {
		{ "ts_enable", 1, NULL },
		/* Without jitter, a loop whose length divides the period is hit in one place. */
		{ "jitter", 1, NULL },
		{ "load_filter", settings->loads, "--loads" },
		{ "store_filter", settings->stores, "--stores" },
		{ "branch_filter", settings->branches, "--branches" },
		{ "min_latency", settings->min_latency, "--min-latency" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		int r = field_set(attribute, folder, fields[i].name, fields[i].value,
				  fields[i].flag);

		if (r < 0)
			return r;
	}
	return 0;
}

static int pmu_add(struct spe_pmus *pmus, const char *folder, const struct spe_settings *settings,
		   uint64_t *min_interval)
{
	scoped_free char *mask = line_read(folder, "cpumask");
	struct spe_pmu *pmu = array_extend(&pmus->list, 1);

	*pmu = (struct spe_pmu){ 0 };

	int r = attribute_make(&pmu->attribute, folder, settings);

	if (r < 0)
		return r;
	if (!mask || !ranges_parse(mask, MAX_CPU, &pmu->cpus))
		return error_set(EBADMSG, "cannot read %s/cpumask; mount sysfs on /sys", folder);

	uint64_t interval = number_read(folder, "caps/min_interval", SAFE_MIN_INTERVAL);

	*min_interval = MAX(*min_interval, interval);
	return 0;
}

int spe_pmus_read(struct spe_pmus *pmus, const char *devices, const struct spe_settings *settings)
{
	scoped(dir_drop) DIR *dir = opendir(devices);
	uint64_t min_interval = SPE_PERIOD_STEP;
	struct dirent *entry;
	int r = 0;

	while (r == 0 && dir && (entry = readdir(dir))) {
		scoped_free char *folder = string_format("%s/%s", devices, entry->d_name);

		if (text_starts_with(entry->d_name, "arm_spe"))
			r = pmu_add(pmus, folder, settings, &min_interval);
	}
	if (r < 0)
		return r;
	if (!pmus->list.count)
		return error_set(
			ENODEV,
			"there is no arm_spe PMU in %s; SPE needs an Arm CPU that has it, outside a virtual machine (most hide it), with the module loaded (`modprobe arm_spe_pmu`) and page-table isolation off (boot with kpti=off)",
			devices);
	/* The driver would raise such a period silently, which would make the profile's wrong. */
	if (settings->period && settings->period < min_interval)
		return error_set(ERANGE,
				 "a period of %" PRIu64
				 " is below this CPU's minimum interval; give -c %" PRIu64
				 " or more",
				 settings->period, min_interval);
	array_for_each(pmu, &pmus->list)
		pmu->attribute.sample_period =
			(settings->period ?: MAX(SPE_DEFAULT_PERIOD, min_interval)) &
			SPE_MAX_PERIOD;
	return 0;
}
