#include "daemon/sources/spe/operation.h"

#include "daemon/base/memory.h"

/* perf 6.1 names the events of Armv8.3: bits 0 to 11, 17 and 18. */
#define EVENTS_IN_LISTING 0x60fff

static const char *const event_names[] = {
	"EXCEPTION-GEN", "RETIRED",	     "L1D-ACCESS",
	"L1D-REFILL",	 "TLB-ACCESS",	     "TLB-REFILL",
	"NOT-TAKEN",	 "MISPRED",	     "LLC-ACCESS",
	"LLC-REFILL",	 "REMOTE-ACCESS",    "ALIGNMENT",
	[16] = "TXN",	 "SVE-PARTIAL-PRED", "SVE-EMPTY-PRED",
	"L2D-ACCESS",	 "L2D-MISS",	     "HITM",
	"LFB",		 "SNOOPED",	     "STREAMING-SVE",
	"SMCU",
};

static const struct {
	uint8_t class, mask, value;
	bool in_listing;
	const char *name;
} subclasses[] = {
	{ SPE_CLASS_OTHER, 0x89, 0x08, false, "SVE" },
	{ SPE_CLASS_OTHER, 0x89, 0x88, false, "SME" },
	{ SPE_CLASS_OTHER, 0xf8, 0x00, false, "OTHER" },
	{ SPE_CLASS_MEMORY, 0x0a, 0x08, false, "SVE" },
	{ SPE_CLASS_MEMORY, 0xfe, 0x00, true, "GP-REG" },
	{ SPE_CLASS_MEMORY, 0xfe, 0x04, true, "SIMD-FP" },
	{ SPE_CLASS_MEMORY, 0xfe, 0x10, true, "UNSPEC-REG" },
	{ SPE_CLASS_MEMORY, 0xfe, 0x30, true, "NV-SYSREG" },
	{ SPE_CLASS_MEMORY, 0xfe, 0x14, false, "MTE-TAG" },
	{ SPE_CLASS_MEMORY, 0xfe, 0x20, false, "MEMCPY" },
	{ SPE_CLASS_MEMORY, 0xff, 0x25, false, "MEMSET" },
	{ SPE_CLASS_MEMORY, 0xfa, 0x40, false, "GCS" },
	{ SPE_CLASS_BRANCH, 0x18, 0x08, false, "CALL" },
	{ SPE_CLASS_BRANCH, 0x18, 0x10, false, "RETURN" },
};

static void vector_decode(struct spe_operation *operation, uint8_t payload)
{
	operation->vector_length = 32u << (payload >> 4 & 7);
	operation->predicated = payload & 0x04;
}

static void other_decode(struct spe_operation *operation, uint8_t payload)
{
	operation->conditional = payload & 0x01;
	operation->floating_point = operation->subclass && (payload & 0x02);
	if ((payload & 0x89) == 0x08)
		vector_decode(operation, payload);
}

static void memory_decode(struct spe_operation *operation, uint8_t payload)
{
	operation->store = payload & 0x01;
	if ((payload & 0xe2) == 0x02) {
		operation->atomic = payload & 0x04;
		operation->exclusive = payload & 0x08;
		operation->acquire_release = payload & 0x10;
	} else if ((payload & 0x0a) == 0x08) {
		vector_decode(operation, payload);
		operation->gather_scatter = payload & 0x80;
	}
}

struct spe_operation spe_operation_decode(unsigned int class, uint8_t payload)
{
	struct spe_operation operation = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(subclasses) && !operation.subclass; i++) {
		if (subclasses[i].class == class &&
		    (payload & subclasses[i].mask) == subclasses[i].value) {
			operation.subclass = subclasses[i].name;
			operation.subclass_in_listing = subclasses[i].in_listing;
		}
	}
	if (class == SPE_CLASS_OTHER) {
		other_decode(&operation, payload);
	} else if (class == SPE_CLASS_MEMORY) {
		memory_decode(&operation, payload);
	} else if (class == SPE_CLASS_BRANCH) {
		operation.conditional = payload & 0x01;
		operation.indirect = payload & 0x02;
	}
	return operation;
}

const char *spe_event_name(unsigned int bit, bool in_listing)
{
	if (bit >= ARRAY_SIZE(event_names) || (in_listing && !(EVENTS_IN_LISTING >> bit & 1)))
		return NULL;
	return event_names[bit];
}
