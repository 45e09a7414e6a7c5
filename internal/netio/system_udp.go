package netio

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

// socketBuffer holds a bulk transfer's burst while the reader is descheduled. Systems may grant less.
const socketBuffer = 2 << 20

// defaultTTL is restored after a datagram with a TTL of its own, should the system not say what it used.
const defaultTTL = 64

type udpSocket struct {
	conn  *net.UDPConn
	v4    *ipv4.PacketConn
	v6    *ipv6.PacketConn
	local netip.AddrPort
	// options is held for writing while a socket option is changed for one datagram, which is the only
	// way to set a TTL that every system has.
	options  sync.RWMutex
	wantInfo sync.Once
	pins     atomic.Pointer[pins] // nil without aliases
	adapters Adapters
}

func (system) ListenUDP(local netip.AddrPort, o UDPOptions) (UDPConn, error) {
	conn, err := bindUDP(local, o)
	if err != nil {
		return nil, classify(err)
	}
	_ = conn.SetReadBuffer(socketBuffer)
	_ = conn.SetWriteBuffer(socketBuffer)
	return &udpSocket{
		conn: conn, v4: ipv4.NewPacketConn(conn), v6: ipv6.NewPacketConn(conn),
		local: netip.AddrPortFrom(local.Addr().Unmap(), AddrPort(conn.LocalAddr()).Port()),
	}, nil
}

func bindUDP(local netip.AddrPort, o UDPOptions) (*net.UDPConn, error) {
	if a := local.Addr(); a.Is4() && (a.IsMulticast() || isBroadcast(a)) {
		conn, err := bindGroup(local)
		if err == nil || errors.Is(classify(err), ErrAddrInUse) {
			return conn, err
		}
		local, o.Shared = netip.AddrPortFrom(netip.IPv4Unspecified(), local.Port()), true
	}
	var config net.ListenConfig
	if o.Shared {
		config.Control = func(_, _ string, c syscall.RawConn) error {
			var err error
			controlErr := c.Control(func(fd uintptr) { err = sharePort(fd) })
			return errors.Join(controlErr, err)
		}
	}
	network, address := bindArgs("udp", local)
	packets, err := config.ListenPacket(context.Background(), network, address)
	if err != nil {
		return nil, err
	}
	return packets.(*net.UDPConn), nil
}

func isBroadcast(a netip.Addr) bool {
	if a.IsUnspecified() || a.IsLoopback() {
		return false
	}
	interfaces, _ := system{}.Interfaces()
	return slices.Contains(Broadcasts(interfaces), a)
}

// readPastICMP repeats read while it reports the fate of some earlier datagram.
func readPastICMP(read func() error) error {
	for {
		err := read()
		switch {
		case err == nil || isErrno(err, errTruncated):
			return nil
		case !isErrno(err, icmpErrnos...):
			return err
		}
	}
}

func (s *udpSocket) ReadFrom(b []byte) (n int, from netip.AddrPort, err error) {
	err = readPastICMP(func() (err error) {
		pins := s.pins.Load()
		if pins == nil {
			n, from, err = s.conn.ReadFromUDPAddrPort(b)
			return err
		}
		var control [128]byte
		var used int
		if n, used, _, from, err = s.conn.ReadMsgUDPAddrPort(b, control[:]); err == nil {
			pins.note(unmap(from), control[:used])
		}
		return err
	})
	return n, netip.AddrPortFrom(nat64.original(from.Addr()), from.Port()), err
}

func (s *udpSocket) ReadPacket(b []byte) (n int, info PacketInfo, err error) {
	s.wantInfo.Do(s.askForInfo)
	var control [128]byte
	var used int
	err = readPastICMP(func() (err error) {
		n, used, _, info.From, err = s.conn.ReadMsgUDPAddrPort(b, control[:])
		return err
	})
	if err != nil {
		return 0, PacketInfo{}, err
	}
	info.From = unmap(info.From)
	var to net.IP
	if m := new(ipv4.ControlMessage); m.Parse(control[:used]) == nil && m.Dst != nil {
		to, info.Interface = m.Dst, m.IfIndex
	} else if m := new(ipv6.ControlMessage); m.Parse(control[:used]) == nil {
		to, info.Interface = m.Dst, m.IfIndex
	}
	if a, ok := netip.AddrFromSlice(to); ok {
		info.To = a.Unmap()
	}
	if info.Interface == 0 {
		on, _ := OnLink(s.adapters.List(), info.From.Addr())
		info.Interface = on.Index
	}
	return n, info, nil
}

