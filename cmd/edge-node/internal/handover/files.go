package handover

import (
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/cloudflare/tableflip"
)

// Listen returns the TCP listener that the predecessor had for this setting and address, or else
// a new one. The setting tells two listeners on port 0 apart.
func (p *Process) Listen(setting, address string) (net.Listener, error) {
	if p == nil {
		return net.Listen("tcp", address)
	}
	listener, err := p.flip.Listener(setting, address)
	if listener != nil || err != nil {
		return listener, err
	}
	if listener, err = net.Listen("tcp", address); err != nil {
		return nil, err
	}
	if err := p.flip.AddListener(setting, address, listener.(tableflip.Listener)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// ListenUDP is Listen for UDP.
func (p *Process) ListenUDP(setting, address string) (*net.UDPConn, error) {
	if p != nil {
		if inherited, err := p.flip.PacketConn(setting, address); inherited != nil || err != nil {
			conn, _ := inherited.(*net.UDPConn)
			return conn, err
		}
	}
	socket, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, err
	}
	conn := socket.(*net.UDPConn)
	if p != nil {
		if err := p.flip.AddPacketConn(setting, address, conn); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	return conn, nil
}

// Bequeath gives successors a copy of a descriptor.
func (p *Process) Bequeath(name string, file *os.File) error { return p.flip.AddFile(name, file) }

// File returns a descriptor that the predecessor bequeathed, for the caller to close. Successors get it too.
func (p *Process) File(name string) (*os.File, error) {
	file, err := p.flip.File(name)
	if file == nil && err == nil {
		err = fmt.Errorf("the running node did not pass on the descriptor %q", name)
	}
	return file, err
}

// socketPair has one end for this process and one for others.
type socketPair struct {
	near *net.UnixConn
	far  *os.File
}

// unixConn closes file.
func unixConn(file *os.File) (*net.UnixConn, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	if local, ok := conn.(*net.UnixConn); ok {
		return local, nil
	}
	return nil, errors.Join(fmt.Errorf("%s is not a Unix socket", file.Name()), conn.Close())
}
