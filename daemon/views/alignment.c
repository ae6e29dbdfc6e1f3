#include "daemon/views/alignment.h"

#include <limits.h>
#include <string.h>

#include "daemon/base/text.h"
#include "daemon/profile/copy.h"
#include "daemon/profile/difference.h"
#include "daemon/profile/notices.h"
#include "daemon/profile/path_pairing.h"
#include "daemon/views/stack_names.h"

/*
 * Sampling misses a rarely run line by chance. If more of a function's weight than this is on lines
 * that only one side has, its source has probably changed.
 */
#define MAX_UNMATCHED_SHARE 0.05

enum {
	MAX_NAMES_IN_A_NOTICE = 3
};

/* A group is the lines of one function in one file, or the unnamed functions of one module. */
struct group {
	/* An id in `stacks.names` for a function, or in `module_names` for a module. */
	uint32_t name;
	bool is_function;
	bool is_rebuilt;	  /* some of it is in a build that only one side has */
	bool is_of_unknown_build; /* some of it has no build id */
	uint32_t start_line;	  /* on the newer side */
	struct totals all, unmatched;
	bool is_summed; /* its positions cannot be compared, so they are summed */
};

/* A member is one frame of one location. */
struct member {
	bool has_group;
	uint32_t group;
	uint32_t start_line;
	uint64_t position; /* a line, or an offset */
};

struct alignment {
	const struct profile *profile;
	struct named_stacks stacks;
	struct totals *weights; /* for each location */
	uint8_t *string_sides;
	struct member *members; /* one for each of `stacks.by_location` */
	struct intern module_names, group_keys;
	struct group *groups; /* one for each of `group_keys` */
	bool shows_lines, has_moved_lines;
};

static struct group *group_join(struct alignment *alignment, struct member *member,
				struct group group, string_id path)
{
	uint32_t key[] = { group.is_function, group.name, path };
	size_t known = intern_count(&alignment->group_keys);

	member->has_group = true;
	member->group = intern_add(&alignment->group_keys, key, sizeof(key));
	if (member->group == known)
		alignment->groups[known] = group;
	return &alignment->groups[member->group];
}

/* Returns the "+0x" in a name such as "libz.so.1+0x3f00", or NULL. */
static const char *offset_find(const char *name)
{
	const char *plus = strnlen(name, PATH_MAX) < PATH_MAX ? strrchr(name, '+') : NULL;

	if (!plus || strncmp(plus, "+0x", 3) != 0)
		return NULL;

	size_t digits = strspn(plus + 3, "0123456789abcdef");

	return digits && !plus[3 + digits] ? plus : NULL;
}

/* If @location is an unnamed function, adds @member to its module's group and returns that. */
static struct group *unnamed_join(struct alignment *alignment, struct member *member,
				  const struct profile_location *location, uint32_t frame_name)
{
	const struct profile *profile = alignment->profile;
	string_id own = location->line_count
				? profile_function(profile, location->lines[0].function)->name
				: 0;
	const char *name = own ? profile_string(profile, own)
			       : named_stacks_name(&alignment->stacks, frame_name);
	const char *offset = location->line_count > 1 ? NULL : offset_find(name);

	if (!offset)
		return NULL;

	string_id path = location_mapping(profile, location).path;
	scoped_free char *module = allocated(strndup(name, offset - name));
	uint32_t id = intern_add_string(&alignment->module_names, module);

	member->position = strtoull(offset + 1, NULL, 16);
	return group_join(alignment, member, (struct group){ .name = id }, path);
}

static struct group *line_join(struct alignment *alignment, struct member *member,
			       const struct named_frame *frame, const struct profile_line *line)
{
	if (!frame->line || !alignment->shows_lines)
		return NULL;
	member->position = frame->line;
	member->start_line = profile_function(alignment->profile, line->function)->start_line;
	return group_join(alignment, member,
			  (struct group){ .name = frame->name, .is_function = true }, frame->file);
}

