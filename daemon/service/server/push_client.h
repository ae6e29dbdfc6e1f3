/* Sends one request to Pyroscope's /ingest, and classifies the answer. */
#pragma once

#include "daemon/profile/profile.h"
#include "daemon/service/config.h"
#include "daemon/service/status.h"

struct push_client;

struct push_answer {
	enum push_outcome outcome;
	uint64_t retry_after;  /* nanoseconds, from the Retry-After header; or 0 */
	uint64_t server_date;  /* the server's clock, from the Date header; or 0 */
	bool is_out_of_window; /* refused for its date alone */
	char text[320];	       /* for the log; it holds no secret */
};

int push_client_open(const struct push_config *config, struct push_client **result);
struct push_answer push_client_send(struct push_client *client, const struct profile *profile);
