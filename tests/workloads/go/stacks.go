// stacks SECONDS CASE: the places where a Go program runs. It follows the rules of workload.h.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
	"unsafe"
)

const clockThreadCPUTime = 3

var (
	seconds float64
	state   uint32
	cases   = map[string]func(){
		"main":      outer,
		"goroutine": func() { inGoroutine(outer) },
		"deep":      func() { inGoroutine(deep) },
		"deferred":  panicking,
		"fault":     faulting,
		"clock":     func() { work(readClock) },
		"system":    func() { work(walkStack) },
		"syscall":   func() { work(readZeros) },
		"grow":      func() { workAlone(growStack) },
		"yield":     func() { workAlone(yield) },
	}
)

func threadSeconds() float64 {
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockThreadCPUTime, uintptr(unsafe.Pointer(&now)), 0)
	return float64(now.Nano()) / 1e9
}

func threadName(name string) {
	text := []byte(name + "\x00")
	syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_NAME, uintptr(unsafe.Pointer(&text[0])), 0)
}

//go:noinline
func work(step func()) {
	if runtime.GOMAXPROCS(0) > 1 {
		runtime.LockOSThread()
	}
	start := threadSeconds()
	threadName("working")
	for threadSeconds()-start < seconds {
		step()
	}
	threadName("stacks")
	fmt.Printf("work %d %f\n", syscall.Gettid(), threadSeconds()-start)
}

// workAlone is for steps that go through the scheduler. A locked thread would sleep there until
// another woke it, and the samples of such a thread do not add up to its CPU time. With only one
// running thread, no lock is needed.
//
//go:noinline
func workAlone(step func()) {
	runtime.GOMAXPROCS(1)
	work(step)
}

//go:noinline
func spin() {
	for i := 0; i < 1<<24; i++ {
		state = state*1664525 + 1013904223
	}
}

//go:noinline
func outer() { work(spin) }

//go:noinline
func descend(depth int) {
	if depth > 1 {
		descend(depth - 1)
	} else {
		outer()
	}
}

//go:noinline
func deep() { descend(4000) }

var done = make(chan bool)
var task func()

//go:noinline
func runTask() {
	task()
	done <- true
}

func inGoroutine(function func()) {
	task = function
	go runTask()
	<-done
}

//go:noinline
func rescue() {
	recover()
	outer()
}

//go:noinline
func panicking() {
	defer rescue()
	panic("wanted")
}

var nowhere *uint32

// The signal handler makes it look as if the faulting instruction had called sigpanic.
//
//go:noinline
func faulting() {
	defer rescue()
	state = *nowhere
}

//go:noinline
func readClock() {
	for i := 0; i < 200000; i++ {
		time.Now()
	}
}

// The runtime does this on the thread's system stack.
//
//go:noinline
func walkStack() {
	var callers [16]uintptr
	for i := 0; i < 20000; i++ {
		runtime.Callers(0, callers[:])
	}
}

//go:noinline
func climb(depth int) int {
	if depth == 0 {
		return 0
	}
	return climb(depth-1) + 1
}

//go:noinline
func climbHigh() { climb(3000) }

// A goroutine starts on a small stack, which the runtime copies to a larger one as it grows.
//
//go:noinline
func growStack() {
	for i := 0; i < 50; i++ {
		inGoroutine(climbHigh)
	}
}

// The scheduler runs at the top of the system stack.
//
//go:noinline
func yield() {
	for i := 0; i < 100000; i++ {
		runtime.Gosched()
	}
}

var zeros [1 << 20]byte

//go:noinline
func readZeros() {
	file, _ := syscall.Open("/dev/zero", syscall.O_RDONLY, 0)
	for i := 0; i < 200; i++ {
		syscall.Read(file, zeros[:])
	}
	syscall.Close(file)
	// Without this, the runtime's monitor thread would wake every 20 µs, and be charged for
	// time in which this thread is sampled.
	runtime.Gosched()
}

func main() {
	seconds, _ = strconv.ParseFloat(os.Args[1], 64)
	cases[os.Args[2]]()
}
