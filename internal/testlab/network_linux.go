package testlab

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

type namespace struct {
	// closing keeps a goroutine that outlives its test from entering by a descriptor that has been reused.
	closing sync.RWMutex
	handle  *netns.NsHandle
}

// elsewhere runs f on a thread that may change namespace, and brings the thread back.
// The thread must live on, since a child process's parent-death signal follows it.
func elsewhere(f func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		home, err := netns.Get()
		if err != nil {
			done <- err
			return
		}
		defer home.Close()
		err = errors.New("the goroutine exited inside a namespace")
		defer func() {
			if netns.Set(home) == nil { // else the thread stays locked and ends with the goroutine
				runtime.UnlockOSThread()
			}
			done <- err
		}()
		err = f()
	}()
	return <-done
}

func (ns *namespace) create() error {
	return elsewhere(func() error {
		handle, err := netns.New()
		if err == nil {
			ns.handle = &handle
		}
		return err
	})
}

func (ns *namespace) do(f func() error) error {
	return elsewhere(func() error {
		ns.closing.RLock()
		err := netns.Set(*ns.handle)
		ns.closing.RUnlock()
		if err != nil {
			return fmt.Errorf("enter the namespace: %w", err)
		}
		return f()
	})
}

func (ns *namespace) close() {
	ns.closing.Lock()
	defer ns.closing.Unlock()
	if ns.handle != nil {
		_ = ns.handle.Close()
	}
}

func (n *Network) create() error {
	for _, host := range []*Host{n.Edge, n.Outside} {
		if err := host.namespace.create(); err != nil {
			return err
		}
	}
	err := n.Edge.Do(func() error {
		veth := netlink.NewVeth(netlink.NewLinkAttrs())
		veth.Name, veth.HardwareAddr = Interface, n.Edge.MAC
		veth.PeerName, veth.PeerHardwareAddr = Interface, n.Outside.MAC
		veth.PeerNamespace = netlink.NsFd(*n.Outside.namespace.handle)
		return netlink.LinkAdd(veth)
	})
	if err != nil {
		return fmt.Errorf("add the link: %w", err)
	}
	return errors.Join(
		n.Outside.Do(func() error { return n.Outside.configure(nil) }),
		n.Edge.Do(func() error { return n.Edge.configure(n.Outside) }),
	)
}

func (h *Host) configure(router *Host) error {
	// Router solicitations and duplicate detection would add packets that no test sent.
	for _, setting := range []string{"router_solicitations", "accept_dad"} {
		if err := os.WriteFile("/proc/sys/net/ipv6/conf/"+Interface+"/"+setting, []byte("0"), 0); err != nil {
			return err
		}
	}
	loopback, loopbackErr := netlink.LinkByName("lo")
	link, err := netlink.LinkByName(Interface)
	if err := errors.Join(loopbackErr, err); err != nil {
		return err
	}
	errs := []error{netlink.LinkSetUp(loopback), netlink.LinkSetUp(link)}
	for _, prefix := range []netip.Prefix{netip.PrefixFrom(h.IPv4, 24), netip.PrefixFrom(h.IPv6, 64)} {
		ipNet := &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
		errs = append(errs, netlink.AddrAdd(link, &netlink.Addr{IPNet: ipNet, Flags: unix.IFA_F_NODAD}))
	}
	if router != nil {
		for _, gateway := range []netip.Addr{router.IPv4, router.IPv6} {
			errs = append(errs, netlink.RouteAdd(&netlink.Route{LinkIndex: link.Attrs().Index, Gw: gateway.AsSlice()}))
		}
	}
	return errors.Join(errs...)
}

// Unplug takes the link down, so that not even the kernel's own packets cross it.
func (n *Network) Unplug() error {
	return n.Outside.Do(func() error {
		link, err := netlink.LinkByName(Interface)
		if err != nil {
			return err
		}
		return netlink.LinkSetDown(link)
	})
}

// Wire puts raw frames on a host's end of the link.
type Wire struct {
	fd int
}

// OpenWire opens the host's end of the link.
func (h *Host) OpenWire() (*Wire, error) {
	wire := &Wire{}
	return wire, h.Do(func() error {
		iface, err := net.InterfaceByName(Interface)
		if err != nil {
			return err
		}
		if wire.fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0); err != nil {
			return err
		}
		if err := unix.Bind(wire.fd, &unix.SockaddrLinklayer{Ifindex: iface.Index}); err != nil {
			return errors.Join(err, wire.Close())
		}
		return nil
	})
}

// Send sends one frame. A frame that the link has no room for is lost, as on a real one.
func (w *Wire) Send(frame []byte) error {
	if _, err := unix.Write(w.fd, frame); err != nil && !errors.Is(err, unix.ENOBUFS) {
		return err
	}
	return nil
}

// Close closes the wire.
func (w *Wire) Close() error { return unix.Close(w.fd) }

// XDPProgramID returns the ID of the XDP program on the host's end of the link, or zero.
func (h *Host) XDPProgramID() (id uint32, err error) {
	err = h.Do(func() error {
		link, err := netlink.LinkByName(Interface)
		if err == nil && link.Attrs().Xdp != nil {
			id = link.Attrs().Xdp.ProgId
		}
		return err
	})
	return id, err
}

// TCProgramID returns the ID of the first eBPF filter on the host's ingress, or zero.
func (h *Host) TCProgramID() (id uint32, err error) {
	err = h.Do(func() error {
		link, err := netlink.LinkByName(Interface)
		if err != nil {
			return err
		}
		filters, err := netlink.FilterList(link, netlink.HANDLE_MIN_INGRESS)
		for _, filter := range slices.Backward(filters) {
			if program, isBPF := filter.(*netlink.BpfFilter); isBPF {
				id = uint32(program.Id)
			}
		}
		return err
	})
	return id, err
}

// SetMTU changes the MTU of the host's end of the link.
func (h *Host) SetMTU(mtu int) error {
	return h.Do(func() error {
		link, err := netlink.LinkByName(Interface)
		if err != nil {
			return err
		}
		return netlink.LinkSetMTU(link, mtu)
	})
}

// MountBPFFS mounts a BPF file system on a new temporary directory, which remove takes away.
func MountBPFFS() (dir string, remove func(), err error) {
	if dir, err = os.MkdirTemp("", "bpffs"); err != nil {
		return "", nil, err
	}
	if err := unix.Mount("bpf", dir, "bpf", 0, ""); err != nil {
		return "", nil, errors.Join(fmt.Errorf("mounting a BPF file system needs root: %w", err), os.Remove(dir))
	}
	return dir, func() {
		_ = unix.Unmount(dir, unix.MNT_DETACH)
		_ = os.Remove(dir)
	}, nil
}
