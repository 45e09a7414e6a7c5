package share_test

import (
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/app/share"
	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// quarter makes players 50 ms of round trip apart.
var quarter = simnet.Link{Delay: 12500 * time.Microsecond}

var presets = must(share.LoadPresets(""))

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func mentions(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one that mentions %q", err, want)
	}
}

// settle gives whatever was sent the time to arrive.
func settle() {
	time.Sleep(1500 * time.Millisecond)
	synctest.Wait()
}

// A member is a computer with a tunnel, on which tests run games.
type member struct {
	*share.Tunnel
	t    *testing.T
	host *simnet.Host
	net  netio.Network
	ps   *processes
}

func join(t *testing.T, m *transport.Mesh, h *simnet.Host, acceptAll bool) member {
	ps := newProcesses()
	tun := must(share.Open(m, share.Config{Network: h.Network(), Presets: presets, AcceptAll: acceptAll, Programs: ps}))
	t.Cleanup(func() { tun.Close() })
	return member{tun, t, h, netio.Of(h.Network()), ps}
}

// play runs a test on n linked members, who accept every share.
func play(t *testing.T, n int, o meshtest.Options, test func(*testing.T, *meshtest.Group, []member)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		if o.Link == (simnet.Link{}) {
			o.Link = quarter
		}
		g := meshtest.Linked(t, n, o)
		var members []member
		for i, m := range g.Meshes {
			members = append(members, join(t, m, g.Hosts[i], true))
		}
		test(t, g, members)
	})
}

func (m member) try(typed string) (share.ID, error) {
	return m.Share(m.t.Context(), must(presets.Parse(typed)))
}

func (m member) share(typed string) share.ID {
	defer settle()
	return must(m.try(typed))
}

func (m member) sees(id share.ID) (share.Share, bool) {
	shares, _ := m.Shares()
	if i := slices.IndexFunc(shares, func(s share.Share) bool { return s.ID == id }); i >= 0 {
		return shares[i], true
	}
	return share.Share{}, false
}

func (m member) view(id share.ID) share.Share {
	m.t.Helper()
	s, ok := m.sees(id)
	if !ok {
		m.t.Fatal("the share is not listed")
	}
	return s
}

func (m member) local(id share.ID) netip.AddrPort { return m.view(id).Ports[0].Local }

func (m member) dial(id share.ID) netio.TCPConn {
	conn := must(m.net.DialTCP(m.t.Context(), m.local(id)))
	m.t.Cleanup(func() { conn.Close() })
	return conn
}

// serve runs a TCP game.
func (m member) serve(port uint16, handle func(netio.TCPConn)) net.Listener {
	return m.serveAt(netio.AnyPort(port), handle)
}

func (m member) serveAt(at netip.AddrPort, handle func(netio.TCPConn)) net.Listener {
	l := must(m.net.ListenTCP(at))
	m.t.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				defer conn.Close()
				handle(conn.(netio.TCPConn))
			}()
		}
	}()
	return l
}

func echo(conn netio.TCPConn) { _, _ = io.Copy(conn, conn) }

func echoes(conn net.Conn) bool {
	_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
	_, _ = io.WriteString(conn, "ping")
	got := make([]byte, 4)
	_, _ = io.ReadFull(conn, got)
	return string(got) == "ping"
}

type socket struct{ netio.UDPConn }

func udpOn(t *testing.T, h *simnet.Host, port uint16) socket {
	conn := must(netio.Of(h.Network()).ListenUDP(netip.AddrPortFrom(netip.IPv4Unspecified(), port), netio.UDPOptions{Shared: true}))
	t.Cleanup(func() { conn.Close() })
	return socket{conn}
}

func (m member) udp(port uint16) socket { return udpOn(m.t, m.host, port) }

func (m member) udpAt(at string) socket {
	conn := must(m.net.ListenUDP(netip.MustParseAddrPort(at), netio.UDPOptions{}))
	m.t.Cleanup(func() { conn.Close() })
	return socket{conn}
}

func (s socket) say(text string, to netip.AddrPort) { _ = s.WriteTo([]byte(text), to) }

// hear returns the next datagram, or a zero sender if none comes.
func (s socket) hear() (string, netip.AddrPort) {
	buf := make([]byte, 1<<16)
	_ = s.SetReadDeadline(time.Now().Add(time.Second))
	n, from, _ := s.ReadFrom(buf)
	return string(buf[:n]), from
}

func (s socket) silent() bool {
	_, from := s.hear()
	return !from.IsValid()
}
