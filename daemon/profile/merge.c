#include "daemon/profile/merge.h"

#include <string.h>

#include "daemon/base/error.h"
#include "daemon/base/text.h"

char *profile_describe_types(const struct profile *profile)
{
	char *text = NULL;

	array_for_each(type, &profile->sample_types)
		text_append(&text, ", ", "%.100s/%.100s", profile_string(profile, type->type),
			    profile_string(profile, type->unit));
	return text ?: string_format("none");
}

static bool types_equal(const struct profile *a, struct value_type of_a, const struct profile *b,
			struct value_type of_b)
{
	return !strcmp(profile_string(a, of_a.type), profile_string(b, of_b.type)) &&
	       !strcmp(profile_string(a, of_a.unit), profile_string(b, of_b.unit));
}

static int types_check(const struct profile *into, const struct profile *from)
{
	bool equal = into->sample_types.count == from->sample_types.count;

	for (size_t i = 0; equal && i < into->sample_types.count; i++)
		equal = types_equal(into, into->sample_types.items[i], from,
				    from->sample_types.items[i]);
	if (equal || !into->sample_types.count || !from->sample_types.count)
		return 0;

	scoped_free char *ours = profile_describe_types(into);
	scoped_free char *theirs = profile_describe_types(from);

	return error_set(EINVAL, "its sample types (%s) are not those of the others (%s)", theirs,
			 ours);
}

static struct profile_mapping without_address(struct profile_mapping mapping)
{
	mapping.limit -= mapping.start;
	mapping.start = 0;
	return mapping;
}

static void mappings_index(struct profile *profile)
{
	typeof(profile->mappings_by_file) *index = &profile->mappings_by_file;

	for (; index->mappings_seen < intern_count(&profile->mappings); index->mappings_seen++) {
		struct profile_mapping key =
			without_address(*profile_mapping(profile, index->mappings_seen));

		if (intern_add(&index->keys, &key, sizeof(key)) == index->first.count)
			array_append(&index->first, index->mappings_seen);
	}
}

/* Two pieces of anonymous memory that happen to have one size do not hold the same code. */
static bool is_movable(const char *path)
{
	return *path && !text_starts_with(path, "[anon") && strcmp(path, "//anon") != 0;
}

/* Returns, for each mapping, whether any of its addresses is kept. The caller frees the array. */
static bool *mappings_find_addressed(const struct copier *copier)
{
	const struct profile *from = copier->from;
	bool *is_addressed = new_array(bool, intern_count(&from->mappings));

	if (copier->options.detail == DETAIL_ADDRESSES)
		return memset(is_addressed, true, intern_count(&from->mappings));
	for (size_t id = 0; id < intern_count(&from->locations); id++) {
		const struct profile_location *location = profile_location(from, id);

		if (location->mapping != PROFILE_NO_MAPPING && !location_is_named(from, location))
			is_addressed[location->mapping] = true;
	}
	return is_addressed;
}

/*
 * Each run loads a file at another address. So a mapping that the sum already has, at any address,
 * is reused. The copier then moves the locations there, and equal stacks merge.
 */
static void mappings_match(struct copier *copier)
{
	struct profile *to = copier->to;
	scoped_free bool *is_addressed = mappings_find_addressed(copier);
	uint32_t index;

	mappings_index(to);
	for (size_t id = 0; id < intern_count(&copier->from->mappings); id++) {
		struct profile_mapping key = without_address(*profile_mapping(copier->from, id));

		key.path = copy_string(copier, key.path);
		key.build_id = copy_string(copier, key.build_id);
		if (!is_addressed[id])
			copier->mappings[id] =
				1 + profile_add_mapping(to, (struct profile_mapping){
								    .path = key.path,
								    .build_id = key.build_id });
		else if (to->mappings_by_file.first.count &&
			 is_movable(profile_string(to, key.path)) &&
			 intern_find(&to->mappings_by_file.keys, &key, sizeof(key), &index))
			copier->mappings[id] = 1 + to->mappings_by_file.first.items[index];
		else
			copy_mapping(copier, id);
	}
}

static void accounts_merge(struct profile *into, const struct profile *from)
{
	struct account sum = profile_account(into), more = profile_account(from);
	bool has_one_time =
		(!sum.start || !more.start) && !into->account.start && !from->account.start;

	account_add(&sum, &more);
	account_absorb_earlier_losses(&sum);
	/* A single profile needs no span, since its time and duration already give it. */
	if (has_one_time)
		sum.start = sum.end = 0;
	into->account = sum;
	account_add(&into->base_account, &from->base_account);
}

int profile_merge_reduced(struct profile *into, const struct profile *from,
			  struct copy_options options)
{
	int r = types_check(into, from);

	if (r < 0)
		return r;

	scoped(copier_deinit) struct copier copier = copier_make(into, from);

	copier.options = options;
	accounts_merge(into, from);
	copy_header(&copier);
	mappings_match(&copier);
	copy_samples(&copier);
	return 0;
}

int profile_merge(struct profile *into, const struct profile *from)
{
	return profile_merge_reduced(into, from, (struct copy_options){ 0 });
}
