/* Decides who may use each of the HTTP server's routes. */
#pragma once

#include "daemon/service/server/request.h"

/*
 * If a token is set, then the token, and nothing else, admits a client to the last two audiences.
 */
enum audience {
	AUDIENCE_ANYONE,
	AUDIENCE_MONITORS, /* also anyone, as the route shows only counters */
	AUDIENCE_READERS,  /* those who may read the store */
};

/* If the client is not in @audience, sets `*refusal` and returns true. */
bool access_is_refused(const struct request *request, enum audience audience,
		       struct reply *refusal);
