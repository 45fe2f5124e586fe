// Goroutines that sleep, and share nothing. The threads that run them are parked in between.
package main

import (
	"sync"
	"time"
)

func main() {
	var group sync.WaitGroup
	for worker := 0; worker < 4; worker++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for i := 0; i < 500; i++ {
				time.Sleep(3 * time.Millisecond)
			}
		}()
	}
	group.Wait()
}
