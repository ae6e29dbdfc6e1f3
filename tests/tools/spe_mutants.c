/*
 * spe_mutants FILE SYMFS COUNT: dumps and replays that many corrupt copies of a small file, and
 * each of its prefixes, for the sanitizers to watch. Prints how many could be opened.
 */
#include <sys/mman.h>

#include "tests/support/spe_exercise.h"
#include "tests/support/unit.h"

#define MAX_FILE_SIZE (64 << 10)

static bool mutant_try(const uint8_t *bytes, size_t size, const char *folder, FILE *sink)
{
	scoped_fd fd = memfd_create("mutant", MFD_CLOEXEC);

	if (write(fd, bytes, size) != (ssize_t)size)
		abort();
	return spe_exercise(fd, folder, sink);
}

/* Sizes and offsets are the likeliest causes of a fault, so each change replaces a whole field. */
static void mutate(uint8_t *bytes, size_t size, uint64_t *seed)
{
	const uint64_t values[] = {
		0, 1, 7, size, UINT64_MAX, INT64_MAX, -UINT64_C(8), random_next(seed)
	};
	size_t width = 1 << random_below(seed, 4);

	memcpy(bytes + random_below(seed, size / width) * width,
	       &values[random_below(seed, ARRAY_SIZE(values))], width);
}

int main(int argc, char **argv)
{
	static uint8_t original[MAX_FILE_SIZE], mutant[MAX_FILE_SIZE];
	scoped(file_drop) FILE *file = argc == 4 ? fopen(argv[1], "re") : NULL;
	scoped(file_drop) FILE *sink = fopen("/dev/null", "we");
	size_t size = file ? fread(original, 1, sizeof(original), file) : 0, opened = 0;
	uint64_t seed = 1;

	if (size < 8)
		return 2;
	for (size_t prefix = 0; prefix < size; prefix++)
		opened += mutant_try(original, prefix, argv[2], sink);
	for (long left = strtol(argv[3], NULL, 10); left > 0; left--) {
		memcpy(mutant, original, size);
		for (uint64_t changes = 1 + random_below(&seed, 6); changes; changes--)
			mutate(mutant, size, &seed);
		opened += mutant_try(mutant, size, argv[2], sink);
	}
	printf("%zu\n", opened);
	return 0;
}
