#include "daemon/cli/record/jit_advice.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "daemon/record/jit_frames.h"

/* A smaller share is not worth a line: many programs run a few generated stubs. */
#define MIN_PERCENT 10

/* A runtime is told by the name of a file that the same stack goes through. */
static const struct {
	const char *file, *cure;
} cures[] = {
	{ "\\[jit]", "the runtime's jitdump has no record of that code" },
	{ "node", "start node with `--perf-prof --interpreted-frames-native-stack`" },
	{ "libnode.so*", "start node with `--perf-prof --interpreted-frames-native-stack`" },
	{ "libcoreclr.so", "start .NET with DOTNET_PerfMapEnabled=1" },
	{ "beam.smp", "start Erlang with `+JPperf true`" },
	{ "libjulia-internal.so*", "start Julia with ENABLE_JITPROFILING=1" },
	{ "wasmtime", "start wasmtime with `--profile=jitdump`" },
	{ "postgres", "set jit_profiling_support in PostgreSQL" },
	{ "*", "have its runtime write a jitdump or a perf map" },
};

static size_t cure_of_path(const char *path)
{
	size_t cure = 0;

	while (cure + 1 < ARRAY_SIZE(cures) && fnmatch(cures[cure].file, basename(path), 0))
		cure++;
	return cure;
}

/* Adds the count of each sample that has a frame called @unnamed to that of its stack's cure. */
static void unnamed_count(const struct profile *profile, string_id unnamed, int64_t *counts)
{
	scoped_free size_t *cure_of_mapping = new_array(size_t, intern_count(&profile->mappings));

	for (size_t id = 0; id < intern_count(&profile->mappings); id++)
		cure_of_mapping[id] =
			cure_of_path(profile_string(profile, profile_mapping(profile, id)->path));
	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		const struct profile_sample *sample = profile_sample(profile, id);
		size_t cure = ARRAY_SIZE(cures) - 1;
		bool has_unnamed = false;

		for (size_t i = 0; i < sample->depth; i++) {
			const struct profile_location *location =
				profile_location(profile, sample->locations[i]);

			has_unnamed |=
				profile_function(profile, location->lines[0].function)->name ==
				unnamed;
			if (location->mapping != PROFILE_NO_MAPPING &&
			    cure_of_mapping[location->mapping] < cure)
				cure = cure_of_mapping[location->mapping];
		}
		if (has_unnamed)
			counts[cure] += profile_values(profile, id)[0];
	}
}

void jit_advice_print(const struct profile *profile)
{
	int64_t counts[ARRAY_SIZE(cures)] = { 0 }, unnamed = 0;
	size_t best = 0;
	string_id name;

	if (!intern_find(&profile->strings, ANONYMOUS_IMAGE_NAME, sizeof(ANONYMOUS_IMAGE_NAME),
			 &name))
		return;
	unnamed_count(profile, name, counts);
	for (size_t i = 0; i < ARRAY_SIZE(cures); i++) {
		unnamed += counts[i];
		best = counts[i] > counts[best] ? i : best;
	}

	int64_t percent = unnamed ? 100 * unnamed / profile_sample_count(profile) : 0;

	if (percent >= MIN_PERCENT)
		fprintf(stderr,
			"  generated code: %" PRId64 "%% of the samples have " ANONYMOUS_IMAGE_NAME
			" frames, which have no names; %s\n",
			percent,
			profile_lacks_jit_records(profile)
				? "the JIT had not flushed its jitdump, so record until it exits"
				: cures[best].cure);
}
