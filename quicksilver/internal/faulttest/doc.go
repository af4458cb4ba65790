// Package faulttest runs a tree of stores in real processes through seeded faults, and checks all that
// they showed against a model. The long run is
//
//	go test ./quicksilver/internal/faulttest -faults 1000 -seed 1
//
// The seed fixes the faults and the writes. The processes' timing is still the machine's.
package faulttest
