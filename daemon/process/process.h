/* One process: its mappings, how far they can be trusted, and what it has cost us. */
#pragma once

#include "daemon/base/hash_table.h"
#include "daemon/process/address_space.h"
#include "daemon/process/budget.h"

/* A reading of /proc that a process can provoke is followed by a pause this much longer. */
#define PAUSE_FACTOR 10

struct process {
	pid_t pid, parent;
	pid_t live_tid; /* the last thread that we heard of: the way into /proc */
	uid_t user;	/* as last seen: no event tells of a change */
	struct budget budget;
	struct process_table *table;
	struct address_space *space;
	struct image *anonymous;
	uint64_t era; /* counts the times that those two were started afresh */
	/* The mappings are right from then on, unless events are lost later. 0 for never. */
	uint64_t known_since;
	uint64_t read_until; /* /proc showed them at some moment between that time and this */
	uint64_t next_search;
	uint64_t ended_by; /* 0 while it may be running */
	bool readable;	   /* false if it was gone when we came to read it */
	bool leader_exited;
	bool is_stranger;    /* its pid has passed to a process that we do not watch */
	bool awaits_program; /* the next file that it maps is its main program */
	bool runs_generated_code;
	UT_hash_handle hh;
};

/* Starts its mappings afresh, as right from @time on. */
void process_forget_mappings(struct process *process, uint64_t time);

/* For a pid that has been reused. The struct stays, as a view may still point to it. */
void process_reset(struct process *process);

/* Whether events may have been lost since its mappings were known. */
bool process_is_stale(const struct process *process);

/* Whether what we have of it held at @time, the time of the event or the sample in hand. */
bool process_is_known_at(const struct process *process, uint64_t time);

/* Takes its mappings from /proc. The second does nothing for a process that is over budget. */
void process_read(struct process *process);
void process_read_at_own_cost(struct process *process);

void process_apply_mapping(struct process *process, const struct process_event *event);

/* For a sample by thread @tid. Returns whether the process's mappings at @time are known. */
bool process_meet(struct process *process, pid_t tid, uint64_t time);

/* Whether the table `rations`, and the process is to be left out. */
bool process_is_over_budget(struct process *process, uint64_t now);

/* The image of all its generated code. */
struct image *process_anonymous(struct process *process);

/* Takes from /proc the one mapping that holds @address now. It limits itself. */
bool process_search_mapping(struct process *process, uint64_t address);
