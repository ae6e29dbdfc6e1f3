/* Works with systemd: notifies it of the daemon's state, and formats the log for its journal. */
#pragma once

/* Calls sd_notify(). Does nothing, and loads no library, unless a service manager listens. */
void systemd_notify(const char *state);

/*
 * From now on, in this process and its forks, lines for the journal carry their priority, and a
 * warning that comes back with every interval is printed once an hour.
 */
void service_log_start(void);
