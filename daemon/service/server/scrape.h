/* The route /debug/pprof/profile: the next seconds, as Go's net/http/pprof serves them. */
#pragma once

#include "daemon/service/protocol.h"
#include "daemon/service/server/request.h"

struct reply scrape_reply(const struct request *request);

/* Asks the collector for a profile. Returns its memfd, or -1 if it refuses or the client leaves. */
int scrape_await(const struct request *request, struct scrape_request wanted);
