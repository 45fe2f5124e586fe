// shop [ROUNDS]: hot code with an inlined call, garbage collection, sorting and goroutines.
package main

import (
	"encoding/json"
	"os"
	"sort"
	"strconv"
)

type cart struct{ Prices []uint64 }

// Built with cgo, shop_cgo.go sets this.
var callC = func() {}

func discount(price uint64) uint64 {
	for i := 0; i < 200; i++ {
		price = price*6364136223846793005 + 1
	}
	return price
}

//go:noinline
func (c *cart) total() (sum uint64) {
	for _, price := range c.Prices {
		sum += discount(price)
	}
	return sum
}

func checkout(done chan bool) {
	c := &cart{}
	for i := uint64(0); i < 20000; i++ {
		c.Prices = append(c.Prices, i*2654435761%1000)
	}
	sort.Slice(c.Prices, func(a, b int) bool { return c.Prices[a] < c.Prices[b] })
	text, _ := json.Marshal(c)
	callC()
	done <- c.total() > 0 && json.Unmarshal(text, c) == nil
}

func main() {
	rounds := 20
	if len(os.Args) > 1 {
		rounds, _ = strconv.Atoi(os.Args[1])
	}
	done := make(chan bool)
	for ; rounds > 0; rounds-- {
		go checkout(done)
		<-done
	}
}
