#include "daemon/cli/report/report_input.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/base/log.h"
#include "daemon/cli/report/report_names.h"
#include "daemon/cli/report/report_perf.h"
#include "daemon/cli/report/report_rows.h"
#include "daemon/formats/profile_read.h"
#include "daemon/os/input_file.h"
#include "daemon/profile/merge.h"
#include "daemon/profile/millionths.h"
#include "daemon/profile/noise.h"
#include "daemon/profile/reshape.h"
#include "daemon/profile/times.h"
#include "daemon/profile/waits.h"
#include "daemon/profile/wakers.h"

/* Profiles wait to be named together until they take about this much memory. */
#define MAX_WAITING_BYTES (64 << 20)

struct waiting_profile {
	struct profile *profile;
	char *name;
};

struct loader {
	struct report_input *input;
	const struct report_sources *sources;
	const struct report_options *options;
	struct filter filter; /* the part of the options' filter that applies to each file */
	ARRAY(const char *) label_keys; /* the labels that the output uses, and then NULL */

	struct report_range range;
	bool finds_start; /* this pass over the inputs only looks for the earliest */

	struct symbolizer *symbolizer; /* NULL if there is nowhere to look for names */
	ARRAY(struct waiting_profile) waiting;
	size_t waiting_bytes;

	bool has_waits, lacks_waits; /* some of the profiles do, and some that need them do not */
	struct account left_out;
	char *first_failure;
};

static void loader_deinit(struct loader *loader)
{
	free(loader->label_keys.items);
	report_range_deinit(&loader->range);
	free(loader->first_failure);
	array_for_each(waiting, &loader->waiting) {
		profile_free(waiting->profile);
		free(waiting->name);
	}
	free(loader->waiting.items);
	symbolizer_free(loader->symbolizer);
}

static bool shows_counts(const struct report_options *options, const struct profile *profile)
{
	size_t counts = profile_find_type(profile, "samples");
	bool has_all_types = (!options->sample_type && options->format->has_all_types) ||
			     report_is_page_of_difference(options);

	return counts < profile->sample_types.count &&
	       (has_all_types || counts == profile_choose_type(profile, options->sample_type));
}

static void counts_match(const struct loader *loader, struct profile *profile)
{
	struct report_input *input = loader->input;
	struct account account = profile_account(profile);

	if (!loader->options->base.paths.count || profile->period <= 0 ||
	    !shows_counts(loader->options, profile))
		return;
	input->period = input->period ?: profile->period;
	if (profile->period != input->period || account.shortest_period != account.longest_period) {
		profile_recount(profile, input->period);
		input->is_recounted = true;
	}
}

void report_input_match_unit(struct report_input *input, const struct profile *other)
{
	if (millionths_match(input->profile, other)) {
		input->totals.items[0].current *= MILLION;
		input->totals.items[0].base *= MILLION;
	}
}

/* A store has profiles of both kinds if its setting `wall` has been changed. */
static void waits_match(struct report_input *input, struct profile **profile)
{
	profile_match_waits(profile, input->profile);
	if (!profile_match_waits(&input->profile, *profile))
		return;
	array_append(&input->totals, (struct totals){ 0 });
	array_append(&input->totals, input->totals.items[1]);
}

static int profile_sum(const struct loader *loader, struct profile **profile)
{
	struct report_input *input = loader->input;
	bool keeps_all = loader->options->format->is_lossless;

	if (!input->file_count++) {
		input->profile = keeps_all ? take(*profile) : profile_new();
		if (keeps_all)
			return 0;
	}
	if (keeps_all)
		return profile_merge(input->profile, *profile);

	/* The two sides of a difference are matched by their lines, but a listing needs addresses.
	 */
	bool has_addresses = loader->options->format->has_addresses &&
			     (!loader->options->base.paths.count || loader->options->has_source);

	return profile_merge_reduced(
		input->profile, *profile,
		(struct copy_options){ loader->label_keys.items,
				       .detail = has_addresses ? DETAIL_ADDRESSES : DETAIL_LINES });
}

