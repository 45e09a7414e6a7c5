package share

import (
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/app/share/internal/pipe"
	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// A scene is a tunnel, and a peer whose messages the test writes by hand.
type scene struct {
	*Tunnel
	t        *testing.T
	group    *meshtest.Group
	channels [channelCount]*transport.Channel // the peer's
	local    atomic.Int32                     // datagrams that the tunnel sent to its own computer
}

func withScene(t *testing.T, test func(*testing.T, *scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{t: t, group: meshtest.Linked(t, 3, meshtest.Options{})}
		presets, _ := LoadPresets("")
		s.Tunnel, _ = Open(s.group.Meshes[0], Config{Network: s.group.Hosts[0].Network(), Presets: presets})
		defer s.Close()
		for i, spec := range channelSpecs {
			s.channels[i], _ = s.group.Meshes[1].Open(spec.name, spec.options)
		}
		s.group.Net.Tap(func(p simnet.Packet) {
			if p.To.Addr().IsLoopback() {
				s.local.Add(1)
			}
		})
		test(t, s)
	})
}

func (s *scene) send(channel int, messages ...[]byte) {
	for _, m := range messages {
		if err := s.channels[channel].Send(s.t.Context(), s.mesh.Key(), m); err != nil {
			s.t.Fatal(err)
		}
	}
	time.Sleep(time.Second)
}

func (s *scene) only() Share {
	shares, _ := s.Shares()
	return shares[0]
}

// door counts the connections to a TCP port, and reads nothing from them.
func (s *scene) door(port uint16) *atomic.Int32 {
	l, _ := s.computer.ListenTCP(netio.AnyPort(port))
	s.t.Cleanup(func() { l.Close() })
	var conns atomic.Int32
	go func() {
		for _, err := l.Accept(); err == nil; _, err = l.Accept() {
			conns.Add(1)
		}
	}()
	return &conns
}

func TestOnlySharedPortsAreReachableAndOnlyFromASeat(t *testing.T) {
	withScene(t, func(t *testing.T, s *scene) {
		shared, private := s.door(3979), s.door(8080)
		id, _ := s.Share(t.Context(), Game{Ports: []Port{{TCP, 3979}, {UDP, 8080}}})
		knock := func(k kind, stream, share uint32, port uint16) {
			s.send(promptChannel, frame{kind: k, fromGuest: true, id: stream, share: share, port: port}.appendTo(nil))
		}
		knock(kindOpen, 1, id.Number, 8080)
		knock(kindOpen, 2, id.Number+1, 3979)
		knock(kindDatagram, 3, id.Number, 3979)
		knock(kindOpen, 4, id.Number, 3979)
		s.group.Members[1].Seat = transport.NoSeat
		_ = s.mesh.SetMembers(s.group.Members)
		knock(kindOpen, 5, id.Number, 3979)
		knock(kindDatagram, 6, id.Number, 8080)
		if shared.Load() != 1 || private.Load() != 0 || s.local.Load() != 0 || s.only().Traffic.Connections != 0 {
			t.Errorf("%d connections to the shared port, %d to the private one, %d datagrams", shared.Load(), private.Load(), s.local.Load())
		}
	})
}

func TestSpectatorsRequestsAreRefusedWhereTheyArrive(t *testing.T) {
	withScene(t, func(t *testing.T, s *scene) {
		door := s.door(3979)
		id, _ := s.Share(t.Context(), Game{Ports: []Port{{TCP, 3979}, {UDP, 3979}}})
		knock := func(k kind, flow uint32) {
			s.send(promptChannel, frame{kind: k, fromGuest: true, id: flow, share: id.Number, port: 3979}.appendTo(nil))
		}
		knock(kindOpen, 1)
		knock(kindDatagram, 2)
		s.group.Members[1].Spectator = true
		_ = s.mesh.SetMembers(s.group.Members)
		knock(kindDatagram, 2)
		knock(kindOpen, 3)
		knock(kindDatagram, 4)
		if open := s.only().Traffic.Connections; door.Load() != 1 || s.local.Load() != 1 || open != 0 {
			t.Errorf("%d connections and %d datagrams got in, want one of each from before; %d are open", door.Load(), s.local.Load(), open)
		}
	})
}

