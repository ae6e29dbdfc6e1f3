/* Replaces libFuzzer's main(): passes each file to a fuzzer that is built like the unit tests. */
#include <fcntl.h>
#include <sys/stat.h>

#include "tests/fuzz/fuzz.h"

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		scoped_fd fd = open(argv[i], O_RDONLY | O_CLOEXEC);
		struct stat status;

		if (fstat(fd, &status) < 0)
			return 2;

		scoped_free uint8_t *data = new_array(uint8_t, status.st_size);

		if (read(fd, data, status.st_size) != status.st_size)
			return 2;
		LLVMFuzzerTestOneInput(data, status.st_size);
		puts(argv[i]);
	}
	return 0;
}
