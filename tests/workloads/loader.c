/* loader SECONDS CASE LIBRARY...: the ways in which code comes and goes. Libraries are twin.c. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <link.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "scenario.h"

#define PAGE 4096

typedef void entry_function(void (*work)(double), double seconds);

/* The caller's name tells a test which library must be below it. */
FRAME void use_first(entry_function *enter)
{
	enter(spin, seconds);
	no_tail_call();
}

FRAME void use_second(entry_function *enter)
{
	enter(spin, seconds);
	no_tail_call();
}

static void *library;
static struct stat temporary; /* of the last copy that was loaded */

static entry_function *load(const char *path)
{
	if (!(library = dlopen(path, RTLD_NOW)))
		errx(1, "%s", dlerror());
	return dlsym(library, "enter");
}

static char *page_of(entry_function *function)
{
	return (char *)function - (uintptr_t)function % PAGE;
}

static void file_copy(const char *path, int destination)
{
	int source = open(path, O_RDONLY);

	must(sendfile(destination, source, NULL, 1 << 20) > 0);
	close(source);
}

/* Loads a copy and deletes it, as runtimes do with the native code in their archives. */
static entry_function *load_temporary(const char *path)
{
	int copy = open("temporary.so", O_WRONLY | O_CREAT | O_EXCL, 0700);

	file_copy(path, copy);
	must(!fstat(copy, &temporary));
	close(copy);

	entry_function *enter = load("./temporary.so");

	must(!unlink("temporary.so"));
	return enter;
}

/*
 * Nothing can open a deleted library once it is unloaded, and a busy disk can hold up the profiler
 * for longer than a turn. So this waits until the profiler, which is the parent, has the file open.
 */
static void await_opened(void)
{
	char pattern[64];
	struct stat status;
	glob_t found;

	sprintf(pattern, "/proc/%d/fd/*", getppid());
	for (int tries = 0; tries < 500; tries++, usleep(10000)) {
		bool is_open = false;

		must(!glob(pattern, GLOB_NOSORT, NULL, &found));
		for (size_t i = 0; i < found.gl_pathc; i++)
			is_open |= !stat(found.gl_pathv[i], &status) &&
				   status.st_dev == temporary.st_dev &&
				   status.st_ino == temporary.st_ino;
		globfree(&found);
		if (is_open)
			return;
	}
}

static inline __attribute__((always_inline)) void alternate(entry_function *(*get)(const char *))
{
	entry_function *first = NULL;

	for (int i = 0; i < 10; i++) {
		entry_function *enter = get(arguments[i % 2]);

		first = first ?: enter;
		must(enter == first);
		(i % 2 ? use_second : use_first)(enter);
		if (temporary.st_ino)
			await_opened();
		dlclose(library);
	}
}

FRAME void in_turns(void)
{
	alternate(load);
}

FRAME void temporaries_in_turns(void)
{
	alternate(load_temporary);
}

FRAME void deleted(void)
{
	use_first(load_temporary(arguments[0]));
	no_tail_call();
}

FRAME void from_memfd(void)
{
	int memory = memfd_create("library", 0);
	char path[32];

	file_copy(arguments[0], memory);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", memory);

	entry_function *enter = load(path);

	close(memory);
	use_first(enter);
	no_tail_call();
}

FRAME void in_new_namespace(void)
{
	use_first(dlsym(dlmopen(LM_ID_NEWLM, arguments[0], RTLD_NOW), "enter"));
	no_tail_call();
}

/* Changes its root once it has loaded the library, as servers do. */
FRAME void then_chroot(void)
{
	entry_function *enter = load(arguments[0]);

	must(!chroot("."));
	use_first(enter);
	no_tail_call();
}

static pthread_t leader;

FRAME void *late_loader(void *unused)
{
	pthread_join(leader, NULL);
	deleted();
	return NULL;
}

FRAME void after_leader_exits(void)
{
	leader = pthread_self();
	thread_start(late_loader, NULL);
	pthread_exit(NULL);
}

/* The kernel reports no mremap(). The old pages stay taken, so each place is a new one. */
FRAME void moved(void)
{
	char *places = mmap(NULL, 8L * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	entry_function *enter = load(arguments[0]);

	for (long i = 0; i < 4; i++) {
		char *old = page_of(enter), *new = places + 2 * i *PAGE;

		must(mremap(old, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, new) == new);
		enter = (entry_function *)(new + ((char *)enter - old));
		use_first(enter);
	}
	_exit(0); /* the library's destructors have moved too */
}

static void anonymous_put(char *page, const char *bytes)
{
	must(mmap(page, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		  0) == page);
	memcpy(page, bytes, PAGE);
	must(!mprotect(page, PAGE, PROT_READ | PROT_EXEC));
}

/* Replaces code by an anonymous copy, as programs do to get their text onto huge pages. */
FRAME void copied_in_place(void)
{
	entry_function *enter = load(arguments[0]);
	char text[PAGE];

	anonymous_put(page_of(enter), memcpy(text, page_of(enter), PAGE));
	pause_for_test();
	use_first(enter);
	no_tail_call();
}

/* Anonymous code takes the place of a library that was closed. */
FRAME void generated_in_place(void)
{
	char text[PAGE];

	memcpy(text, page_of(load(arguments[1])), PAGE);
	dlclose(library);

	entry_function *enter = load(arguments[0]);

	dlclose(library);
	anonymous_put(page_of(enter), text);
	use_second(enter);
	no_tail_call();
}

/* Makes far more mappings than the kernel can queue, and only then replaces the library. */
FRAME void storm(void)
{
	entry_function *first = load(arguments[0]);

	use_first(first);
	pause_for_test();
	for (int i = 0; i < 40000; i++)
		munmap(mmap(NULL, PAGE, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
	dlclose(library);
	must(load(arguments[1]) == first);
	use_second(first);
	pause_for_test();
	use_second(first);
	no_tail_call();
}

SCENARIOS(SCENARIO(in_turns), SCENARIO(temporaries_in_turns), SCENARIO(deleted),
	  SCENARIO(from_memfd), SCENARIO(in_new_namespace), SCENARIO(then_chroot),
	  SCENARIO(after_leader_exits), SCENARIO(moved), SCENARIO(copied_in_place),
	  SCENARIO(generated_in_place), SCENARIO(storm))
