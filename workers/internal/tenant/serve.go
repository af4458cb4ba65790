// Package tenant is what runs inside a sandbox process.
package tenant

import "errors"

// Serve runs scripts for the supervisor until it closes standard input.
func Serve(bool) error { return errors.ErrUnsupported }
