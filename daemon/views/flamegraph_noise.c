#include "daemon/views/flamegraph_noise.h"

#include <math.h>

#include "daemon/profile/noise.h"

/* Each model takes a pass over all values, so only the default type and this many others get one.
 */
enum {
	MAX_MODELS = 16
};

static void weight_write(FILE *file, const char *key, double weight)
{
	fprintf(file, ",\"%s\":%.17g", key, isfinite(weight) ? weight : 0);
}

static void side_write(FILE *file, const char *key, const struct noise_side *side)
{
	fprintf(file, ",\"%s\":{\"countOfSample\":%.17g", key,
		isfinite(side->count_of_sample) ? side->count_of_sample : 1);
	weight_write(file, "meanWeight", side->mean_weight);
	weight_write(file, "leastWeight", side->least_weight);
	weight_write(file, "greatestWeight", side->greatest_weight);
	putc('}', file);
}

void flamegraph_noise_write(const struct profile *profile, FILE *file)
{
	size_t default_type = profile_default_type(profile);

	fputs(",\n\"noiseModels\":[", file);
	for (size_t type = 0; type < profile->sample_types.count; type++) {
		struct noise_model model = { 0 };

		if (type < MAX_MODELS || type == default_type)
			model = noise_model_make(profile, type);
		fputs(type ? "," : "", file);
		if (!model.has_counts) {
			fputs("null", file);
			continue;
		}
		fprintf(file, "{\"isExact\":%s", model.is_exact ? "true" : "false");
		side_write(file, "current", &model.current);
		side_write(file, "base", &model.base);
		putc('}', file);
	}
	putc(']', file);
}
