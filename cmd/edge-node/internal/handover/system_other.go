//go:build !unix

package handover

import (
	"errors"
	"os"
	"syscall"

	"github.com/cloudflare/tableflip"
)

// Without an Upgrader there is no Process, so the rest are never called.
func newUpgrader() (*tableflip.Upgrader, error) { return nil, errors.ErrUnsupported }

func newSocketPairs() (inbox, lifeline socketPair, err error) {
	return inbox, lifeline, errors.ErrUnsupported
}
func newStreamPair() (socketPair, error) { return socketPair{}, errors.ErrUnsupported }
func sendNow(syscall.RawConn, []byte)    {}
func makeStderr(*os.File) error          { return errors.ErrUnsupported }
