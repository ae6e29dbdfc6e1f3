/* What `spe convert` and `spe record` make of their samples: a profile, and a summary on stderr. */
#pragma once

#include "daemon/record/window.h"
#include "daemon/sources/spe/decoder.h"
#include "daemon/sources/spe/source.h"
#include "daemon/symbols/kallsyms.h"
#include "daemon/symbols/symbolize.h"

struct spe_function_sums {
	string_id name;
	int64_t of[SPE_VALUE_COUNT];
};

/* Starts as zeros. */
struct spe_result {
	struct profile *profile;
	ARRAY(struct spe_function_sums) functions;
	uint64_t operations, unmapped_operations;
	/* The caller has warned of missing files, which must not be reported as stripped too. */
	bool has_missing_files;
};

/* @window holds the samples of @spe. The kernel's names come from @kallsyms. */
void spe_result_make(struct spe_result *result, const struct window *window, struct spe_source *spe,
		     const struct spe_faults *faults, struct kallsyms *kallsyms,
		     struct symbolize_options naming);
void spe_result_deinit(struct spe_result *result);

/* @path is where the profile was written. */
void spe_result_print(struct spe_result *result, const char *path);
