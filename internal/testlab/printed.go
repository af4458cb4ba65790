package testlab

import (
	"errors"
	"os"
)

// Printed returns what example writes to standard output. It is for examples that need a server or the kernel,
// which "go test" cannot run by itself. No other test may be running.
func Printed(t TB, example func()) string {
	t.Helper()
	file, err := os.CreateTemp("", "printed")
	if err != nil {
		t.Fatal(err)
	}
	stdout := os.Stdout
	os.Stdout = file
	defer func() { os.Stdout = stdout }()
	example()
	text, err := os.ReadFile(file.Name())
	if err := errors.Join(err, file.Close(), os.Remove(file.Name())); err != nil {
		t.Fatal(err)
	}
	return string(text)
}
