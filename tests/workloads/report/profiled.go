// profiled CPU HEAP ROUNDS: has Go's own runtime write a CPU profile, with labels, and a heap profile.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"sort"
	"strconv"
)

var kept [][]int

func mix(x int) int { return x*1103515245 + 12345 }

func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

func shuffleAndSort(size int) {
	numbers := make([]int, size)
	for i := 1; i < size; i++ {
		numbers[i] = mix(numbers[i-1])
	}
	sort.Ints(numbers)
	kept = append(kept[:len(kept)%4], numbers)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func create(path string) *os.File {
	file, err := os.Create(path)
	must(err)
	return file
}

func main() {
	rounds, err := strconv.Atoi(os.Args[3])
	must(err)
	must(pprof.StartCPUProfile(create(os.Args[1])))
	for i := 0; i < rounds; i++ {
		pprof.Do(context.Background(), pprof.Labels("phase", "count"),
			func(context.Context) { fibonacci(33) })
		pprof.Do(context.Background(), pprof.Labels("phase", "sort"),
			func(context.Context) { shuffleAndSort(150000) })
	}
	pprof.StopCPUProfile()
	runtime.GC()
	must(pprof.WriteHeapProfile(create(os.Args[2])))
}
