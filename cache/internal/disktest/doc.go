// Package disktest has the tests that need a process to kill, or a file system to fill.
package disktest
