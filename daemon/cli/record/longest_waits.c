#include "daemon/cli/record/longest_waits.h"

#include "daemon/base/clock.h"
#include "daemon/base/text.h"
#include "daemon/profile/idle_threads.h"
#include "daemon/profile/language.h"
#include "daemon/profile/wakers.h"
#include "daemon/views/wait_summary.h"

#define WAIT_COUNT 10
/* A wait below this part of the longest is not listed. */
#define MIN_SHARE 0.005
#define WAKER_NAME_COUNT 4
#define MAX_LINE_WIDTH 140

/* The C library's own functions are stripped, or start with an underscore, or are inlined. */
static bool is_internal(const char *name)
{
	return *name == '_' || text_starts_with(name, "libc.so") ||
	       text_starts_with(name, "lll_") || text_starts_with(name, "futex_");
}

/* Names the waker's innermost functions outside the kernel. It prints nothing if there are none. */
static void waker_print(const struct profile *profile, uint32_t id)
{
	uint32_t set = profile_sample(profile, id)->label_set;
	const struct profile_label *stack = profile_find_label(profile, set, WAKER_LABEL);
	const struct profile_label *thread = profile_find_label(profile, set, WAKER_THREAD_LABEL);

	if (!stack || !thread)
		return;

	scoped_free char *names = allocated(strdup(profile_string(profile, stack->text)));
	scoped_free char *place = NULL;

	for (size_t count = 0; *names && count < WAKER_NAME_COUNT;) {
		char *last = strrchr(names, ';') ?: names, *name = last + (*last == ';');

		if (!text_ends_with(name, KERNEL_NAME_SUFFIX) && *name != '[' &&
		    (place || !is_internal(name))) {
			text_append(&place, " <- ", "%s", name);
			count++;
		}
		*last = '\0';
	}
	if (!place)
		return;

	scoped_free char *line =
		string_format("woken by %s, in %s", profile_string(profile, thread->text), place);
	scoped_free char *shortened = text_shortened(line, MAX_LINE_WIDTH);

	fprintf(stderr, "%23s%s\n", "", shortened);
}

void longest_waits_print(const struct profile *whole)
{
	scoped(profile_drop) struct profile *folded = profile_fold_interpreter(whole);
	const struct profile *profile = folded ?: whole;
	size_t type = profile_default_type(profile);
	scoped(wait_rows_deinit) struct wait_rows rows = wait_rows_make(profile, type, false);
	scoped(wait_rows_deinit) struct wait_rows idle = wait_rows_make(profile, type, true);
	struct state_sums states = { 0 };
	double idle_time = 0;

	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		double time = (double)profile_values(profile, id)[type];

		if (sample_is_idle(profile, id))
			idle_time += time;
		else
			states.of[label_set_state(profile,
						  profile_sample(profile, id)->label_set)] += time;
	}
	if (rows.count)
		fprintf(stderr, "\n%8s  %-9s  where\n", "waited", "state");
	for (const struct wait_row *row = rows.items;
	     row && row < rows.items + rows.count && row < rows.items + WAIT_COUNT &&
	     (double)row->time >= MIN_SHARE * (double)rows.items[0].time;
	     row++) {
		fprintf(stderr, "%7.3fs  %-9s  %s\n", (double)row->time / SECOND,
			state_names[row->state], row->place);
		waker_print(profile, row->heaviest);
	}

	scoped_free char *shares = state_sums_describe(&states);

	if (shares)
		fprintf(stderr, "\nStates: %s\n", shares);
	if (idle.count)
		fprintf(stderr, "Idle threads: %.2f s more, most of it in %s\n", idle_time / SECOND,
			idle.items[0].place);
}
