/*
 * record_twice record [OPTION]...: `unspool record`, but each sample is also unwound by the general
 * path, which follows every register and uses no short rule. It says on stdout how the two
 * compared, and how many walks were not on the main thread.
 *
 * The linker sends the product's calls of unwind() here.
 */
#include <inttypes.h>

#include "daemon/cli/command.h"
#include "daemon/process/view.h"
#include "daemon/symbols/dwarf_worker.h"

/* Now and then the second walk starts with empty caches. */
#define WALKS_PER_UNWINDER 500

typeof(unwind) __real_unwind, __wrap_unwind;

static _Atomic uint64_t walks, worker_walks, frames_compared, differences;
static struct unwinder *spare;

enum unwind_status __wrap_unwind(struct unwinder *unwinder, const struct unwind_input *input,
				 struct frame *frames, size_t capacity, size_t *count)
{
	enum unwind_status status = __real_unwind(unwinder, input, frames, capacity, count);
	const struct process_view *view = input->context;

	if (view->left_undone)
		return status;

	struct unwinder *second = __atomic_exchange_n(&spare, NULL, __ATOMIC_ACQ_REL);
	scoped_free struct frame *again = new_array(struct frame, *count + 1);
	struct unwind_input general = *input;
	size_t count_again;

	second = second ?: allocated(unwinder_new(NULL));
	general.general_only = true;

	enum unwind_status status_again =
		__real_unwind(second, &general, again, *count + 1, &count_again);

	/* On a busy machine, either walk may run out of time. */
	if (status != UNWIND_OVER_BUDGET && status_again != UNWIND_OVER_BUDGET) {
		differences += status_again != status || count_again != *count ||
			       memcmp(again, frames, *count * sizeof(*frames)) != 0;
		frames_compared += *count;
	}
	worker_walks += gettid() != getpid();
	if (++walks % WALKS_PER_UNWINDER)
		second = __atomic_exchange_n(&spare, second, __ATOMIC_ACQ_REL);
	unwinder_free(second);
	return status;
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], IO_HELPER_COMMAND))
		return io_helper_main(argc - 1, argv + 1);
	if (argc > 1 && !strcmp(argv[1], DWARF_WORKER_COMMAND))
		return dwarf_worker_main(argc - 1, argv + 1);

	int status = record_command.run(argc - 1, argv + 1);

	printf("compared %" PRIu64 " walks, %" PRIu64 " frames: %" PRIu64 " differ\n", walks,
	       frames_compared, differences);
	printf("%" PRIu64 " walks were on worker threads\n", worker_walks);
	return status;
}
