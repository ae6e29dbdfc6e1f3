/* The routes /metrics, in Prometheus's text format, and /healthz. */
#pragma once

#include "daemon/service/server/request.h"

struct reply metrics_reply(const struct request *request);
struct reply health_reply(const struct request *request);