static void location_join(struct alignment *alignment, uint32_t id)
{
	const struct named_stacks *stacks = &alignment->stacks;
	const struct profile_location *location = profile_location(alignment->profile, id);
	string_id build_id = location_mapping(alignment->profile, location).build_id;
	size_t end = stacks->starts[id + 1];

	for (size_t at = stacks->starts[id]; at < end; at++) {
		const struct named_frame *frame =
			named_stacks_frame(stacks, stacks->by_location.items[at]);
		struct member *member = &alignment->members[at];
		struct group *group = unnamed_join(alignment, member, location, frame->name)
					      ?: line_join(alignment, member, frame,
							   &location->lines[end - 1 - at]);

		if (!group)
			continue;
		group->is_of_unknown_build |= !build_id;
		group->is_rebuilt |= build_id && alignment->string_sides[build_id] != ON_BOTH_SIDES;
		totals_add(&group->all, alignment->weights[id]);
		if (alignment->weights[id].current > 0)
			group->start_line = group->start_line ?: member->start_line;
	}
}

static bool may_have_moved(const struct group *group)
{
	return (group->is_rebuilt || group->is_of_unknown_build) &&
	       totals_sides(group->all) == ON_BOTH_SIDES;
}

/* Lines added above a function shift all of its lines by as much as its first line. */
static void line_renumber(struct alignment *alignment, struct member *member)
{
	const struct group *group = &alignment->groups[member->group];
	int64_t line = (int64_t)member->position + group->start_line - member->start_line;

	if (!may_have_moved(group) || !group->start_line || !member->start_line ||
	    member->start_line == group->start_line || line <= 0)
		return;
	member->position = line;
	member->start_line = group->start_line;
	alignment->has_moved_lines = true;
}

static void positions_match(struct alignment *alignment)
{
	const struct named_stacks *stacks = &alignment->stacks;
	scoped(intern_deinit) struct intern positions = { 0 };
	scoped_free struct totals *weights = new_array(struct totals, stacks->by_location.count);

	for (size_t id = 0; id < intern_count(&alignment->profile->locations); id++) {
		for (size_t at = stacks->starts[id]; at < stacks->starts[id + 1]; at++) {
			struct member *member = &alignment->members[at];

			if (!member->has_group)
				continue;
			line_renumber(alignment, member);

			uint64_t key[] = { member->group, member->position };

			totals_add(&weights[intern_add(&positions, key, sizeof(key))],
				   alignment->weights[id]);
		}
	}
	for (size_t id = 0; id < intern_count(&positions); id++) {
		const uint64_t *key = intern_key(&positions, id);

		if (totals_sides(weights[id]) != ON_BOTH_SIDES)
			totals_add(&alignment->groups[key[0]].unmatched, weights[id]);
	}
}

/*
 * Tells whether the positions of @group cannot be compared.
 *
 * One new line can push the following ones onto numbers that the base has too, so for lines a
 * mismatch on either side is enough. Functions that have moved leave a mismatch on both sides. And
 * in a module that is known to be rebuilt, even equal offsets mean nothing.
 */
static bool must_be_summed(const struct group *group)
{
	bool in_newer = group->unmatched.current > MAX_UNMATCHED_SHARE * group->all.current;
	bool in_base = group->unmatched.base > MAX_UNMATCHED_SHARE * group->all.base;

	if (!may_have_moved(group))
		return false;
	return group->is_function ? in_newer || in_base
				  : group->is_rebuilt || (in_newer && in_base);
}

static uint32_t unnamed_sum_add(const struct alignment *alignment, struct copier *copier,
				const struct group *group)
{
	const char *module = intern_key(&alignment->module_names, group->name);
	scoped_free char *text = string_format("%s+[unnamed]", module);
	string_id name = profile_add_string(copier->to, text);

	return profile_add_function(copier->to,
				    (struct profile_function){ .name = name, .system_name = name });
}

