#include "tests/support/verdicts.h"

#include <inttypes.h>

/* A verdict is one of these, or else the enum unwind_status of a truncated walk. */
enum {
	VERDICT_FALSE = UNWIND_STATUS_COUNT,
	VERDICT_PATHS_DIFFER,
	VERDICT_COUNT,
};

struct finding {
	unsigned int verdict;
	uint64_t count;
	char *text;
};

struct suspect {
	pid_t tid;
	struct walk_result walk;
	address_list truth;
};

static void truth_list(address_list *truth, const struct shadow *shadow, uint64_t pc)
{
	array_append(truth, pc);
	for (size_t i = shadow->frames.count; i--;)
		array_append(truth, shadow_address(&shadow->frames.items[i]));
}

static size_t common_length(const address_list *a, const address_list *b)
{
	size_t length = 0;

	while (length < a->count && length < b->count && a->items[length] == b->items[length])
		length++;
	return length;
}

static void stack_print(FILE *out, struct target *target, const char *title,
			const address_list *frames)
{
	fprintf(out, "  %s:\n", title);
	array_for_each(address, frames) {
		scoped_free char *place = target_describe(target, *address);

		fprintf(out, "    %s\n", place);
	}
}

/* A finding is counted at the last correct frame, because it is that frame's rule that failed. */
static void finding_add(struct verdicts *verdicts, unsigned int verdict,
			const struct walk_result *walk, const address_list *expected)
{
	size_t agreed = common_length(&walk->frames, expected), size;
	uint64_t key[] = { verdict, expected->items[agreed ? agreed - 1 : 0] };
	uint32_t id = intern_add(&verdicts->keys, key, sizeof(key));

	if (id == verdicts->findings.count) {
		scoped_free char *place = target_describe(verdicts->target, key[1]);
		struct finding *finding = array_extend(&verdicts->findings, 1);

		*finding = (struct finding){ .verdict = verdict };

		scoped(file_drop) FILE *out = allocated(open_memstream(&finding->text, &size));

		fprintf(out, "%s\n", place);
		if (verdict >= VERDICT_FALSE) {
			stack_print(out, verdicts->target, unwind_status_name(walk->status),
				    &walk->frames);
			stack_print(out, verdicts->target,
				    verdict == VERDICT_FALSE ? "true" : "general path", expected);
		}
	}
	verdicts->findings.items[id].count++;
}

void verdicts_add(struct verdicts *verdicts, pid_t tid, const struct shadow *shadow, uint64_t pc,
		  const struct walk_result *fast, const struct walk_result *general)
{
	scoped_free address_list truth = { 0 };
	size_t count = fast->frames.count;

	verdicts->instructions++;
	if (fast->status != general->status || count != general->frames.count ||
	    count != common_length(&fast->frames, &general->frames)) {
		finding_add(verdicts, VERDICT_PATHS_DIFFER, fast, &general->frames);
		return;
	}

	truth_list(&truth, shadow, pc);

	bool true_part = common_length(&fast->frames, &truth) == count;

	if (true_part && fast->status != UNWIND_COMPLETE) {
		finding_add(verdicts, fast->status, fast, &truth);
	} else if (true_part && count == truth.count) {
		verdicts->complete++;
	} else {
		struct suspect suspect = { tid, { .status = fast->status }, truth };

		memcpy(array_extend(&suspect.walk.frames, count), fast->frames.items,
		       count * sizeof(uint64_t));
		array_append(&verdicts->suspects, suspect);
		truth.items = NULL;
	}
}

/* A frame's address is the byte before its return address, or a landing pad's own. */
static bool predicted_jump(const struct walk_result *walk, const struct shadow *shadow, uint64_t pc)
{
	scoped_free address_list truth = { 0 };

	array_append(&truth, walk->frames.items[0]);
	truth_list(&truth, shadow,
		   walk->frames.count > 1 && walk->frames.items[1] == pc ? pc : pc - 1);
	return common_length(&walk->frames, &truth) == walk->frames.count &&
	       (walk->status != UNWIND_COMPLETE || walk->frames.count == truth.count);
}

/* Returns the index of the only wrong frame, or 0 if the walk is wrong in some other way. */
static size_t only_difference(const struct suspect *suspect)
{
	const address_list *walk = &suspect->walk.frames, *truth = &suspect->truth;
	size_t index = common_length(walk, truth);

	if (index == walk->count || walk->count > truth->count ||
	    (suspect->walk.status == UNWIND_COMPLETE && walk->count != truth->count) ||
	    memcmp(walk->items + index + 1, truth->items + index + 1,
		   (walk->count - index - 1) * sizeof(uint64_t)) != 0)
		return 0;
	return index;
}

/*
 * Counts the frames that are now between frame @index and the leaf. The result is negative once
 * that frame has returned.
 */
static long frames_below(const struct suspect *suspect, size_t index, const struct shadow *shadow)
{
	return (long)shadow->frames.count - (long)(suspect->truth.count - 1 - index);
}

void verdicts_resolve(struct verdicts *verdicts, pid_t tid, const struct shadow *shadow,
		      uint64_t pc, bool jumped)
{
	size_t kept = 0;

	array_for_each(suspect, &verdicts->suspects) {
		size_t index = shadow ? only_difference(suspect) : 0;
		long below = index ? frames_below(suspect, index, shadow) : -1;

		if (suspect->tid != tid || (below > 0 && !jumped)) {
			verdicts->suspects.items[kept++] = *suspect;
			continue;
		}
		bool showed_landing = !below && pc - suspect->walk.frames.items[index] <= 1;

		if (jumped && (showed_landing || predicted_jump(&suspect->walk, shadow, pc)))
			verdicts->ahead++;
		else
			finding_add(verdicts, VERDICT_FALSE, &suspect->walk, &suspect->truth);
		free(suspect->walk.frames.items);
		free(suspect->truth.items);
	}
	verdicts->suspects.count = kept;
}

static const char *verdict_name(unsigned int verdict)
{
	if (verdict < VERDICT_FALSE)
		return unwind_status_name(verdict);
	return verdict == VERDICT_FALSE ? "false" : "paths-differ";
}

uint64_t verdicts_finish(struct verdicts *verdicts)
{
	uint64_t totals[VERDICT_COUNT] = { 0 };

	while (verdicts->suspects.count)
		verdicts_resolve(verdicts, verdicts->suspects.items[0].tid, NULL, 0, false);
	array_for_each(finding, &verdicts->findings) {
		printf("at %s %" PRIu64 " %s", verdict_name(finding->verdict), finding->count,
		       finding->text);
		totals[finding->verdict] += finding->count;
		free(finding->text);
	}
	printf("total instructions %" PRIu64 "\n", verdicts->instructions);
	printf("total complete %" PRIu64 "\n", verdicts->complete);
	printf("total ahead %" PRIu64 "\n", verdicts->ahead);
	for (unsigned int verdict = 0; verdict < VERDICT_COUNT; verdict++) {
		if (totals[verdict] || verdict == VERDICT_FALSE)
			printf("total %s %" PRIu64 "\n", verdict_name(verdict), totals[verdict]);
	}
	intern_deinit(&verdicts->keys);
	free(verdicts->findings.items);
	free(verdicts->suspects.items);
	return totals[VERDICT_FALSE] + totals[VERDICT_PATHS_DIFFER];
}
