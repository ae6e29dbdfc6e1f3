/* Chooses, for one address, the best source of a row. */
#pragma once

#include "unwind/module.h"
#include "unwind/row.h"

/* A frame's place in its code. */
struct site {
	struct module *module;
	uint64_t pc;	  /* link-time */
	bool interrupted; /* otherwise pc is a return address */
};

/* A call can be the last instruction of its function, so a return address may lie in the next. */
static inline uint64_t site_address(const struct site *site)
{
	return site->pc - !site->interrupted;
}

/* The result depends on the site alone, so it may be cached. */
enum unwind_status site_find_row(const struct site *site, struct row *row);