func TestAnOpenFlowReachesNoPortThatHasNotAnsweredIt(t *testing.T) {
	withScene(t, func(t *testing.T, s *scene) {
		id, _ := s.Share(t.Context(), Game{Ports: []Port{{UDP, 7000}}})
		for _, port := range []uint16{7000, 53, 7001} {
			s.send(datagramChannel, frame{kind: kindDatagram, fromGuest: true, id: 1, share: id.Number, port: port}.appendTo(nil))
		}
		if s.local.Load() != 1 {
			t.Errorf("%d datagrams got in, want only the first", s.local.Load())
		}
	})
}

func TestSendingPastTheCreditEndsTheConnection(t *testing.T) {
	for _, size := range []int{0, pipe.MaxPiece} {
		withScene(t, func(t *testing.T, s *scene) {
			s.door(3979)
			id, _ := s.Share(t.Context(), Game{Ports: []Port{{TCP, 3979}}})
			s.send(promptChannel, frame{kind: kindOpen, fromGuest: true, share: id.Number, port: 3979}.appendTo(nil))
			var pieces [][]byte
			for i := range pipe.FirstWindow/(size+pipe.PieceCost) + 2 { // Piece 0 never comes, so none can be delivered.
				pieces = append(pieces, frame{kind: kindData, fromGuest: true, number: uint64(i + 1), data: make([]byte, size)}.appendTo(nil))
			}
			s.send(promptChannel, pieces[2:]...)
			within := s.only().Traffic.Connections
			s.send(promptChannel, pieces[:2]...)
			if past := s.only().Traffic.Connections; within != 1 || past != 0 {
				t.Errorf("pieces of %d bytes: %d connections within the credit, %d past it", size, within, past)
			}
		})
	}
}

func TestSharerReachesNothingThatItsGuestDidNotAccept(t *testing.T) {
	withScene(t, func(t *testing.T, s *scene) {
		offer := func(port uint16) {
			s.send(offersChannel, encodeOffers(&hosted{share: share{name: "\x1b[2JGame"}, routes: []route{{Port: Port{TCP, port}, open: true}}}))
		}
		announce := func(to string, payload string) {
			a := netip.MustParseAddrPort(to)
			ip := a.Addr().As4()
			id := uint32(ip[0])<<24 | uint32(ip[1])<<16 | uint32(ip[2])<<8 | uint32(ip[3])
			s.send(datagramChannel, frame{kind: kindAnnouncement, id: id, port: a.Port(), data: []byte(payload)}.appendTo(nil))
		}
		const sound = "[AD]25565[/AD]"
		offer(25565)
		announce("224.0.2.60:4445", sound)
		if err := s.Accept(s.only().ID); err != nil || s.only().Name[0] == 0x1b {
			t.Fatalf("%q: %v", s.only().Name, err)
		}
		announce("224.0.2.60:5353", sound)
		announce("224.0.2.60:4445", "[AD]8080[/AD]")
		announce("224.0.2.60:4445", sound+"[AD]8080[/AD]")
		s.send(datagramChannel, frame{kind: kindDatagram, port: 5353}.appendTo(nil))
		announce("224.0.2.60:4445", sound)
		if s.local.Load() != 1 {
			t.Errorf("%d datagrams reached the guest's computer, want only the last", s.local.Load())
		}
		if offer(8080); s.only().Accepted || s.computer.ServesTCP(netip.MustParseAddrPort("127.0.0.1:8080")) || s.computer.ServesTCP(netip.MustParseAddrPort("127.0.0.1:25565")) {
			t.Error("the acceptance outlived a change of ports")
		}
	})
}
