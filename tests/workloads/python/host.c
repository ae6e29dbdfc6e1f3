/*
 * A program that embeds CPython, and passes its arguments to it. If LIBRARY is defined, it loads
 * that libpython only once it is running.
 */
#include <dlfcn.h>

#include "../workload.h"

int Py_BytesMain(int argc, char **argv);

int main(int argc, char **argv)
{
#ifdef LIBRARY
	typeof(Py_BytesMain) *start =
		dlsym(dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL), "Py_BytesMain");
#else
	typeof(Py_BytesMain) *start = Py_BytesMain;
#endif
	int status = start(argc, argv);

	no_tail_call();
	return status;
}
