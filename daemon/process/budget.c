#include "daemon/process/budget.h"

#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "daemon/base/clock.h"
#include "daemon/base/hash_table.h"
#include "daemon/os/subordinate_ids.h"

/* One step can look longer only if we were stopped, or kept from running. */
#define MAX_COST SECOND
/* Each file takes mappings too, of which the kernel allows 65,530. */
#define MAX_DESCRIPTORS 65536
#define OWN_DESCRIPTORS 64

struct terms {
	uint64_t limit, per_sample, clock_divisor;
};

/* A sample usually costs 3 to 35 µs. */
static const struct terms process_terms = { 2 * SECOND, MILLISECOND / 8, 20 };
static const struct terms user_terms = { 3 * SECOND, MILLISECOND / 4, 10 };

struct account {
	uid_t user;
	struct budget budget;
	int files;
	UT_hash_handle hh;
};

static struct account *accounts;

static struct account *account_of(uid_t user)
{
	struct account *account;

	user = user_for_limits(user);
	HASH_FIND(hh, accounts, &user, sizeof(user), account);
	if (!account) {
		account = new_object(struct account);
		account->user = user;
		HASH_ADD(hh, accounts, user, sizeof(user), account);
	}
	return account;
}

/* Returns whether the debt is past its limit. */
static bool debt_settle(struct budget *debt, const struct terms *terms, uint64_t now, uint64_t cost,
			unsigned int samples)
{
	uint64_t elapsed = now - MIN(debt->time, now);
	uint64_t owed = debt->owed - MIN(debt->owed, elapsed / terms->clock_divisor);

	owed += MIN(cost, MAX_COST);
	owed -= MIN(owed, samples * terms->per_sample);
	*debt = (struct budget){ MIN(owed, terms->limit + MAX_COST), debt->time + elapsed };
	return owed > terms->limit;
}

void budget_charge(struct budget *process, uid_t user, uint64_t now, uint64_t cost,
		   unsigned int samples)
{
	debt_settle(process, &process_terms, now, cost, samples);
	if (user)
		debt_settle(&account_of(user)->budget, &user_terms, now, cost, samples);
}

bool budget_is_spent(struct budget *process, uid_t user, uint64_t now)
{
	return debt_settle(process, &process_terms, now, 0, 0) ||
	       (user && debt_settle(&account_of(user)->budget, &user_terms, now, 0, 0));
}

/* A new descriptor takes the lowest free number, so that number tells how crowded the table is. */
bool budget_may_open(uid_t user, bool is_needed)
{
	scoped_fd lowest = eventfd(0, EFD_CLOEXEC);
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);

	int limit = MIN(files.rlim_cur, MAX_DESCRIPTORS);

	if (lowest < 0 || lowest >= limit - OWN_DESCRIPTORS)
		return false;
	if (!is_needed)
		return lowest < limit / 4;
	return lowest < limit / 2 || !user || account_of(user)->files < limit / 16;
}

void budget_count_files(uid_t user, int more)
{
	account_of(user)->files += more;
}

/* The analyzer loses track of the head of the list. */
/* NOLINTBEGIN(clang-analyzer-unix.Malloc) */
void budgets_sweep(uint64_t now)
{
	struct account *account, *next;

	HASH_ITER(hh, accounts, account, next) {
		debt_settle(&account->budget, &user_terms, now, 0, 0);
		if (!account->files && !account->budget.owed) {
			HASH_DEL(accounts, account);
			free(account);
		}
	}
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
