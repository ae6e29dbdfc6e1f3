/* How a window sums samples, what it keeps at its memory limit, and the profile that it gives. */
#include <sys/mman.h>

#include "daemon/base/clock.h"
#include "daemon/formats/pprof_write.h"
#include "daemon/os/input_file.h"
#include "daemon/record/window_profile.h"
#include "tests/support/unit.h"

static const struct sample_type types[] = { { "samples", "count" }, { "cpu", "nanoseconds" } };
static const struct source_ops no_ops;
static struct source source = { &no_ops,	  .types = types,    .type_count = 2,
				.period_type = 1, .default_type = 1, .max_stack = 4096 };

static void sample_add(struct window *window, unsigned int worker, int32_t tid, int64_t weight,
		       const struct frame *frames, size_t depth)
{
	const struct sample sample = { &source, .task = { .pid = 4000000, .tid = tid },
				       .values = (const int64_t[]){ 1, weight } };

	window_add(window, worker, &sample,
		   &(struct walked_stack){ frames, depth, .status = UNWIND_COMPLETE });
}

static struct profile *profile_of(const struct window *window)
{
	return window_profile(window, &source, (struct symbolize_options){ 0 });
}

static void a_full_window_keeps_leaves_and_then_counts(UNUSED_STATE)
{
	const size_t limit = 1 << 20;
	const int32_t total = 100000;
	scoped(window_deinit) struct window window;
	int64_t by_depth[6] = { 0 };

	window_init(&window);
	for (int32_t i = 0; i < total; i++) {
		const struct frame frames[] = {
			{ .address = i }, { .address = 1 }, { .address = 2 }, { .address = 3 }
		};

		sample_add(&window, i % 3, i, 7, frames, 4);
		window_limit(&window, limit);
	}
	assert_in_range(window_totals(&window).bytes, limit, limit / 10 * 13);

	scoped(profile_drop) struct profile *profile = profile_of(&window);

	for (size_t i = 0; i < intern_count(&profile->samples); i++) {
		by_depth[profile_sample(profile, i)->depth] += profile_values(profile, i)[0];
		assert_int_equal(profile_values(profile, i)[1], 7 * profile_values(profile, i)[0]);
	}
	/* The depths are those of a whole stack, a leaf with the marker, and the marker alone. */
	assert_true(by_depth[4] && by_depth[2] && by_depth[1]);
	assert_int_equal(by_depth[4] + by_depth[2] + by_depth[1], total);
	assert_int_equal(by_depth[2] + by_depth[1],
			 window_totals(&window).by_status[UNWIND_MEMORY_LIMIT]);
}

/*
 * The inflated size of a file of distinct samples, for each byte that their window took. They
 * differ either in their stacks, or only in their threads.
 */
static double file_bytes_per_window_byte(size_t depth, bool stacks_differ)
{
	const int32_t side = 300;
	scoped(window_deinit) struct window window;
	scoped_free struct frame *frames = new_array(struct frame, depth);

	window_init(&window);
	for (int32_t i = 0; i < side * side; i++) {
		for (size_t frame = 0; frame < depth; frame++)
			frames[frame].address = frame % 2 && stacks_differ ? i / side : i % side;
		sample_add(&window, 0, 4000001 + (stacks_differ ? 0 : i / side), SECOND, frames,
			   depth);
	}

	scoped(profile_drop) struct profile *profile = profile_of(&window);
	scoped_fd file = memfd_create("profile", 0);
	scoped_free struct bytes content = { 0 };

	assert_int_equal(intern_count(&profile->samples), side * side);
	assert_int_equal(pprof_write(profile, file), 0);
	lseek(file, 0, SEEK_SET);
	assert_int_equal(input_file_read(file, &content), 0);
	return (double)content.count / (double)window_totals(&window).bytes;
}

static void report_can_read_the_largest_recording(UNUSED_STATE)
{
	const size_t depths[] = { 2, 3, 40 }, fullest = RECORDING_WINDOW_BYTES / 4 * 5;

	for (size_t i = 0; i < 2 * ARRAY_SIZE(depths); i++)
		assert_in_range(file_bytes_per_window_byte(depths[i / 2], i % 2) * (double)fullest,
				1, (size_t)INPUT_MAX_MIB << 20);
}

static void equal_samples_of_different_workers_are_summed(UNUSED_STATE)
{
	const struct frame first[] = { { .address = 10 }, { .address = 20 } };
	const struct frame second[] = { { .address = 20 }, { .address = 10 } };
	scoped(window_deinit) struct window window;

	window_init(&window);
	sample_add(&window, 0, 1, 1, first, 2);
	sample_add(&window, 5, 1, 10, second, 2);
	sample_add(&window, 5, 1, 100, first, 2);

	scoped(profile_drop) struct profile *profile = profile_of(&window);

	assert_int_equal(intern_count(&profile->samples), 2);
	assert_int_equal(profile_values(profile, 0)[1], 101);
	assert_int_equal(profile_values(profile, 1)[1], 10);
}

static void a_marker_differs_from_code_at_the_same_position(UNUSED_STATE)
{
	const struct frame frames[] = { { .address = UNWIND_NO_INFO },
					truncation_marker(UNWIND_NO_INFO) };
	scoped(window_deinit) struct window window;

	window_init(&window);
	sample_add(&window, 0, 1, 1, frames, 2);

	scoped(profile_drop) struct profile *profile = profile_of(&window);
	const uint32_t *locations = profile_sample(profile, 0)->locations;
	uint32_t root = profile_location(profile, locations[1])->lines[0].function;

	assert_int_not_equal(locations[0], locations[1]);
	assert_string_equal(profile_string(profile, profile_function(profile, root)->name),
			    "[truncated: no-unwind-info]");
}

static void packed_labels_reach_the_profile(UNUSED_STATE)
{
	scoped(window_deinit) struct window window;
	scoped_free struct bytes labels = { 0 };

	label_pack(&labels, (struct sample_label){ "operation", .text = "load" });
	label_pack(&labels, (struct sample_label){ "length", .number = -512, .unit = "bits" });
	window_init(&window);
	window_add(&window, 0,
		   &(struct sample){ &source, .task = { .tid = -1 },
				     .values = (const int64_t[]){ 3, 30 },
				     .labels = bytes_span(&labels) },
		   &(struct walked_stack){ &(struct frame){ 0 }, 1, .status = UNWIND_COMPLETE });

	scoped(profile_drop) struct profile *profile = profile_of(&window);
	uint32_t set = profile_sample(profile, 0)->label_set;
	const struct profile_label *length = profile_find_label(profile, set, "length");

	assert_int_equal(window_totals(&window).samples, 3);
	assert_string_equal(
		profile_string(profile, profile_find_label(profile, set, "operation")->text),
		"load");
	assert_int_equal(length->number, -512);
	assert_string_equal(profile_string(profile, length->unit), "bits");
	assert_null(profile_find_label(profile, set, "pid"));
	assert_null(profile_find_label(profile, set, "cgroup"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_full_window_keeps_leaves_and_then_counts),
		cmocka_unit_test(report_can_read_the_largest_recording),
		cmocka_unit_test(equal_samples_of_different_workers_are_summed),
		cmocka_unit_test(a_marker_differs_from_code_at_the_same_position),
		cmocka_unit_test(packed_labels_reach_the_profile),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
