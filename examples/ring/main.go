// Command ring adds an eleventh server to a ring, and counts the keys that move.
package main

import (
	"errors"
	"fmt"
	"log"

	"github.com/foreshore-go/foreshore/cache/ring"
)

func main() {
	var servers []ring.Server
	for i := range 11 {
		servers = append(servers, ring.Server{Name: fmt.Sprint("server-", i+1)})
	}
	ten, tenErr := ring.New(servers[:10])
	eleven, err := ring.New(servers)
	if err := errors.Join(tenErr, err); err != nil {
		log.Fatal(err)
	}
	const keys = 110_000
	movedTo := map[string]int{}
	for i := range keys {
		key := fmt.Sprint("/products/", i)
		if owner := eleven.Lookup(key); owner != ten.Lookup(key) {
			movedTo[owner]++
		}
	}
	fmt.Println("of", keys, "keys, these moved:", movedTo)
}
