#include "tests/support/target.h"

#include <elf.h>
#include <err.h>
#include <inttypes.h>
#include <sys/uio.h>

#include "bpf/abi.h"
#include "daemon/symbols/elf_symbols.h"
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

uint64_t target_mapping_end(const struct target *target, uint64_t address)
{
	scoped(file_drop) FILE *maps = proc_open(target->pid, "maps");
	uint64_t end = 0;

	for (char line[8192]; end <= address && fgets(line, sizeof(line), maps);)
		end = strtoull(line + strcspn(line, "-") + 1, NULL, 16);
	return end;
}

void target_read(pid_t tid, uint64_t address, void *bytes, size_t size)
{
	struct iovec here = { bytes, size }, there = { (void *)address, size };

	if (process_vm_readv(tid, &here, 1, &there, 1, 0) != (ssize_t)size)
		err(2, "cannot read %zu bytes at %#" PRIx64 " in thread %d", size, address, tid);
}

struct span target_copy_stack(pid_t tid, uint64_t start, uint64_t top)
{
	/* Pages that a new frame has not touched yet may not exist. */
	for (start &= ~UINT64_C(7); start < top; start = (start | (getpagesize() - 1)) + 1) {
		struct iovec here = { allocated(malloc(top - start)), top - start };
		struct iovec there = { (void *)start, top - start };

		if (process_vm_readv(tid, &here, 1, &there, 1, 0) == (ssize_t)here.iov_len)
			return (struct span){ here.iov_base, here.iov_len, start };
		free(here.iov_base);
	}
	return (struct span){ 0 };
}

void target_refresh(struct target *target)
{
	process_view_release(&target->view);
	target->view = process_view_take(&target->processes.table,
					 live_processes_read(&target->processes, target->pid));
	target->regions = &target->view;
}

void target_init(struct target *target, pid_t pid)
{
	*target = (struct target){ pid, origin_read(pid), .unwinder = allocated(unwinder_new(NULL)),
				   .find_region = process_find_region, .is_code = process_is_code };
	live_processes_init(&target->processes);
	target_refresh(target);
}

void target_deinit(struct target *target)
{
	process_view_release(&target->view);
	live_processes_deinit(&target->processes);
	unwinder_free(target->unwinder);
}

/* Each region's owner is its bias, which turns a frame back into a run-time address. */
static bool region_find(void *context, uint64_t address, struct code_region *region)
{
	struct target *target = context;

	if (!target->find_region(target->regions, address, region))
		return false;
	region->owner = (void *)region->bias;
	return true;
}

static bool is_code(void *context, uint64_t address)
{
	struct target *target = context;

	return target->is_code(target->regions, address);
}

static bool code_read(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct target *target = context;
	struct iovec here = { bytes, size }, there = { (void *)(target->base + address), size };

	return process_vm_readv(target->pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

/*
 * Returns the bytes of generated code that a sample would have. They are valid until the next call.
 */
static struct span generated_code(struct target *target, uint64_t address)
{
	static uint8_t bytes[CODE_WINDOW_SIZE];
	struct code_region region;

	if (!region_find(target, address, &region) || region.module ||
	    !code_read(target, address, bytes, sizeof(bytes)))
		return (struct span){ 0 };
	return (struct span){ bytes, sizeof(bytes), address };
}

struct span target_code(struct target *target, uint64_t address)
{
	struct code_region region;

	if (!region_find(target, address, &region) || !region.module)
		return generated_code(target, address);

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
	input->is_code = is_code;
	input->read_code = code_read;
	input->code = generated_code(target, input->registers.value[SLOT_PC]);
	input->streaming_granules = target->streaming_granules;
	input->context = target;

	enum unwind_status status = unwind(target->unwinder, input, walk, ARRAY_SIZE(walk), &count);
	uint64_t *addresses = array_extend(frames, count);

	for (size_t i = 0; i < count; i++)
		addresses[i] = walk[i].address + (uint64_t)walk[i].owner;
	return status;
}

char *target_describe(struct target *target, uint64_t address)
{
	struct code_region region;
	struct symbol_match match = { 0 };

	if (!target->find_region(target->regions, address, &region))
		return string_format("?+%#" PRIx64 " ?", address);

	const struct image *image = region.owner;

	address -= region.bias;
	if (!image)
		return string_format("[anon]+%#" PRIx64 " ?", address);
	if (image->elf)
		elf_symbols_match(image->elf, &address, 1, &match, NULL);
	if (image->debug)
		elf_symbols_match(image->debug, &address, 1, &match, NULL);

	scoped_free char *name = match.name;

	return string_format("%s+%#" PRIx64 " %s", image->path, address, name ?: "?");
}