static void location_copy(struct alignment *alignment, struct copier *copier, uint32_t id)
{
	struct profile_location copy;
	size_t end = alignment->stacks.starts[id + 1];

	copy_location_parts(copier, id, 0, &copy);
	for (size_t at = alignment->stacks.starts[id]; at < end; at++) {
		const struct member *member = &alignment->members[at];

		if (!member->has_group)
			continue;

		const struct group *group = &alignment->groups[member->group];

		if (group->is_function) {
			/* Lines are innermost first, and members outermost first. */
			struct profile_line *line = &copier->lines.items[end - 1 - at];
			struct profile_function function =
				*profile_function(copier->to, line->function);

			function.start_line = member->start_line;
			line->function = profile_add_function(copier->to, function);
			line->line = group->is_summed ? 0 : member->position;
			line->column = group->is_summed ? 0 : line->column;
			line->discriminator = 0;
		} else if (group->is_summed) {
			struct profile_line line = { .function = unnamed_sum_add(alignment, copier,
										 group) };

			copier->lines.count = 0;
			array_append(&copier->lines, line);
		}
	}
	copy.line_count = copier->lines.count;
	copier->locations[id] =
		1 + profile_add_location_like(copier->to, &copy, copier->lines.items);
}

/*
 * Lists the summed functions or modules, as in "a, b, c and 7 more". Returns NULL if there are
 * none. The caller frees the text.
 */
static char *summed_list(const struct alignment *alignment, bool functions)
{
	const struct intern *names =
		functions ? &alignment->stacks.names : &alignment->module_names;
	scoped_free char *list = NULL;
	size_t count = 0;

	for (size_t id = 0; id < intern_count(&alignment->group_keys); id++) {
		const struct group *group = &alignment->groups[id];

		if (group->is_function != functions || !group->is_summed ||
		    ++count > MAX_NAMES_IN_A_NOTICE)
			continue;
		text_append(&list, ", ", "%.100s", (const char *)intern_key(names, group->name));
	}
	return count > MAX_NAMES_IN_A_NOTICE
		       ? string_format("%s and %zu more", list, count - MAX_NAMES_IN_A_NOTICE)
		       : take(list);
}

static void notices_add(const struct alignment *alignment, struct profile *to)
{
	scoped_free char *modules = summed_list(alignment, false);
	scoped_free char *functions = summed_list(alignment, true);

	if (modules)
		profile_add_notice(
			to,
			"Unnamed functions of different builds cannot be compared one by one, so those of %s are summed; record with symbols to tell them apart",
			modules);
	if (functions)
		profile_add_notice(
			to,
			"Lines that do not match between builds cannot be compared, so these functions are compared as a whole: %s",
			functions);
	if (alignment->has_moved_lines)
		profile_add_notice(to,
				   "Functions that have moved have the newer build's line numbers");
}

static struct profile *copy_aligned(const struct profile *from, bool shows_lines)
{
	size_t count = intern_count(&from->locations);
	struct alignment alignment = { .profile = from,
				       .shows_lines = shows_lines,
				       .stacks = named_stacks_make(from),
				       .weights = profile_weigh_locations(from) };
	scoped(copier_deinit) struct copier copier = copier_make_new(from);

	alignment.string_sides = profile_find_string_sides(from, alignment.weights);
	alignment.groups = new_array(struct group, alignment.stacks.by_location.count);
	alignment.members = new_array(struct member, alignment.stacks.by_location.count);
	for (size_t id = 0; id < count; id++)
		location_join(&alignment, id);
	positions_match(&alignment);
	for (size_t id = 0; id < intern_count(&alignment.group_keys); id++)
		alignment.groups[id].is_summed = must_be_summed(&alignment.groups[id]);
	for (size_t id = 0; id < count; id++)
		location_copy(&alignment, &copier, id);
	copy_samples(&copier);
	notices_add(&alignment, copier.to);

	named_stacks_deinit(&alignment.stacks);
	intern_deinit(&alignment.module_names);
	intern_deinit(&alignment.group_keys);
	free(alignment.weights);
	free(alignment.string_sides);
	free(alignment.members);
	free(alignment.groups);
	return copier.to;
}

void profile_align(struct profile **profile, bool shows_lines)
{
	profile_pair_paths(profile);
	profile_replace(profile, copy_aligned(*profile, shows_lines));
}
