package quicid_test

import (
	"fmt"
	"log"

	"github.com/foreshore-go/foreshore/forwarding/quicid"
)

// Server 7 makes the IDs, as its quic.Transport's ConnectionIDGenerator. Any server with the secret reads them.
func Example() {
	secrets := [][]byte{[]byte("from your secret store")}
	owner, err := quicid.New(quicid.Options{Secrets: secrets, Owner: quicid.Owner{Server: 7, Generation: 2}})
	if err != nil {
		log.Fatal(err)
	}
	id, err := owner.GenerateConnectionID()
	if err != nil {
		log.Fatal(err)
	}

	balancer, err := quicid.New(quicid.Options{Secrets: secrets})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(balancer.Decode(id.Bytes()))
	fmt.Println(balancer.Decode([]byte("a client's first")))
	// Output:
	// {7 2} true
	// {0 0} false
}
