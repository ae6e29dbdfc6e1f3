// Only built, never run: a method of a generic type.
package main

import "os"

type mill[T any] struct{ grains []T }

//go:noinline
func (m *mill[T]) grind() int { return 3 * len(m.grains) }

func main() {
	os.Exit((&mill[string]{os.Args}).grind())
}
