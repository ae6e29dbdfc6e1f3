#include "daemon/formats/llvm_sample.h"

#include <inttypes.h>
#include <sys/param.h>

#include "daemon/base/error.h"
#include "daemon/base/log.h"
#include "daemon/formats/llvm_counts.h"

#define BUILD_FLAGS "-g -fdebug-info-for-profiling"
/* LLVM's branch weights have 32 bits, and saturate. */
#define MAX_TOTAL 2e9

/* A line of the text, or one target on such a line. */
struct entry {
	enum {
		ENTRY_LINE,
		ENTRY_TARGET,
		ENTRY_BODY,
	} kind;
	struct llvm_place place;
	const char *name;
	double count;
	uint32_t body; /* for ENTRY_BODY */
};

struct writer {
	const struct llvm_counts *counts;
	ARRAY(struct entry) entries;
	double unit;
	FILE *file;
};

/* A body lists its lines, each with its targets, and then the calls that are inlined into it. */
static int entry_compare(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(a->place.body, b->place.body) ?: COMPARE(a->kind == ENTRY_BODY, b->kind == ENTRY_BODY) ?:
	       COMPARE(a->place.offset, b->place.offset) ?: COMPARE(a->place.discriminator, b->place.discriminator) ?:
	       COMPARE(a->kind, b->kind) ?: COMPARE(b->count, a->count) ?: strcmp(a->name, b->name);
}

static void entries_list(struct writer *writer)
{
	const struct llvm_counts *counts = writer->counts;

	for (uint32_t id = 0; id < counts->line_counts.count; id++)
		array_append(
			&writer->entries,
			(struct entry){ ENTRY_LINE,
					*(const struct llvm_place *)intern_key(&counts->lines, id),
					"", counts->line_counts.items[id], 0 });
	for (uint32_t id = 0; id < counts->target_counts.count; id++) {
		const struct llvm_call *call = intern_key(&counts->targets, id);

		array_append(&writer->entries,
			     (struct entry){ ENTRY_TARGET, call->from,
					     intern_key(&counts->names, call->name),
					     counts->target_counts.items[id], 0 });
	}
	for (uint32_t id = 0; id < counts->body_counts.count; id++) {
		const struct llvm_call *call = intern_key(&counts->bodies, id);

		array_append(&writer->entries,
			     (struct entry){ ENTRY_BODY, call->from,
					     intern_key(&counts->names, call->name),
					     counts->body_counts.items[id].total, id });
	}
	array_sort(&writer->entries, entry_compare);
}

/* Everything that is listed has been seen to run, and a count of 0 would say that it never does. */
static uint64_t count_of(const struct writer *writer, double value)
{
	return MAX((uint64_t)(value / writer->unit + 0.5), 1);
}

static void place_write(const struct writer *writer, const struct llvm_place *place, int depth)
{
	fprintf(writer->file, "\n%*s%" PRIu32, depth, "", place->offset);
	if (place->discriminator)
		fprintf(writer->file, ".%" PRIu32, place->discriminator);
	fputs(": ", writer->file);
}

/* Each line starts with the newline that ends the one before, since targets may follow. */
static void body_write(const struct writer *writer, uint32_t body, int depth)
{
	const struct entry *entries = writer->entries.items;
	size_t first = first_index_where(i, writer->entries.count, entries[i].place.body >= body);

	for (size_t i = first; i < writer->entries.count && entries[i].place.body == body; i++) {
		const struct entry *entry = &entries[i];
		uint64_t count = count_of(writer, entry->count);

		if (entry->kind == ENTRY_TARGET) {
			fprintf(writer->file, " %s:%" PRIu64, entry->name, count);
		} else if (entry->kind == ENTRY_LINE) {
			place_write(writer, &entry->place, depth);
			fprintf(writer->file, "%" PRIu64, count);
		} else if (depth) {
			place_write(writer, &entry->place, depth);
			fprintf(writer->file, "%s:%" PRIu64, entry->name, count);
			body_write(writer, entry->body, depth + 1);
		} else {
			fprintf(writer->file, "%s:%" PRIu64 ":%" PRIu64, entry->name, count,
				count_of(writer,
					 writer->counts->body_counts.items[entry->body].head));
			body_write(writer, entry->body, 1);
			putc('\n', writer->file);
		}
	}
}

static bool is_difference(const struct profile *profile)
{
	for (size_t set = 0; set < intern_count(&profile->label_sets); set++) {
		if (profile_find_label(profile, set, BASE_LABEL_KEY))
			return true;
	}
	return false;
}

/* Code does not run while its thread waits, so a profile with waiting time gives its CPU time. */
static size_t type_choose(const struct profile *profile)
{
	size_t cpu = profile_find_type(profile, "cpu");

	return cpu < profile->sample_types.count ? cpu : profile_default_type(profile);
}

int llvm_sample_write(const struct profile *profile, FILE *file)
{
	scoped(llvm_counts_deinit) struct llvm_counts counts = { 0 };
	size_t type = type_choose(profile);

	if (is_difference(profile))
		return error_set(
			EINVAL,
			"a difference cannot guide a compiler; give one profile, without --base");
	if (profile->sample_types.count)
		llvm_counts_make(&counts, profile, type);
	if (counts.total <= 0)
		return error_set(
			ENODATA,
			"no sample is in compiled code with source lines; build the program with " BUILD_FLAGS
			", and record it without --no-lines or give --debug-dir");
	if (counts.without_discriminators)
		log_warning(
			"%s has no discriminators, so clang will miss a part of its profile; build it with " BUILD_FLAGS
			", and record it again",
			profile_string(profile, counts.without_discriminators));

	bool is_time = !strcmp(profile_string(profile, profile->sample_types.items[type].unit),
			       "nanoseconds");
	struct writer writer = { &counts, .unit = MAX(is_time ? 1000 : 1, counts.total / MAX_TOTAL),
				 .file = file };

	entries_list(&writer);
	body_write(&writer, LLVM_NO_PARENT, 0);
	free(writer.entries.items);
	return 0;
}