/* In a store whose setting `wall` has been changed, only some profiles have the types of waits. */
static void wait_types_add(struct loader *loader, struct profile **profile)
{
	const char *type = loader->options->sample_type ?: "";

	loader->has_waits |= profile_has_waits(*profile);
	if (!strcasecmp(type, "wall") || !strcasecmp(type, "off_cpu"))
		loader->lacks_waits |= profile_add_wait_types(profile);
}

static int named_profile_add(struct loader *loader, struct profile **profile, const char *name)
{
	const struct report_options *options = loader->options;
	struct report_input *input = loader->input;

	input_facts_add(&input->facts, *profile, options->top.label);
	counts_match(loader, *profile);

	int r = 0;

	wait_types_add(loader, profile);
	if (options->sample_type)
		r = report_keeps_counts(options)
			    ? profile_narrow_with_counts(profile, options->sample_type)
			    : profile_narrow(profile, options->sample_type);
	if (r < 0)
		return error_set(r, "cannot use %s: %s", name, error_message(r));
	/*
	 * A pprof file keeps the patterns of frames to hide, for its next reader to apply. But
	 * --show and --hide may remove the frames that those patterns look for.
	 */
	r = options->format->is_lossless && !filter_selects_frames(&options->filter)
		    ? 0
		    : profile_prune(profile);
	if (r < 0) {
		log_warning("%s asks to hide some frames, but they stay: %s", name,
			    error_message(r));
	}
	if (options->shows_wakers)
		profile_append_wakers(profile);
	if (input->profile) {
		waits_match(input, profile);
		report_input_match_unit(input, *profile);
		millionths_match(*profile, input->profile);
	}
	while (input->totals.count < (*profile)->sample_types.count)
		array_append(&input->totals, (struct totals){ 0 });
	profile_add_totals(*profile, input->totals.items);

	r = profile_filter(profile, &loader->filter, NULL);
	if (r < 0)
		return error_set(r, "cannot select from %s: %s", name, error_message(r));
	r = profile_sum(loader, profile);
	if (r < 0)
		return error_set(r,
				 "cannot merge %s: %s; choose one that all have with --sample-type",
				 name, error_message(r));
	return 0;
}

static int waiting_profiles_add(struct loader *loader)
{
	array_for_each(waiting, &loader->waiting) {
		symbolize_profile(loader->symbolizer, &waiting->profile);

		int r = named_profile_add(loader, &waiting->profile, waiting->name);

		if (r < 0)
			return r;
		profile_free(take(waiting->profile));
		free(take(waiting->name));
	}
	loader->waiting.count = loader->waiting_bytes = 0;
	return 0;
}

/*
 * Names must be known before a profile is filtered. Reading a file's DWARF takes far longer than
 * reading a profile, so many profiles are named at once.
 */
static int profile_add(struct loader *loader, struct profile **profile, const char *name)
{
	const struct profile *added = *profile;

	if (!loader->symbolizer)
		return named_profile_add(loader, profile, name);
	symbolizer_announce(loader->symbolizer, added);
	loader->waiting_bytes += sizeof(*added) + intern_bytes(&added->samples, 64) +
				 intern_bytes(&added->locations, 48) +
				 intern_bytes(&added->label_sets, 48) +
				 intern_bytes(&added->strings, 96);
	array_append(&loader->waiting,
		     (struct waiting_profile){ take(*profile), allocated(strdup(name)) });
	return loader->waiting_bytes < MAX_WAITING_BYTES ? 0 : waiting_profiles_add(loader);
}

