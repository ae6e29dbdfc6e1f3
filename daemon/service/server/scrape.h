/* The route /debug/pprof/profile: the next seconds, as Go's net/http/pprof serves them. */
#pragma once

#include "daemon/service/server/request.h"

struct reply scrape_reply(const struct request *request);
