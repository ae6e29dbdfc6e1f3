/* What the payloads of an operation packet and an events packet mean. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum spe_operation_class {
	SPE_CLASS_OTHER,
	SPE_CLASS_MEMORY,
	SPE_CLASS_BRANCH,
};

/* A field is false, 0 or NULL where the operation has no such thing. */
struct spe_operation {
	const char *subclass;
	/* Whether perf 6.1 prints the name of the subclass. See listing.h. */
	bool subclass_in_listing;
	bool store, conditional, indirect;
	bool atomic, exclusive, acquire_release;
	/* In bits, rounded up to a power of two. Only SVE operations have one. */
	unsigned int vector_length;
	bool predicated, gather_scatter, floating_point;
};

struct spe_operation spe_operation_decode(unsigned int class, uint8_t payload);

/* Returns NULL for a bit that has no name. With @in_listing, also for one that perf 6.1 omits. */
const char *spe_event_name(unsigned int bit, bool in_listing);
