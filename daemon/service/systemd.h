/* What a service owes systemd: word of its state, and a log that suits the journal. */
#pragma once

/* As sd_notify(). Does nothing, and loads no library, unless a service manager listens. */
void systemd_notify(const char *state);

/*
 * From now on, in this process and its forks, lines for the journal carry their priority, and a
 * warning that comes back with every interval is printed once an hour.
 */
void service_log_start(void);