// askForInfo may fail: ReadPacket then works the interface out from the sender's address.
func (s *udpSocket) askForInfo() {
	if s.local.Addr().Is4() || s.v6.SetControlMessage(ipv6.FlagDst|ipv6.FlagInterface, true) != nil {
		_ = s.v4.SetControlMessage(ipv4.FlagDst|ipv4.FlagInterface, true)
	}
}

func (s *udpSocket) WriteTo(b []byte, to netip.AddrPort) error {
	s.options.RLock()
	defer s.options.RUnlock()
	return s.write(b, to)
}

func (s *udpSocket) write(b []byte, to netip.AddrPort) error {
	if control := s.pins.Load().control(to); len(control) > 0 {
		if _, _, err := s.conn.WriteMsgUDPAddrPort(b, control, to); err == nil { // or the alias has gone
			return nil
		}
	}
	_, err := s.conn.WriteToUDPAddrPort(b, to)
	if six, ok := nat64.detour(to, classify(err)); ok && !s.local.Addr().Is4() {
		_, err = s.conn.WriteToUDPAddrPort(b, six)
	}
	return classify(err)
}

func (s *udpSocket) WriteWith(b []byte, to netip.AddrPort, o WriteOptions) error {
	if o == (WriteOptions{}) {
		return s.WriteTo(b, to)
	}
	s.options.Lock()
	defer s.options.Unlock()
	switch to = unmap(to); {
	case to.Addr().IsMulticast():
		return classify(s.writeMulticast(b, to, o))
	case o.TTL != 0:
		restore, err := s.lowerTTL(o.TTL, to.Addr().Is4())
		if err != nil {
			return fmt.Errorf("set the TTL: %w", err)
		}
		defer restore()
	}
	if o.Interface != 0 && s.local.Addr().Is4() {
		return classify(s.writeVia(b, to, o.Interface))
	}
	return s.write(b, to)
}

// lowerTTL sets both families' options, as systems differ in which one a dual-stack socket uses for IPv4.
func (s *udpSocket) lowerTTL(ttl int, is4 bool) (restore func(), err error) {
	usual4, _ := s.v4.TTL()
	usual6, _ := s.v6.HopLimit()
	err4, err6 := s.v4.SetTTL(ttl), s.v6.SetHopLimit(ttl)
	restore = func() {
		_ = s.v4.SetTTL(orDefaultTTL(usual4))
		_ = s.v6.SetHopLimit(orDefaultTTL(usual6))
	}
	if err6 != nil && (!is4 || err4 != nil) {
		restore()
		return nil, errors.Join(err4, err6)
	}
	return restore, nil
}

func orDefaultTTL(ttl int) int {
	if ttl <= 0 {
		return defaultTTL
	}
	return ttl
}

func (s *udpSocket) writeMulticast(b []byte, to netip.AddrPort, o WriteOptions) error {
	setInterface, setTTL := s.v6.SetMulticastInterface, s.v6.SetMulticastHopLimit
	if to.Addr().Is4() {
		setInterface, setTTL = s.v4.SetMulticastInterface, s.v4.SetMulticastTTL
	}
	if o.Interface != 0 {
		via, err := net.InterfaceByIndex(o.Interface)
		if err == nil {
			err = setInterface(via)
		}
		if err != nil {
			return err
		}
		defer func() { _ = setInterface(nil) }()
	}
	if o.TTL != 0 {
		if err := setTTL(o.TTL); err != nil {
			return err
		}
		defer func() { _ = setTTL(1) }()
	}
	_, err := s.conn.WriteToUDPAddrPort(b, to)
	return err
}

func (s *udpSocket) JoinGroup(group netip.Addr, index int) error {
	s.wantInfo.Do(s.askForInfo)
	on, err := net.InterfaceByIndex(index)
	if err != nil {
		return err
	}
	join := s.v6.JoinGroup
	if group.Is4() {
		join = s.v4.JoinGroup
	}
	if err = join(on, &net.UDPAddr{IP: group.AsSlice()}); isErrno(err, errJoinedAlready) {
		return nil
	}
	return classify(err)
}

func (s *udpSocket) SetReadDeadline(t time.Time) error  { return s.conn.SetReadDeadline(t) }
func (s *udpSocket) SetWriteDeadline(t time.Time) error { return s.conn.SetWriteDeadline(t) }
func (s *udpSocket) LocalAddr() netip.AddrPort          { return s.local }
func (s *udpSocket) Close() error                       { return s.conn.Close() }
