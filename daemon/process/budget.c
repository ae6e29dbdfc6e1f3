#include "daemon/process/budget.h"

#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "daemon/base/clock.h"
#include "daemon/base/hash_table.h"
#include "daemon/os/subordinate_ids.h"

/* A step can seem longer than this only if the profiler was stopped, or kept off the CPU. */
#define MAX_COST SECOND
/* Each open file also takes mappings, of which the kernel allows 65,530 by default. */
#define MAX_DESCRIPTORS 65536
/* These are kept free for the profiler's own files and sockets. */
#define RESERVED_DESCRIPTORS 64

struct budget_rates {
	uint64_t limit;		/* the budget is spent once more than this is used */
	uint64_t per_sample;	/* the time that each sample earns back */
	uint64_t clock_divisor; /* elapsed time earns back this fraction of itself */
};

/* A sample usually costs 3 to 35 µs. */
static const struct budget_rates process_rates = { 2 * SECOND, MILLISECOND / 8, 20 };
static const struct budget_rates user_rates = { 3 * SECOND, MILLISECOND / 4, 10 };

struct user_budget {
	uid_t user;
	struct budget time;
	int files;
	UT_hash_handle hh;
};

static struct user_budget *user_budgets;

static struct user_budget *user_budget_get(uid_t user)
{
	struct user_budget *budget;

	user = user_for_limits(user);
	HASH_FIND(hh, user_budgets, &user, sizeof(user), budget);
	if (!budget) {
		budget = new_object(struct user_budget);
		budget->user = user;
		HASH_ADD(hh, user_budgets, user, sizeof(user), budget);
	}
	return budget;
}

/* Returns whether the budget is spent. */
static bool budget_update(struct budget *budget, const struct budget_rates *rates, uint64_t now,
			  uint64_t cost, unsigned int samples)
{
	uint64_t elapsed = now - MIN(budget->updated, now);
	uint64_t used = budget->used - MIN(budget->used, elapsed / rates->clock_divisor);

	used += MIN(cost, MAX_COST);
	used -= MIN(used, samples * rates->per_sample);
	*budget = (struct budget){ MIN(used, rates->limit + MAX_COST), budget->updated + elapsed };
	return used > rates->limit;
}

void budget_charge(struct budget *process, uid_t user, uint64_t now, uint64_t cost,
		   unsigned int samples)
{
	budget_update(process, &process_rates, now, cost, samples);
	if (user)
		budget_update(&user_budget_get(user)->time, &user_rates, now, cost, samples);
}

bool budget_is_spent(struct budget *process, uid_t user, uint64_t now)
{
	return budget_update(process, &process_rates, now, 0, 0) ||
	       (user && budget_update(&user_budget_get(user)->time, &user_rates, now, 0, 0));
}

/* A new descriptor takes the lowest free number, so that number shows how full the table is. */
bool budget_may_open(uid_t user, bool is_needed)
{
	scoped_fd lowest = eventfd(0, EFD_CLOEXEC);
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);

	int limit = MIN(files.rlim_cur, MAX_DESCRIPTORS);

	if (lowest < 0 || lowest >= limit - RESERVED_DESCRIPTORS)
		return false;
	if (!is_needed)
		return lowest < limit / 4;
	return lowest < limit / 2 || !user || user_budget_get(user)->files < limit / 16;
}

int *budget_count_file(uid_t user)
{
	struct user_budget *budget = user_budget_get(user);

	budget->files++;
	return &budget->files;
}

/* clang's analyzer does not see that HASH_DEL updates the head of the list. */
/* NOLINTBEGIN(clang-analyzer-unix.Malloc) */
void budgets_sweep(uint64_t now)
{
	struct user_budget *budget, *next;

	HASH_ITER(hh, user_budgets, budget, next) {
		budget_update(&budget->time, &user_rates, now, 0, 0);
		if (!budget->files && !budget->time.used) {
			HASH_DEL(user_budgets, budget);
			free(budget);
		}
	}
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
