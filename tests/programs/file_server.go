// file_server FILE: serves the file on loopback, prints its port, and ends at a request for /quit.
package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
)

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	http.HandleFunc("/", func(out http.ResponseWriter, request *http.Request) {
		http.ServeFile(out, request, os.Args[1])
	})
	http.HandleFunc("/quit", func(http.ResponseWriter, *http.Request) { os.Exit(3) })
	panic(http.Serve(listener, nil))
}
