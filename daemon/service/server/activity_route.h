/* Answers /activity with CPU time over time, as the JSON that docs/daemon.md describes. */
#pragma once

#include "daemon/service/server/request.h"

struct reply activity_answer(const struct request *request);
