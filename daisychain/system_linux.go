package daisychain

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/foreshore-go/foreshore/forwarding"
)

const filterPriority = 6080

// system is the interface and the sockets of the network namespace in which it was opened.
type system struct {
	routing *netlink.Handle
	filter  netlink.FilterAttrs

	dumping     sync.Mutex
	diagnostics *nl.NetlinkSocket
}

func openSystem(iface string) (*system, error) {
	routing, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, err
	}
	s := &system{routing: routing}
	link, err := routing.LinkByName(iface)
	if err == nil {
		s.diagnostics, err = nl.Subscribe(unix.NETLINK_SOCK_DIAG)
	}
	if err != nil {
		routing.Close()
		return nil, err
	}
	s.filter = netlink.FilterAttrs{
		LinkIndex: link.Attrs().Index, Parent: netlink.HANDLE_MIN_INGRESS, Handle: 1, Priority: filterPriority, Protocol: unix.ETH_P_ALL,
	}
	return s, nil
}

// attach uses a classic filter, since TCX needs Linux 6.6.
func (s *system) attach(program *ebpf.Program) error {
	err := s.routing.QdiscAdd(&netlink.Clsact{QdiscAttrs: netlink.QdiscAttrs{
		LinkIndex: s.filter.LinkIndex, Handle: netlink.MakeHandle(0xffff, 0), Parent: netlink.HANDLE_CLSACT,
	}})
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("add a clsact qdisc, which needs the module sch_ingress: %w", err)
	}
	if err := s.routing.FilterReplace(&netlink.BpfFilter{FilterAttrs: s.filter, Fd: program.FD(), Name: programName, DirectAction: true}); err != nil {
		return fmt.Errorf("add the ingress filter of priority %d, which needs the module cls_bpf: %w", filterPriority, err)
	}
	return nil
}

func (s *system) detach() error {
	return s.routing.FilterDel(&netlink.BpfFilter{FilterAttrs: s.filter, Fd: -1})
}

// connections streams the sockets, since the library's own list would hold them all in memory.
func (s *system) connections(isTCP bool, visit func(forwarding.Flow)) error {
	const (
		established, timeWait, closed, listening, boundInactive = 1, 6, 7, 10, 13
		requestLen, messageLen                                  = 56, 40
	)
	protocol, states := byte(unix.IPPROTO_UDP), uint32(1<<established)
	if isTCP {
		protocol, states = unix.IPPROTO_TCP, (1<<boundInactive-1)&^(1<<timeWait|1<<closed|1<<listening)
	}
	s.dumping.Lock()
	defer s.dumping.Unlock()
	if s.diagnostics == nil {
		return ErrClosed
	}
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		body := make([]byte, requestLen) // struct inet_diag_req_v2
		body[0], body[1] = family, protocol
		binary.NativeEndian.PutUint32(body[4:], states)
		request := nl.NewNetlinkRequest(nl.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP)
		request.Sockets = map[int]*nl.SocketHandle{unix.NETLINK_SOCK_DIAG: {Socket: s.diagnostics}}
		request.AddRawData(body)
		err := request.ExecuteIter(unix.NETLINK_SOCK_DIAG, nl.SOCK_DIAG_BY_FAMILY, func(message []byte) bool {
			if len(message) >= messageLen { // struct inet_diag_msg
				visit(forwarding.Flow{Src: endOf(family, message[24:], message[6:]), Dst: endOf(family, message[8:], message[4:])})
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func endOf(family byte, addr, port []byte) netip.AddrPort {
	if family == unix.AF_INET {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(addr)), binary.BigEndian.Uint16(port))
	}
	return netip.AddrPortFrom(netip.AddrFrom16([16]byte(addr)), binary.BigEndian.Uint16(port))
}

func (s *system) close() {
	s.routing.Close()
	s.dumping.Lock()
	defer s.dumping.Unlock()
	s.diagnostics.Close()
	s.diagnostics = nil
}
