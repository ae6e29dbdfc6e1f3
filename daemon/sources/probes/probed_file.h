/* Opens the program or library that the PATH of a uprobe stands for. */
#pragma once

#include <sys/stat.h>

#include "daemon/binary/elf_file.h"

struct probed_file {
	char *path;
	struct stat status;
	struct elf_file *elf;
};

/*
 * @text is PATH:REST, and both may have colons. A PATH without a slash may also be a file that the
 * process @pid has mapped, a command, or a library such as "libc". Sets *@rest.
 */
int probed_file_open(struct probed_file *file, const char *text, pid_t pid, const char **rest);
void probed_file_deinit(struct probed_file *file);

/* Finds where the file holds the link-time @address, in a segment that has all these @flags. */
bool probed_file_offset(const struct probed_file *file, uint64_t address, uint32_t flags,
			uint64_t *offset);
