// Goroutines whose stacks move during a call, which sleeps for 5 ms. One call in five panics.
package main

import (
	"sync"
	"time"
)

//go:noinline
func grow(depth int) int {
	var pad [512]int
	pad[depth] = depth
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + pad[depth/2]
}

//go:noinline
func handle(number int) int {
	var pad [2048]int
	pad[number] = grow(100)
	time.Sleep(5 * time.Millisecond)
	if number%5 == 0 {
		panic(number)
	}
	return pad[number/2]
}

func main() {
	var done sync.WaitGroup
	for number := 0; number < 50; number++ {
		done.Add(1)
		go func(number int) {
			defer done.Done()
			defer func() { _ = recover() }()
			handle(number)
		}(number)
		time.Sleep(time.Millisecond)
	}
	done.Wait()
}
