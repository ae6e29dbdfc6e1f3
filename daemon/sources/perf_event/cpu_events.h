/*
 * The perf events of every CPU: those that trigger samples, and one that reports on processes.
 *
 * They are per CPU and not per task, because a task's own clock never fires in a process that lives
 * less than one period, and inherited events end at a setuid exec.
 */
#pragma once

#include "daemon/sources/options.h"
#include "daemon/sources/perf_event/sideband.h"

#define CPU_EVENTS_HOTPLUG 1

struct cpu_events;

/* Opens the triggers. Call it first, since it finds most reasons why sampling cannot work. */
int cpu_events_open(const struct capture_options *options, struct cpu_events **result);
void cpu_events_close(struct cpu_events *events);

/*
 * Makes the triggers run the BPF @program, and starts the reports on processes. @epoll becomes
 * readable when those should be read, and with the data CPU_EVENTS_HOTPLUG when a device changes.
 */
int cpu_events_attach(struct cpu_events *events, int program, int epoll);
void cpu_events_enable(struct cpu_events *events, bool enabled);

bool cpu_events_have_reports(const struct cpu_events *events);

/* Adds all new reports to @queue, and sorts it. */
void cpu_events_read(struct cpu_events *events, struct event_queue *queue,
		     struct capture_counts *counts);

/* Opens new events for each CPU that has come online: the old ones ended when it went offline. */
void cpu_events_follow_hotplug(struct cpu_events *events, struct event_queue *queue,
			       struct capture_counts *counts);

/* A number that changes each time that the CPU comes online, and is 0 while it is offline. */
ino_t cpu_incarnation(int cpu);
