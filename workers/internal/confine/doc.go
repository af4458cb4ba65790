// Package confine takes from a sandbox process all that it does not need to compute: namespaces
// leave it nothing to see, and seccomp no way to ask.
package confine
