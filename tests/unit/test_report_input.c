/* Passes damaged profiles through every reader and writer, under the sanitizers. */
#include <sys/mman.h>

#include "daemon/base/error.h"
#include "daemon/cli/output/output_format.h"
#include "daemon/formats/folded.h"
#include "daemon/formats/pprof_write.h"
#include "daemon/formats/profile_read.h"
#include "daemon/os/input_file.h"
#include "daemon/profile/filter.h"
#include "daemon/profile/merge.h"
#include "daemon/profile/reshape.h"
#include "tests/support/unit.h"

enum {
	ROUNDS = 1500
};

static const char text[] = "main;a;b 3\nmain;[truncated: x];b_[k] 9223372036854775807\n 1\nb -4\n";

static struct bytes pprof_make(void)
{
	scoped(profile_drop) struct profile *profile = NULL;
	scoped_fd fd = memfd_create("profile", 0);
	struct bytes bytes = { 0 };

	assert_int_equal(folded_parse(text, strlen(text), &profile), 0);

	string_id word = profile_add_string(profile, "comm");
	struct profile_label label = { .key = word, .text = word };
	struct profile_line lines[] = { { 0, 1, 2, 5 }, { 1, 3, 4, 0 } };
	uint32_t mapping =
		profile_add_mapping(profile, (struct profile_mapping){ 1, 9, .path = word });
	uint32_t stack[] = { profile_add_location(profile, mapping, 2, lines, 2),
			     profile_add_location(profile, mapping, 3, NULL, 0) };

	profile_add_sample(profile, profile_add_label_set(profile, &label, 1), stack, 2,
			   &(int64_t){ INT64_MIN });
	profile_add_comment(profile, "comment");
	profile->drop_frames = profile_add_string(profile, "b");
	profile->time = profile->duration = INT64_MAX;
	assert_int_equal(pprof_write(profile, fd), 0);
	lseek(fd, 0, SEEK_SET);
	assert_int_equal(input_file_read(fd, &bytes), 0);
	return bytes;
}

/* Two formats refuse a difference, and one also a profile without lines. They must say so. */
static void formats_write(const struct profile *profile, int sink)
{
	for (const struct output_format *format = output_formats; format->name; format++) {
		struct output output = { profile, format, .top.columns = 40 };
		bool may_refuse =
			!strcmp(format->name, "perfetto") || !strcmp(format->name, "llvm-sample");

		error_forget();

		int r = output_write(&output, sink);

		assert_true(r == 0 || (may_refuse && error_has_message(r)));
	}
}

static void profile_use(struct profile **profile, int sink)
{
	scoped(profile_drop) struct profile *sum = profile_new();
	scoped(filter_deinit) struct filter filter = { 0 };

	profile_prune(profile);
	assert_int_equal(pattern_compile("^a$", &filter.patterns[PATTERN_IGNORE]), 0);
	assert_int_equal(profile_filter(profile, &filter, NULL), 0);
	assert_int_equal(profile_merge(sum, *profile), 0);
	assert_int_equal(profile_merge(sum, *profile), 0);
	assert_int_equal(profile_narrow(&sum, "0"), 0);
	if (sum->sample_types.count)
		profile_scale(sum, 0, 1e3);
	profile_group(&sum, "comm");

	formats_write(sum, sink);
	profile_subtract(*profile, sum);
	formats_write(*profile, sink);
}

static void damage_all_over(const void *original, size_t size)
{
	scoped(file_drop) FILE *sink = fopen("/dev/null", "w");
	scoped_free uint8_t *bytes = new_array(uint8_t, size);
	uint64_t seed = 1, accepted = 0;

	for (int round = 0; round < ROUNDS; round++) {
		scoped(profile_drop) struct profile *profile = NULL;
		scoped_fd fd = memfd_create("damaged", 0);
		size_t kept = round % 8 == 7 ? random_below(&seed, size) : size;

		memcpy(bytes, original, size);
		for (int i = 0; i < round % 3; i++)
			bytes[random_below(&seed, size)] ^= 1 << random_below(&seed, 8);
		assert_int_equal(pwrite(fd, bytes, kept, 0), kept);

		int r = profile_read(fd, &profile);

		assert_true(r < 0 ? error_has_message(r) && !profile : profile != NULL);
		if (r == 0 && (round % 3 || round == 0)) {
			profile_use(&profile, fileno(sink));
			accepted++;
		}
	}
	assert_in_range(accepted, ROUNDS / 50, ROUNDS - ROUNDS / 50);
}

static void damaged_pprof(UNUSED_STATE)
{
	scoped_free struct bytes bytes = pprof_make();

	damage_all_over(bytes.items, bytes.count);
}

static void damaged_folded_text(UNUSED_STATE)
{
	damage_all_over(text, strlen(text));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(damaged_pprof),
		cmocka_unit_test(damaged_folded_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
