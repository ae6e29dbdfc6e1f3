#include "daemon/sources/probes/probe.h"

#include <linux/perf_event.h>

void probe_free(struct probe *probe)
{
	if (!probe)
		return;
	fd_drop(&probe->file);
	free(probe->weight.name);
	free(probe->points.items);
	free(probe);
}

void probe_use(const struct probe *probe, struct capture_options *options)
{
	options->probe = probe;
	options->mode = probe->kind == PROBE_MEMORY ? CAPTURE_MEMORY : CAPTURE_PROBE;
	/* Each CPU needs some event, even if that never fires. */
	options->event =
		(struct event_choice){ "dummy", PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY };
	if (probe->kind == PROBE_MEMORY)
		event_parse("minor-faults", &options->event);
}
