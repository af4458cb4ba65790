// Package testlab gives tests, benchmarks and demonstrations a network of their
// own, made of namespaces, and the real programs that run in it.
package testlab

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// TB is the part of testing.TB that this package needs, so that programs using it do not link testing.
type TB interface {
	Helper()
	Skip(args ...any)
	Fatal(args ...any)
	Cleanup(func())
}

// Skip skips the test, or fails it when FORESHORE_TEST_REQUIRE=all says that nothing may be skipped.
func Skip(t TB, reason string) {
	t.Helper()
	if os.Getenv("FORESHORE_TEST_REQUIRE") == "all" {
		t.Fatal(reason + ", and FORESHORE_TEST_REQUIRE=all forbids skipping")
	}
	t.Skip(reason)
}

// Program returns the path of an installed program, and skips the test if there is none.
func Program(t TB, name string) string {
	t.Helper()
	path, err := FindProgram(name)
	if err != nil {
		Skip(t, err.Error())
	}
	return path
}

// FindProgram returns the path of an installed program.
func FindProgram(name string) (string, error) {
	// Debian keeps servers in /usr/sbin, which is not on an ordinary user's PATH.
	for _, candidate := range []string{name, filepath.Join("/usr/sbin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", errors.New(name + " is not installed")
}

// RequireBPFFS mounts a BPF file system that lasts as long as the test, or skips the test.
func RequireBPFFS(t TB) string {
	t.Helper()
	dir, remove, err := MountBPFFS()
	if err != nil {
		Skip(t, err.Error())
	}
	t.Cleanup(remove)
	return dir
}
