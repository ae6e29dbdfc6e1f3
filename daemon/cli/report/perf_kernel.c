#include "daemon/cli/report/perf_kernel.h"

#include "daemon/base/log.h"
#include "daemon/sources/perf_data/local.h"

void perf_kernel_deinit(struct perf_kernel *kernel)
{
	kallsyms_deinit(&kernel->symbols);
}

/* The kernel's build id vouches for neither modules nor BPF programs, which come and go. */
const char *perf_kernel_find(void *context, uint64_t address, struct kernel_text *text)
{
	struct perf_kernel *kernel = context;
	const char *name = kallsyms_find(&kernel->symbols, address, text);
	const char *bracket = name ? strstr(name, " [") : NULL;

	if (!bracket)
		return name;

	scoped_free char *module = allocated(strndup(bracket + 2, strcspn(bracket + 2, "]/")));

	*text = (struct kernel_text){ 0 };
	module_text_read(module, text);
	if (recorded_kernel_has_module(kernel->recorded, text))
		return name;
	*text = kernel->symbols.text;
	return NULL;
}

/* Returns the address of a symbol in the running kernel, or 0. */
static uint64_t running_address(const char *symbol)
{
	scoped(file_drop) FILE *file = fopen(KALLSYMS_PATH, "re");
	scoped_free char *ending = string_format(" %s\n", symbol);
	scoped_free char *line = NULL;
	size_t capacity = 0;

	while (file && getline(&line, &capacity, file) > 0) {
		if (!strcmp(strrchr(line, ' ') ?: "", ending))
			return strtoull(line, NULL, 16);
	}
	return 0;
}

/* perf records no build ids in a pipe or with -z. The kernel's address differs with each boot. */
static bool is_from_this_boot(const struct recorded_kernel *recorded, const struct perf_file *file)
{
	return perf_file_is_local(file) &&
	       running_address(recorded->anchor) == recorded->anchor_address;
}

static bool symbols_try(struct perf_kernel *kernel, const char *path)
{
	const struct recorded_kernel *recorded = kernel->recorded;

	return kallsyms_read(&kernel->symbols, path, recorded->anchor, recorded->anchor_address) ==
	       0;
}

/* Returns NULL, or else why there are no symbols. */
static const char *symbols_read(struct perf_kernel *kernel, const struct perf_file *file)
{
	const struct recorded_kernel *recorded = kernel->recorded;
	const char *id = recorded->text.build_id;
	struct kernel_text running = { 0 };

	if (!recorded->anchor_address)
		return "perf could not see where the kernel was loaded, so record as root";
	kernel_build_id_read(&running);

	bool is_running = *id ? !strcmp(id, running.build_id) : is_from_this_boot(recorded, file);

	if (is_running && symbols_try(kernel, KALLSYMS_PATH))
		return NULL;
	if (!*id)
		return "record with --buildid-mmap, so that the kernel can be identified";

	/* perf keeps a copy of the symbols in its cache. */
	scoped_free char *copy = string_format("%s/.debug/.build-id/%.2s/%s/kallsyms",
					       getenv("HOME") ?: "", id, id + 2);

	if (symbols_try(kernel, copy))
		return NULL;
	return is_running
		       ? "only root can read the addresses in " KALLSYMS_PATH
		       : "the recording is of another kernel, so unpack its `perf archive` into ~/.debug";
}

void perf_kernel_read(struct perf_kernel *kernel, const struct perf_file *file)
{
	const char *obstacle = symbols_read(kernel, file);

	if (obstacle)
		log_warning("kernel code has no names; %s", obstacle);
}
