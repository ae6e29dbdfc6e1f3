/* pprof, gperftools' format and folded text; and every format that is written from them. */
#include "daemon/export/format.h"
#include "daemon/export/profile_read.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_fd fd = fuzz_file(data, size);
	scoped(profile_drop) struct profile *profile = NULL;
	scoped_free char *error = NULL;

	if (profile_read(fd, &profile, &error) < 0 || !profile->sample_types.count)
		return 0;
	for (enum format format = 0; format_names[format]; format++) {
		scoped_free char *failure = NULL;
		struct document document = { .profile = profile,
					     .format = format,
					     .error = &failure };

		/* Embedding the page's sources would take most of the time. */
		if (format != FORMAT_HTML || size % 8 == 0)
			document_write(&document, fileno(fuzz_sink()));
	}
	return 0;
}
