#include "daemon/cli/report/report_growth.h"

#include <ctype.h>

#include "daemon/base/log.h"
#include "daemon/base/text.h"

enum {
	MAX_SELF_ROWS = 10,
	MAX_TOTAL_ROWS = 5,
	MAX_NAME_WIDTH = 200
};

static void rows_log(const struct growth *growth)
{
	scoped_free char *callers = NULL;
	size_t selves = 0, totals = 0;

	array_for_each(row, &growth->rows) {
		if (row->is_self ? ++selves > MAX_SELF_ROWS : ++totals > MAX_TOTAL_ROWS)
			continue;

		scoped_free char *name = text_shortened(row->name, MAX_NAME_WIDTH);

		if (row->is_self)
			log_message(0, "%s has grown by %.2f%% of the base", name, row->percent);
		else
			text_append(&callers, ", ", "%s by %.2f%%", name, row->percent);
	}
	if (selves > MAX_SELF_ROWS)
		log_message(0, "%zu more rows have grown by over %g%%", selves - MAX_SELF_ROWS,
			    growth->threshold);
	if (totals > MAX_TOTAL_ROWS)
		text_append(&callers, " ", "and %zu more", totals - MAX_TOTAL_ROWS);
	if (callers)
		log_message(0, "with their callees, these have grown: %s", callers);
}

int growth_log(const struct growth *growth)
{
	if (growth->obstacle)
		return error_set(EINVAL, "--fail-above cannot decide, because %s",
				 growth->obstacle);
	if (growth->remark)
		log_warning("%c%s", tolower((unsigned char)*growth->remark), growth->remark + 1);
	if (growth_is_found(growth)) {
		if (growth->total_has_grown)
			log_message(0, "the total has grown by %.2f%%", growth->total_percent);
		rows_log(growth);
		log_message(0, "that is over the threshold of %g%%, and beyond sampling noise",
			    growth->threshold);
		return EXIT_GROWN;
	}
	if (growth->least_percent > growth->threshold)
		log_warning(
			"with so few samples, the total could grow by %.1f%% and still be within noise, although the threshold is %g%%; record for longer, or raise -F",
			growth->least_percent, growth->threshold);
	else if (isatty(STDERR_FILENO))
		log_remark("nothing has grown by over %g%% of the base, beyond sampling noise",
			   growth->threshold);
	return 0;
}
