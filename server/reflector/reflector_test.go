package reflector_test

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/stun/v4"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/internal/stunreply"
	"github.com/muster/muster/server/limit"
	"github.com/muster/muster/server/reflector"
	"github.com/muster/muster/transport/simnet"
)

const port, burst = 3478, 20

// A rig is a reflector, and a client with a public address.
type rig struct {
	*testing.T
	config reflector.Config
	server *reflector.Reflector
	client netio.UDPConn
}

func withRig(t *testing.T, addresses int, shared bool, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		inet := simnet.New(1)
		h, pc := inet.AddServer(), inet.AddServer()
		r := &rig{T: t, config: reflector.Config{
			Network: h.Network(), Port: port, Rate: limit.NewRate(1, burst), Counters: &reflector.Counters{}, Shared: shared,
		}}
		for _, a := range h.Addrs()[:addresses] {
			r.config.IPs = append(r.config.IPs, reflector.IP{Public: a, Local: a})
		}
		servers, err := reflector.Listen(r.config)
		if err == nil {
			r.client, err = netio.Of(pc.Network()).ListenUDP(netip.AddrPortFrom(pc.Addr(), 0), netio.UDPOptions{})
		}
		if err != nil {
			t.Fatal(err)
		}
		r.server = servers[0]
		defer r.server.Close()
		test(r)
	})
}

func (r *rig) at(ip, next int) netip.AddrPort {
	return netip.AddrPortFrom(r.config.IPs[ip].Public, uint16(port+next))
}

// ask returns the answer to a binding request and its source, or nil.
func (r *rig) ask(to netip.AddrPort, change byte) (*stun.Message, netip.AddrPort) {
	_ = r.client.WriteTo(stun.MustBuild(stun.TransactionID, stun.BindingRequest,
		stun.RawAttribute{Type: stun.AttrChangeRequest, Value: []byte{0, 0, 0, change}}).Raw, to)
	_ = r.client.SetReadDeadline(time.Now().Add(10 * time.Millisecond))
	b := make([]byte, 1500)
	n, from, err := r.client.ReadFrom(b)
	if m := (&stun.Message{Raw: b[:n]}); err == nil && m.Decode() == nil {
		return m, from
	}
	return nil, from
}

func TestEachOfFourSocketsAnswersFromTheOneThatIsAskedFor(t *testing.T) {
	withRig(t, 2, false, func(r *rig) {
		for i := range 4 {
			ip, next := i/2, i%2
			for change, want := range map[byte]netip.AddrPort{
				0: r.at(ip, next), stunreply.ChangePort: r.at(ip, 1-next), stunreply.ChangeIP: r.at(1-ip, next),
				stunreply.ChangeIP | stunreply.ChangePort: r.at(1-ip, 1-next),
			} {
				var mapped stun.XORMappedAddress
				var other stun.OtherAddress
				m, from := r.ask(r.at(ip, next), change)
				if m == nil || m.Parse(&mapped, &other) != nil || from != want ||
					mapped.String() != r.client.LocalAddr().String() || other.String() != r.at(1-ip, 1-next).String() {
					r.Errorf("%v with change %d: %v from %v, naming %v", r.at(ip, next), change, mapped, from, other)
				}
			}
		}
	})
}

func TestOneAddressOffersNoDiscovery(t *testing.T) {
	withRig(t, 1, false, func(r *rig) {
		if m, _ := r.ask(r.at(0, 0), 0); m == nil || m.Type != stun.BindingSuccess || m.Contains(stun.AttrOtherAddress) {
			r.Errorf("a plain request got %v", m)
		}
		if m, _ := r.ask(r.at(0, 0), stunreply.ChangePort); m == nil || m.Type != stun.BindingError {
			r.Errorf("a request for another port got %v", m)
		}
	})
}

func TestFloodAndGarbageGetNoAnswerAndAreCounted(t *testing.T) {
	withRig(t, 1, false, func(r *rig) {
		_ = r.client.WriteTo([]byte("hello"), r.at(0, 0))
		answers := 0
		for range burst + 5 {
			if m, _ := r.ask(r.at(0, 0), 0); m != nil {
				answers++
			}
		}
		if c := r.config.Counters; answers != burst || c.Answered.Load() != burst || c.Limited.Load() != 5 || c.Malformed.Load() != 1 {
			r.Errorf("%d answers; counted %d answered, %d limited, %d malformed", answers, c.Answered.Load(), c.Limited.Load(), c.Malformed.Load())
		}
	})
}

func TestSharedSocketHandsOnWhatIsNoBindingRequest(t *testing.T) {
	withRig(t, 1, true, func(r *rig) {
		handed := make(chan string, 2)
		go func() {
			b := make([]byte, 1500)
			n, _, _ := r.server.ReadOther(b)
			handed <- string(b[:n])
			_, _, err := r.server.ReadOther(b)
			handed <- fmt.Sprint(errors.Is(err, net.ErrClosed))
		}()
		m, _ := r.ask(r.at(0, 0), 0)
		_ = r.client.WriteTo([]byte("for TURN"), r.at(0, 0))
		first := <-handed
		if r.server.Close(); m == nil || first != "for TURN" || <-handed != "true" {
			r.Errorf("answered %v, and handed on %q", m, first)
		}
	})
}

func TestTakenPortIsNamedAndLeavesNoSocketOpen(t *testing.T) {
	withRig(t, 2, false, func(r *rig) {
		c := r.config
		c.Port-- // its second port is the rig's first
		if _, err := reflector.Listen(c); !errors.Is(err, netio.ErrAddrInUse) || !strings.Contains(err.Error(), "3478") {
			r.Errorf("got %v", err)
		}
		if _, err := netio.Of(c.Network).ListenUDP(r.at(0, -1), netio.UDPOptions{}); err != nil {
			r.Errorf("its first port was left open: %v", err)
		}
	})
}
