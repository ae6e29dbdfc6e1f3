#include "daemon/store/store_entry.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "daemon/os/output_file.h"
#include "daemon/os/paths.h"
#include "daemon/service/broker.h"
#include "daemon/store/store_name.h"

static bool is_push_file(const char *name)
{
	return !strncmp(name, PUSH_FILE_PREFIX, strlen(PUSH_FILE_PREFIX)) && !strchr(name, '/');
}

int store_entry_open(int folder, const char *name)
{
	if (!strcmp(name, "."))
		return openat(folder, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (!is_push_file(name) && strcmp(name, ".journal") != 0 &&
	    !store_name_parse(name, &(struct store_span){ 0 })) {
		errno = EPERM;
		return -1;
	}
	return regular_file_open(openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC),
				 &(struct stat){ 0 });
}

static int text_write(const void *text, int fd)
{
	return dprintf(fd, "%s", (const char *)text) < 0 ? -errno : 0;
}

int store_entry_save(int folder, const char *name, const char *text)
{
	struct output_file output = { .folder = folder, .stream = -1, .name = (char *)name };

	if (!is_push_file(name))
		return -EPERM;
	if (strlen(text) > MAX_PUSH_FILE_SIZE)
		return -EFBIG;
	return output_file_write(&output, text_write, text);
}
