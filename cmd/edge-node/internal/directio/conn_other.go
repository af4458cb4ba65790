//go:build !linux || !(amd64 || arm64)

package directio

import "net"

// Wrap returns conn.
func Wrap(conn net.Conn) net.Conn { return conn }
