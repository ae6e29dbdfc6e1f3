/* One request to Pyroscope's /ingest, and what its answer means. */
#pragma once

#include "daemon/profile/profile.h"
#include "daemon/service/config.h"
#include "daemon/service/status.h"

struct push_client;

struct push_answer {
	enum push_outcome outcome;
	uint64_t retry_after;  /* nanoseconds; 0 unless the server said */
	uint64_t server_date;  /* its clock, from the Date header; 0 if there was none */
	bool is_out_of_window; /* refused for its date alone */
	char text[320];	       /* for the log: free of our secrets */
};

int push_client_open(const struct push_config *config, struct push_client **result);
struct push_answer push_client_send(struct push_client *client, const struct profile *profile);
