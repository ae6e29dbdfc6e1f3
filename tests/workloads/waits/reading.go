// Prints "ready", and waits for its input.
package main

import "os"

//go:noinline
func ask() {
	os.Stdout.WriteString("ready\n")
	os.Stdin.Read(make([]byte, 1))
}

func main() {
	ask()
}
