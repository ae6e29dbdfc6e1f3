#include "tests/support/target.h"

#include <elf.h>
#include <err.h>
#include <inttypes.h>
#include <sys/uio.h>

#include "tests/support/elf_file.h"
#include "tests/support/native.h"

#define STAT_FIELD_START_STACK 28

static FILE *proc_open(pid_t pid, const char *name)
{
	scoped_free char *path = string_format("/proc/%d/%s", pid, name);
	FILE *file = fopen(path, "re");

	if (!file)
		err(2, "%s", path);
	return file;
}

static uint64_t origin_read(pid_t pid)
{
	scoped(file_drop) FILE *stat = proc_open(pid, "stat");
	char line[2048];
	const char *field = fgets(line, sizeof(line), stat) ? strrchr(line, ')') : NULL;

	for (int number = 2; field && number < STAT_FIELD_START_STACK; number++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

uint64_t target_entry(pid_t pid)
{
	scoped(file_drop) FILE *auxv = proc_open(pid, "auxv");
	struct registers registers;
	size_t word_size = native_registers(pid, &registers)->word_size;
	uint64_t key = 0, value = 0;

	while (key != AT_ENTRY) {
		if (!fread(&key, word_size, 1, auxv) || !fread(&value, word_size, 1, auxv))
			errx(2, "process %d has no entry point", pid);
	}
	return value;
}

void target_read(pid_t tid, uint64_t address, void *bytes, size_t size)
{
	struct iovec here = { bytes, size }, there = { (void *)address, size };

	if (process_vm_readv(tid, &here, 1, &there, 1, 0) != (ssize_t)size)
		err(2, "cannot read %zu bytes at %#" PRIx64 " in thread %d", size, address, tid);
}

struct span target_copy_stack(pid_t tid, uint64_t sp, uint64_t top)
{
	uint64_t start = (sp - native_red_zone) & ~UINT64_C(7);

	/* Pages that a new frame has not touched yet may not exist. */
	for (; start < top; start = (start | (getpagesize() - 1)) + 1) {
		struct iovec here = { allocated(malloc(top - start)), top - start };
		struct iovec there = { (void *)start, top - start };

		if (process_vm_readv(tid, &here, 1, &there, 1, 0) == (ssize_t)here.iov_len)
			return (struct span){ here.iov_base, here.iov_len, start };
		free(here.iov_base);
	}
	return (struct span){ 0 };
}

static struct elf_file *file_get(struct target *target, const char *path, uint64_t start,
				 size_t size)
{
	array_for_each(file, &target->files) {
		if (!strcmp((*file)->path, path))
			return *file;
	}
	if (*path == '/')
		return array_append(&target->files, elf_file_open(path));

	void *bytes = allocated(malloc(size));

	target_read(target->pid, start, bytes, size);
	return array_append(&target->files, elf_file_from_memory(path, bytes, size));
}

void target_refresh(struct target *target)
{
	scoped(file_drop) FILE *maps = proc_open(target->pid, "maps");
	char line[8192], *rest;

	target->regions.count = 0;
	while (fgets(line, sizeof(line), maps)) {
		uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
		char *path = strchr(rest, '/') ?: strstr(rest, "[vdso]");

		if (rest[3] != 'x' || !path)
			continue;
		path[strcspn(path, "\n")] = '\0';

		struct elf_file *file = file_get(target, path, start, end - start);
		uint64_t bias = start - elf_file_address(file, strtoull(rest + 5, NULL, 16));

		array_append(
			&target->regions,
			(struct code_region){ start, end, bias, &file->module, .owner = file });
	}
}

void target_init(struct target *target, pid_t pid)
{
	*target = (struct target){ pid, origin_read(pid), .unwinder = allocated(unwinder_new()) };
	target_refresh(target);
}

void target_deinit(struct target *target)
{
	array_for_each(file, &target->files)
		elf_file_free(*file);
	free(target->files.items);
	free(target->regions.items);
	unwinder_free(target->unwinder);
}

/* Each region's owner is its bias, which turns a frame back into a run-time address. */
static bool region_find(void *context, uint64_t address, struct code_region *result)
{
	struct target *target = context;

	array_for_each(region, &target->regions) {
		if (region->start <= address && address < region->end) {
			*result = *region;
			result->owner = (void *)region->bias;
			return true;
		}
	}
	return false;
}

struct span target_code(struct target *target, uint64_t address)
{
	struct code_region region;

	if (!region_find(target, address, &region) || !region.module)
		return (struct span){ 0 };

	struct span segment = module_segment(region.module, address - region.bias);

	return span_from(&segment, address - region.bias);
}

enum unwind_status target_unwind(struct target *target, struct unwind_input *input,
				 address_list *frames)
{
	static struct frame walk[1 << 16];
	size_t count;

	input->process_origin = target->origin;
	input->find_region = region_find;
	input->context = target;

	enum unwind_status status = unwind(target->unwinder, input, walk, ARRAY_SIZE(walk), &count);
	uint64_t *addresses = array_extend(frames, count);

	for (size_t i = 0; i < count; i++)
		addresses[i] = walk[i].address + (uint64_t)walk[i].owner;
	return status;
}

char *target_describe(struct target *target, uint64_t address)
{
	array_for_each(region, &target->regions) {
		struct elf_file *file = region->owner;

		if (region->start <= address && address < region->end)
			return string_format("%s+%#" PRIx64 " %s", file->path,
					     address - region->bias,
					     elf_file_symbol(file, address - region->bias));
	}
	return string_format("?+%#" PRIx64 " ?", address);
}
