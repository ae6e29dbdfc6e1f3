#include "daemon/service/server/push_position.h"

#include <inttypes.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/service/broker.h"

#define POSITION_FILE PUSH_FILE_PREFIX "position"

/* The file has "END RECORDS JOURNAL NUMBER DATE", of which the last three may be missing. */
static int position_read(struct push_position *position, int folder)
{
	scoped_fd fd = broker_open(folder, POSITION_FILE);
	char text[128] = "", *rest = text;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return errno == ENOENT ? 0 : -errno;
	position->end = strtoull(rest, &rest, 10) * MILLISECOND;
	position->records = strtoull(rest, &rest, 10);
	position->journal = strtoull(rest, &rest, 10);
	position->number = strtoull(rest, &rest, 10);
	position->date = strtoull(rest, &rest, 10) * MILLISECOND;
	return 0;
}

void push_position_save(const struct push_position *position, int folder)
{
	scoped_free char *text =
		string_format("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
			      position->end / MILLISECOND, position->records, position->journal,
			      position->number, position->date / MILLISECOND);
	int r = broker_save(folder, POSITION_FILE, text);

	if (r < 0)
		log_message(
			r,
			"warning: cannot note how far push has come: %m; a restart may send profiles twice");
}

/*
 * What the running daemon has written is always to be sent. Of older profiles, none is sent from a
 * store that was never pushed.
 */
static uint64_t number_from_date(const struct journal *journal, uint64_t end)
{
	array_for_each(entry, &journal->entries) {
		if (end && entry->number < journal->first_of_run && entry->file.span.end >= end)
			return entry->number;
	}
	return journal->first_of_run;
}

int push_position_find(struct push_position *position, int folder, const struct journal *journal)
{
	int r = position->journal ? 0 : position_read(position, folder);

	/* A number that the journal has not reached means that it was restored from a backup. */
	if (r < 0 || (position->journal == journal->id && position->number <= journal->next_number))
		return r;
	position->journal = journal->id;
	position->number = number_from_date(journal, position->end);
	push_position_save(position, folder);
	return 0;
}