/* @stored is the span in the name of a store's file, or NULL for any other input. */
static int profile_add_in_range(struct loader *loader, struct profile **profile, const char *name,
				const struct store_span *stored)
{
	if (loader->finds_start) {
		report_range_note_start(&loader->range, (*profile)->time);
		return 0;
	}
	/*
	 * An empty file is valid, both as pprof and as folded text, but a failed copy also leaves
	 * one.
	 */
	if (!(*profile)->sample_types.count)
		log_warning("%s is empty", name);
	if ((*profile)->times.state == TIMES_DAMAGED)
		log_warning(
			"the times of the samples in %s %s, so only its sums are used; copy or record it again",
			name, (*profile)->times.damage);

	int r = report_range_apply(&loader->range, profile, name, stored);

	if (r <= 0)
		return r;
	if (!loader->options->format->has_times || loader->options->base.paths.count)
		profile_drop_times(*profile, TIMES_UNKNOWN);
	return profile_add(loader, profile, name);
}

static int any_profile_read(int fd, struct profile **profile)
{
	int r = profile_read(fd, profile);

	if (r == 0)
		gperftools_profile_name(profile, file_written(fd));
	return r;
}

/* Unlike a file in a folder, one that the user has named must be readable. */
static int file_load(struct loader *loader, int fd, const char *name)
{
	scoped(profile_drop) struct profile *profile = NULL;
	int r = report_file_read(fd, name, loader->options, &profile);

	return r < 0 ? r : profile_add_in_range(loader, &profile, name, NULL);
}

/* A file of a folder that cannot be read is left out, since the others still make a report. */
static int entry_load(struct loader *loader, int folder, const char *path, const char *name,
		      const struct store_span *stored)
{
	scoped_free char *whole =
		string_format("%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/", name);
	scoped_fd fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	scoped(profile_drop) struct profile *profile = NULL;
	struct stat status;
	int r;

	/* The daemon deletes its oldest files as it goes. */
	if (fd < 0 && errno == ENOENT)
		return 0;
	if (fd < 0)
		r = error_set(errno, "%m%s",
			      errno == EACCES ? "; run as a user who may read it" : "");
	else if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return 0;
	else
		r = stored ? store_profile_read(fd, &profile) : any_profile_read(fd, &profile);
	if (profile)
		return profile_add_in_range(loader, &profile, whole, stored);
	if (loader->finds_start)
		return 0;
	if (!loader->first_failure)
		loader->first_failure = string_format("%s: %s", whole, error_message(r));
	account_leave_out(&loader->left_out, whole, error_message(r));
	return 0;
}

static int is_profile_name(const struct dirent *entry)
{
	return output_name_is_profile(entry->d_name);
}

static int other_folder_load(struct loader *loader, int folder, const char *path)
{
	struct dirent **entries;
	int count = scandirat(folder, ".", &entries, is_profile_name, alphasort), r = 0;

	if (count < 0)
		return error_set(errno, "cannot list %s: %m", path);
	for (int i = 0; i < count; i++) {
		if (r == 0)
			r = entry_load(loader, folder, path, entries[i]->d_name, NULL);
		free(entries[i]);
	}
	free(entries);
	return r;
}

/* In a daemon's folder only its own files count: any other may be a report made from them. */
static int folder_load(struct loader *loader, int folder, const char *path)
{
	scoped_fd recording = perf_folder_open(folder);

	if (recording >= 0)
		return file_load(loader, recording, path);

	scoped_free struct store_files files = { 0 };
	int r = store_files_list(store_reader_direct(folder), &files);

	if (r < 0)
		return error_set(r, "cannot list %s: %m", path);
	if (!files.count)
		return other_folder_load(loader, folder, path);
	if (loader->finds_start) {
		report_range_note_start(&loader->range, (int64_t)files.items[0].span.start);
		return 0;
	}
	array_for_each(file, &files) {
		if (!report_range_overlaps(&loader->range, file->span))
			continue;
		r = entry_load(loader, folder, path, file->name, &file->span);
		if (r < 0)
			return r;
	}
	return 0;
}

static int path_load(struct loader *loader, const char *path)
{
	report_range_begin_path(&loader->range, path);
	if (!strcmp(path, "-"))
		return file_load(loader, STDIN_FILENO, "stdin");

	scoped_fd fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_set(errno, "cannot open %s: %m; %s", path,
				 errno == EACCES
					 ? "run as a user who may read it"
					 : "name a profile, or make one with `unspool record`");

	return S_ISDIR(status.st_mode) ? folder_load(loader, fd, path)
				       : file_load(loader, fd, path);
}

