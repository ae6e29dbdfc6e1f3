// The cases of stacks.go that need cgo.
package main

/*
#cgo CFLAGS: -O2 -fomit-frame-pointer
#include <pthread.h>

void calledBack(void);

static __attribute__((noipa)) void c_spin(void)
{
	for (volatile int i = 0; i < 1 << 24; i++)
		;
}

static __attribute__((noipa)) void c_outer(void)
{
	c_spin();
	__asm__ volatile("");
}

static __attribute__((noipa)) void *c_caller(void *unused)
{
	calledBack();
	return 0;
}

static void c_start_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, 0, c_caller, 0);
	pthread_join(thread, 0);
}
*/
import "C"

//export calledBack
func calledBack() { outer() }

//go:noinline
func callC() { C.c_outer() }

//go:noinline
func callThroughC() { C.c_caller(nil) }

func init() {
	cases["cgo"] = func() { work(callC) }
	cases["callback"] = callThroughC
	cases["foreign-thread"] = func() { C.c_start_thread() }
}
