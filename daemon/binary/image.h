/*
 * An image is one body of code: a version of a file, a vDSO, or a process's anonymous memory.
 * Every process that maps it shares it, and frames refer to it until the profile is written.
 *
 * A file is pinned (opened) as soon as it is mapped, but read only when a sample reaches it.
 */
#pragma once

#include <sys/stat.h>

#include "daemon/binary/elf_file.h"
#include "daemon/os/io_helper.h"
#include "unwind/module.h"

#define KERNEL_IMAGE_NAME "[kernel.kallsyms]"
#define ANONYMOUS_IMAGE_NAME "[anon]"

enum image_kind {
	IMAGE_FILE,
	IMAGE_ANONYMOUS, /* addresses are the process's own */
	IMAGE_KERNEL,
};

struct image {
	enum image_kind kind;
	_Atomic unsigned int references; /* any thread may take one; only the first drops them */
	char *path;			 /* as the first process to map it saw it */
	bool executed;			 /* some process's main program */

	int fd;			   /* -1 until pinned; see user_file.h */
	struct stat status;	   /* at that time */
	int *open_files;	   /* a counter of descriptors that includes this image, or NULL */
	struct image *placeholder; /* for samples that came while it could not be loaded */
	char *recorded_build_id;   /* in hexadecimal, as a recording gave it; NULL if none did */

	/* Set by image_load(). */
	bool loaded;
	bool copied;	      /* `elf` is a copy of our own */
	struct elf_file *elf; /* NULL if the file is not ELF */
	struct elf_file *debug;
	uint8_t *bare_code;   /* see image_from_code() */
	struct module module; /* module.arch is NULL if we do not unwind this architecture */
	int root; /* of the first process, if the DWARF may refer to files in it; else -1 */

	struct jit_file *jit; /* of an anonymous image; may be NULL */
	/* Of a kernel image that is one function of a module or a BPF program; else NULL. */
	struct kernel_function *kernel_function;
};

/* Starts with one reference. */
struct image *image_new(enum image_kind kind, const char *path);

/* Takes @fd. */
void image_pin(struct image *image, int fd);

/* The memory that all images take before they are loaded. */
size_t images_bytes(void);

/* Opens and pins one of our own files. NULL, with errno set, on failure. */
struct image *image_from_file(const char *path);

/* An image of instructions alone, with no ELF file around them. Its addresses start at 0. */
struct image *image_from_code(const char *name, const struct arch *arch, const void *bytes,
			      size_t size);

/* Makes a loaded image of a @file that is open already, and takes that file. */
struct image *image_from_elf_file(struct elf_file *file, const char *path);

static inline struct image *image_ref(struct image *image)
{
	image->references++;
	return image;
}

void image_unref(struct image *image);

/* Reads the headers, unless that is done or it is not pinned. Returns whether `elf` is there. */
bool image_load(struct image *image);

/*
 * The same for a task that maps it, whose root may hold the debug file. If the file does not
 * answer, the image stays not `loaded`.
 */
bool image_load_for(struct image *image, struct io_client task);

/* The user who chose its names and debug data. What we hold of a JIT map may be our own copy. */
uid_t image_owner(const struct image *image);

/* Whether the bytes that we have are no longer those that ran. */
bool image_is_overwritten(const struct image *image);

/* Whether the loaded image is memory that has a name, such as a memfd, and holds no ELF file. */
bool image_is_named_memory(const struct image *image);

/* The build id in hexadecimal, from the file or else from a recording; empty if it is unknown. */
const char *image_build_id(const struct image *image);

/* The executable segment that a mapping from @file_offset holds, or the one around @address. */
const GElf_Phdr *image_segment_at_offset(const struct image *image, uint64_t file_offset);
const GElf_Phdr *image_segment_at_address(const struct image *image, uint64_t address);
