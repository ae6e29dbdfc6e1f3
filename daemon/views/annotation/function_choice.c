#include "daemon/views/annotation/function_choice.h"

#include "daemon/base/error.h"
#include "daemon/base/nearest.h"
#include "daemon/base/text.h"
#include "daemon/profile/pattern.h"
#include "daemon/views/annotation/count.h"
#include "daemon/views/pasted_row.h"

#define MAX_LISTED 8
#define MAX_LISTED_WIDTH 200

struct search {
	const struct named_stacks *stacks;
	const char *text;
	struct cost *costs;
	bool *matches; /* for each name */
	size_t count;
};

static void rows_match(struct search *search)
{
	scoped_free bool *rows = pasted_row_find(search->stacks, search->text);

	if (rows)
		memcpy(search->matches, rows, search->count * sizeof(*rows));
}

static void text_match(struct search *search)
{
	uint32_t id;

	if (intern_find(&search->stacks->names, search->text, strlen(search->text) + 1, &id))
		search->matches[id] = true;
}

/* "parse" is the end of "json::parse" and of "shop.Cart.parse". */
static bool name_ends_with(const char *name, const char *end)
{
	size_t length = strlen(name), wanted = strlen(end);

	return length > wanted && text_ends_with(name, end) &&
	       strchr(":.", name[length - wanted - 1]);
}

static void functions_match(struct search *search, bool by_symbol)
{
	const struct named_stacks *stacks = search->stacks;
	const struct profile *profile = stacks->profile;
	scoped_free bool *fits = new_array(bool, intern_count(&profile->strings));

	for (size_t id = 0; id < intern_count(&profile->strings); id++)
		fits[id] = by_symbol ? !strcmp(profile_string(profile, id), search->text)
				     : name_ends_with(profile_string(profile, id), search->text);
	for (size_t id = 0; id < intern_count(&profile->locations); id++) {
		const struct profile_location *location = profile_location(profile, id);

		for (size_t i = 0; i < location->line_count; i++) {
			const struct profile_function *function =
				profile_function(profile, location->lines[i].function);
			uint32_t frame = stacks->by_location.items[stacks->starts[id + 1] - 1 - i];

			search->matches[named_stacks_frame(stacks, frame)->name] |=
				fits[by_symbol ? function->system_name : function->name];
		}
	}
}

static void symbol_match(struct search *search)
{
	functions_match(search, true);
}

static void end_match(struct search *search)
{
	functions_match(search, false);
}

/* A text that does not compile is only an unknown name, such as `operator(`. */
static void pattern_match(struct search *search)
{
	scoped(pattern_drop) struct pattern *pattern = NULL;

	if (pattern_compile(search->text, &pattern) < 0)
		return;
	for (size_t id = 0; id < search->count; id++)
		search->matches[id] =
			pattern_matches(pattern, named_stacks_name(search->stacks, id));
}

/* Takes the match with the largest total out of the matches. Returns `count` if none is left. */
static size_t hottest_take(struct search *search)
{
	size_t best = search->count;

	for (size_t id = 0; id < search->count; id++) {
		uint64_t total = value_size(search->costs[id].total);

		if (search->matches[id] && total &&
		    (best == search->count || total > value_size(search->costs[best].total)))
			best = id;
	}
	if (best < search->count)
		search->matches[best] = false;
	return best;
}

static int ambiguity_refuse(struct search *search, size_t count)
{
	scoped_free char *list = NULL;

	for (size_t i = 0; i < count && i < MAX_LISTED; i++) {
		scoped_free char *name = text_shortened(
			named_stacks_name(search->stacks, hottest_take(search)), MAX_LISTED_WIDTH);
		scoped_free char *word = text_shell_word(name);

		text_append(&list, ", ", "%s", word);
	}
	return error_set(EINVAL, "\"%s\" fits %zu functions; give one of them, %s %s", search->text,
			 count, count > MAX_LISTED ? "such as" : "which are", list ?: "");
}

static int unknown_refuse(const struct search *search)
{
	scoped(nearest_deinit) struct nearest nearest = { .wanted = search->text };

	for (size_t id = 0; id < search->count; id++) {
		if (search->costs[id].total)
			nearest_offer(&nearest, named_stacks_name(search->stacks, id));
	}

	scoped_free char *list = nearest_list(&nearest);

	return error_set(
		ENOENT,
		"no function \"%s\" has samples; %s%s%s`unspool report` lists those that do",
		search->text, list ? "did you mean " : "", list ?: "", list ? "? " : "");
}

int function_choose(const struct named_stacks *stacks, const char *text, uint32_t *name)
{
	static void (*const ways[])(struct search *) = { text_match, rows_match, symbol_match,
							 end_match, pattern_match };
	size_t count = intern_count(&stacks->names);
	scoped_free struct cost *costs = function_costs(stacks);
	scoped_free bool *matches = new_array(bool, count);
	struct search search = { stacks, text, costs, matches, count };

	for (size_t way = 0; way < ARRAY_SIZE(ways); way++) {
		size_t found = 0;

		ways[way](&search);
		for (size_t id = 0; id < count; id++)
			found += matches[id] && costs[id].total;
		if (found > 1)
			return ambiguity_refuse(&search, found);
		if (found) {
			*name = hottest_take(&search);
			return 0;
		}
	}
	return unknown_refuse(&search);
}
