// Goroutines that time their own waits, and print "NAME NANOSECONDS" for each kind.
package main

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const hold = 5 * time.Millisecond

var (
	ledger                          sync.Mutex
	table                           sync.RWMutex
	lockWait, writeWait, senderWait int64
)

func since(start time.Time, total *int64) { atomic.AddInt64(total, int64(time.Since(start))) }

//go:noinline
func takeMutex() {
	start := time.Now()
	ledger.Lock()
	since(start, &lockWait)
	time.Sleep(hold)
	ledger.Unlock()
}

//go:noinline
func writeTable() {
	start := time.Now()
	table.Lock()
	since(start, &writeWait)
	table.Unlock()
	time.Sleep(hold / 5)
}

//go:noinline
func readTable() {
	table.RLock()
	time.Sleep(4 * hold)
	table.RUnlock()
}

//go:noinline
func send(queue chan int) {
	start := time.Now()
	queue <- 1
	since(start, &senderWait)
}

//go:noinline
func awaitWork(queue chan int) { <-queue }

func main() {
	idlers, _ := strconv.Atoi(os.Args[1])
	never, queue := make(chan int), make(chan int)
	for i := 0; i < idlers; i++ {
		go awaitWork(never)
	}
	go func() {
		for range queue {
			time.Sleep(hold)
		}
	}()

	var running sync.WaitGroup
	start := time.Now()
	repeat := func(work func()) {
		running.Add(1)
		go func() {
			for time.Since(start) < 1500*time.Millisecond {
				work()
			}
			running.Done()
		}()
	}
	for i := 0; i < 4; i++ {
		repeat(takeMutex)
	}
	repeat(readTable)
	repeat(writeTable)
	repeat(func() { send(queue) })
	running.Wait()
	fmt.Println("takeMutex", lockWait)
	fmt.Println("writeTable", writeWait)
	fmt.Println("send", senderWait)
	fmt.Println("awaitWork", int64(time.Since(start))*int64(idlers))
}
