#include <ctype.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "daemon/record/frame_locations.h"
#include "daemon/symbols/name_cache.h"
#include "daemon/symbols/source_lines.h"
#include "tests/support/unit.h"

/* Each case is at the address that equals its index. */
static const struct {
	const char *printed, *name, *mapping;
} kernel_cases[] = {
	{ "schedule", "schedule", "[kernel.kallsyms]" },
	{ "ext4_readdir [ext4]", "ext4_readdir", "[ext4]" },
	{ "bpf_prog_786e5287334cc3e9_is_selected", "bpf_prog_786e5287334cc3e9_is_selected",
	  "[bpf]" },
	{ "bpf_prog_alloc", "bpf_prog_alloc", "[kernel.kallsyms]" },
	{ NULL, "[kernel]", "[kernel.kallsyms]" },
};

static const char *kernel_name(void *context, uint64_t address, struct kernel_text *text)
{
	(void)context;
	(void)text;
	return kernel_cases[address].printed;
}

static void modules_and_bpf_programs_are_mappings(UNUSED_STATE)
{
	struct image *kernel = image_new(IMAGE_KERNEL, "[kernel.kallsyms]");
	scoped(profile_drop) struct profile *profile = profile_new();
	struct frame frames[ARRAY_SIZE(kernel_cases)];
	uint32_t locations[ARRAY_SIZE(frames)];

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = (struct frame){ i, kernel, FRAME_NATIVE };
	frame_locations_add(
		profile, frames, ARRAY_SIZE(frames),
		&(struct symbolize_options){ .lines = true, .kernel.find = kernel_name },
		locations);
	for_each_case(item, kernel_cases)
	{
		const struct profile_location *location =
			profile_location(profile, locations[item - kernel_cases]);
		const struct profile_mapping *mapping =
			intern_key(&profile->mappings, location->mapping);
		string_id name = profile_function(profile, location->lines[0].function)->name;

		check_text(kernel_cases, item, profile_string(profile, name), item->name);
		check_text(kernel_cases, item, profile_string(profile, mapping->path),
			   item->mapping);
	}
	image_unref(kernel);
}

static void a_user_whose_time_is_up_gets_no_more_names(UNUSED_STATE)
{
	/* The file with the most frames is named first. */
	const struct {
		uid_t owner;
		uint32_t frames;
		bool is_named;
	} files[] = { { 1000, 5, true },
		      { 1000, 4, false },
		      { 1001, 3, true },
		      { 0, 2, true },
		      { 0, 1, true } };
	scoped(profile_drop) struct profile *profile = profile_new();
	struct image *images[ARRAY_SIZE(files)];
	struct frame frames[15];
	uint32_t locations[ARRAY_SIZE(frames)];
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		assert_true(image_load(images[i] = image_from_file("/proc/self/exe")));
		images[i]->status.st_uid = files[i].owner;
		for (size_t frame = 0; frame < files[i].frames; frame++)
			frames[count++] = (struct frame){ images[i]->module.entry + frame,
							  images[i], FRAME_NATIVE };
	}
	frame_locations_add(profile, frames, count,
			    &(struct symbolize_options){ .offline = true, .time_for_each_user = 1 },
			    locations);
	count = 0;
	for_each_case(item, files)
	{
		const struct profile_location *location =
			profile_location(profile, locations[count]);
		string_id name = profile_function(profile, location->lines[0].function)->name;

		check_number(files, item, !strcmp(profile_string(profile, name), "_start"),
			     item->is_named);
		image_unref(images[item - files]);
		count += item->frames;
	}
}

static const char *name_at(const struct profile *profile, uint32_t location)
{
	uint32_t function = profile_location(profile, location)->lines[0].function;

	return profile_string(profile, profile_function(profile, function)->name);
}

/* Each round asks for other addresses, so that the cache answers from the ranges around its own. */
static void cached_names_equal_those_from_the_tables(UNUSED_STATE)
{
	enum {
		COUNT = 500
	};
	/* The first is too small for one round, and is emptied again and again. */
	const size_t cache_sizes[] = { 8 << 10, 1 << 20 };
	struct image *image = image_from_file("/proc/self/exe");

	assert_true(image_load(image));

	const GElf_Phdr *code = image_segment_at_address(image, image->module.entry);

	for (size_t size = 0; size < ARRAY_SIZE(cache_sizes); size++) {
		struct name_cache *cache = name_cache_new(cache_sizes[size]);

		for (uint64_t round = 0; round < 8; round++) {
			scoped(profile_drop) struct profile *profile = profile_new();
			struct symbolize_options options = { .offline = true };
			struct frame frames[COUNT];
			uint32_t plain[COUNT], cached[COUNT];

			for (size_t i = 0; i < COUNT; i++)
				frames[i] = (struct frame){ code->p_vaddr + i * 131 + round * 17,
							    image, FRAME_NATIVE };
			frame_locations_add(profile, frames, COUNT, &options, plain);
			options.cache = cache;
			frame_locations_add(profile, frames, COUNT, &options, cached);
			for (size_t i = 0; i < COUNT; i++)
				assert_string_equal(name_at(profile, cached[i]),
						    name_at(profile, plain[i]));
		}
		name_cache_free(cache);
	}
	image_unref(image);
}