static int paths_load(struct loader *loader)
{
	array_for_each(path, &loader->sources->paths) {
		int r = path_load(loader, *path);

		if (r < 0)
			return r;
	}
	return 0;
}

/* A single file needs no pass of its own: the range takes the start from it when it is read. */
static int start_find(struct loader *loader)
{
	const struct report_sources *sources = loader->sources;
	struct stat status;

	if (!report_range_needs_start(&loader->range))
		return 0;
	array_for_each(path, &sources->paths) {
		bool exists = strcmp(*path, "-") != 0 && stat(*path, &status) == 0;

		if (sources->paths.count == 1 && !(exists && S_ISDIR(status.st_mode)))
			return 0;
		if (!strcmp(*path, "-") || (exists && S_ISFIFO(status.st_mode)))
			return error_set(
				EINVAL,
				"a time with + counts from the earliest input, and a pipe cannot be read twice to find that; save it to a file");
	}
	loader->finds_start = true;

	int r = paths_load(loader);

	loader->finds_start = false;
	return r < 0 ? r : report_range_resolve(&loader->range);
}

static void label_keys_choose(struct loader *loader)
{
	const struct report_options *options = loader->options;

	array_for_each(key, &options->group_keys)
		array_append(&loader->label_keys, *key);
	for (const char *const *key = options->format->label_keys; key && *key; key++)
		array_append(&loader->label_keys, *key);
	for (size_t i = 0; options->compare.has_threshold && top_label_keys[i]; i++)
		array_append(&loader->label_keys, top_label_keys[i]);
	if (options->top.label && report_keeps_counts(options))
		array_append(&loader->label_keys, options->top.label);
	array_append(&loader->label_keys, NULL);
}

static int nothing_loaded(const struct loader *loader)
{
	const struct report_sources *sources = loader->sources;

	if (loader->left_out.files_left_out > 1)
		return error_set(EBADMSG, "cannot read any of the %" PRIu64 " profiles, such as %s",
				 loader->left_out.files_left_out, loader->first_failure);
	if (loader->first_failure)
		return error_set(EBADMSG, "cannot read %s", loader->first_failure);
	log_warning("%s%s no profile%s", sources->paths.items[0],
		    sources->paths.count > 1 ? " and the others have" : " has",
		    sources_have_range(sources) ? " from that time; widen the range" : "");
	loader->input->profile = profile_new();
	return 0;
}

int report_input_load(struct report_input *input, const struct report_sources *sources,
		      const struct report_options *options)
{
	scoped(loader_deinit) struct loader loader = {
		.input = input,
		.sources = sources,
		.options = options,
		.filter = options->filter,
		.symbolizer = report_symbolizer_new(options->debug_dirs),
		.range = report_range_make(sources, sources == &options->base ? &options->current
									      : &options->base),
	};

	if (patterns_may_name_rows(options))
		loader.filter = (struct filter){ .labels = options->filter.labels };
	label_keys_choose(&loader);

	int r = start_find(&loader);

	if (r == 0)
		r = paths_load(&loader);
	if (r == 0)
		r = waiting_profiles_add(&loader);
	if (r < 0)
		return r;
	input->shared = loader.range.shared;
	if (!input->file_count)
		return nothing_loaded(&loader);
	if (loader.lacks_waits && !loader.has_waits)
		return error_set(
			EINVAL,
			"%s has no sample type \"%s\"; record with --wall, or choose samples or cpu",
			sources->paths.items[0], options->sample_type);
	account_add(&input->profile->account, &loader.left_out);
	uncut_profiles_note(&loader.range.uncut, input->profile);
	return 0;
}

void report_input_deinit(struct report_input *input)
{
	profile_free(input->profile);
	free(input->totals.items);
	input_facts_deinit(&input->facts);
}
