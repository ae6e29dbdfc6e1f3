/* Who may use the HTTP server's routes. */
#pragma once

#include "daemon/service/server/http.h"

/* If a token is set, it alone admits to the last two. */
enum audience {
	AUDIENCE_ANYONE,
	AUDIENCE_MONITORS, /* anyone: the route shows only counters */
	AUDIENCE_READERS,  /* those who may read the store */
};

/* If the client is not in @audience, sets *@refusal and returns true. */
bool access_is_refused(const struct request *request, enum audience audience,
		       struct reply *refusal);