/* The child dies in the middle of an entry, since the value that it adds cannot be read. */
static void a_writer_that_dies_leaves_the_cache_usable(UNUSED_STATE)
{
	struct name_cache *cache = name_cache_new(1 << 20);
	struct name_cache_key key = { 1, 2 };
	const struct span name = { (const uint8_t *)"name", sizeof("name"), 0 };
	const uint64_t address = 15;
	struct span value = { 0 };
	int status;

	name_cache_add(cache, key, 10, 20, name);

	pid_t child = fork();

	if (!child) {
		void *unreadable = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		prctl(PR_SET_DUMPABLE, 0);
		signal(SIGSEGV, SIG_DFL);
		name_cache_add(cache, key, 10, 20, (struct span){ unreadable, 64, 0 });
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFSIGNALED(status));
	assert_null(name_cache_find(cache, key, &address, 1, &value));
	name_cache_add(cache, key, 10, 20, name);

	scoped_free void *memory = name_cache_find(cache, key, &address, 1, &value);

	assert_non_null(memory);
	assert_string_equal((const char *)value.data, "name");
	name_cache_free(cache);
}

/* A user can give a file the build id, path, size and modification time of any other. */
static void a_file_that_imitates_another_gets_none_of_its_names(UNUSED_STATE)
{
	struct symbolize_options options = { .offline = true, .cache = name_cache_new(1 << 20) };
	struct image *real = image_from_file("/proc/self/exe");
	scoped(profile_drop) struct profile *profile = profile_new();

	assert_true(image_load(real));

	struct span bytes = real->elf->bytes;
	scoped_free uint8_t *copy = memcpy(new_array(uint8_t, bytes.size), bytes.data, bytes.size);
	struct span names = elf_section_bytes(real->elf, elf_file_section(real->elf, ".strtab"));
	uint8_t *copied_names = copy + (names.data - bytes.data);
	int fd = memfd_create("imitation", MFD_CLOEXEC);

	for (size_t i = 0; i < names.size; i++)
		copied_names[i] = toupper(copied_names[i]);
	assert_int_equal(write(fd, copy, bytes.size), bytes.size);
	futimens(fd, (struct timespec[]){ real->status.st_atim, real->status.st_mtim });

	struct image *images[] = { real, image_from_elf_file(elf_file_open(fd), real->path) };
	const char *const expected[] = { "_start", "_START" };

	for (size_t i = 0; i < ARRAY_SIZE(images); i++) {
		struct frame frame = { images[i]->module.entry, images[i], FRAME_NATIVE };
		uint32_t location;

		frame_locations_add(profile, &frame, 1, &options, &location);
		assert_string_equal(name_at(profile, location), expected[i]);
		image_unref(images[i]);
	}
	name_cache_free(options.cache);
}

static void workers_answer_is_checked(UNUSED_STATE)
{
	static const char strings[] = "\0main";
	static const struct {
		uint32_t claimed, copies; /* of `frame`, after one at address 1 */
		struct source_frame frame;
		bool good;
	} cases[] = {
		{ 2, 1, { .address_index = 2, .function = 1 }, true },
		{ 3, 1, { .address_index = 2 }, false },
		{ UINT32_MAX, 1, { .address_index = 2 }, false },
		{ 2, 1, { .address_index = 0 }, false },
		{ 2, 1, { .address_index = 3 }, false },
		{ 2, 1, { .address_index = 2, .function = sizeof(strings) }, false },
		{ 2, 1, { .address_index = 2, .file = UINT32_MAX }, false },
		{ 2, 1, { .address_index = 2, .full_name = sizeof(strings) }, false },
		{ 2, 1, { .address_index = 2, .defined_in = sizeof(strings) }, false },
		{ 2, 1, { .address_index = 2, .origin = 2 }, true },
		{ 2, 1, { .address_index = 2, .origin = 3 }, false },
		{ MAX_INLINE_DEPTH + 1, MAX_INLINE_DEPTH, { .address_index = 2 }, true },
		{ MAX_INLINE_DEPTH + 1, MAX_INLINE_DEPTH, { .address_index = 1 }, false },
	};

	for_each_case(item, cases)
	{
		scoped_free struct source_lines lines = { 0 };

		bytes_append(&lines.answer, &item->claimed, sizeof(item->claimed));
		bytes_append(&lines.answer, &(struct source_frame){ .address_index = 1 },
			     sizeof(item->frame));
		for (size_t i = 0; i < item->copies; i++)
			bytes_append(&lines.answer, &item->frame, sizeof(item->frame));
		bytes_append(&lines.answer, strings, sizeof(strings));
		check_number(cases, item, source_lines_parse(&lines, 3), item->good);
		check_number(cases, item, lines.count, item->good ? item->claimed : 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(modules_and_bpf_programs_are_mappings),
		cmocka_unit_test(a_user_whose_time_is_up_gets_no_more_names),
		cmocka_unit_test(cached_names_equal_those_from_the_tables),
		cmocka_unit_test(a_writer_that_dies_leaves_the_cache_usable),
		cmocka_unit_test(a_file_that_imitates_another_gets_none_of_its_names),
		cmocka_unit_test(workers_answer_is_checked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
