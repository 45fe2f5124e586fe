// Go calls C, which calls Go.
package main

/*
void backInGo(void);
static void callBack(void) { backInGo(); __asm__ volatile(""); }
*/
import "C"

var sink int

//go:noinline
func work() {
	for i := 0; i < 100000000; i++ {
		sink += i
	}
}

//export backInGo
func backInGo() { work() }

//go:noinline
func roundTrip() { C.callBack() }

func main() { roundTrip() }
