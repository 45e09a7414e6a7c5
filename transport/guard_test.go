package transport_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/simnet"
)

func rawSocket(t *testing.T, network transport.Network, bind netip.Addr) netio.UDPConn {
	t.Helper()
	conn, err := netio.Of(network).ListenUDP(netip.AddrPortFrom(bind, 0), netio.UDPOptions{})
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// halfOpen returns a valid initiation, from a player who will never be heard of again.
func halfOpen(t *testing.T, to transport.Key) []byte {
	t.Helper()
	request := handshake.Request{Purpose: handshake.Dial, Greeting: handshake.Greeting{Offer: punch.Offer{Serial: 1}.Append(nil)}}
	i, err := handshake.Initiate(handshake.NewStatic(), to, request)
	must(t, err)
	return i.Packet
}

// junk returns random bytes, which mostly begin as one of Muster's packets would.
func junk(rng *rand.Rand) []byte {
	b := make([]byte, rng.IntN(1400))
	for i := range b {
		b[i] = byte(rng.Uint32())
	}
	if len(b) > 6 && rng.IntN(4) > 0 {
		b[0] = 0xC0 + byte(rng.IntN(40))
		copy(b[1:], "MSTR\x01"[:rng.IntN(6)])
	}
	return b
}

func TestUnprovenAddressIsNeverSentMoreThanItSent(t *testing.T) {
	for name, answer := range map[string]func(*transport.Request){
		"admitted": func(r *transport.Request) { _ = r.Admit(make([]byte, transport.MaxHello)) },
		"refused":  func(r *transport.Request) { r.Refuse(1, string(bytes.Repeat([]byte("x"), 999))) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, 1)
				host := w.playerAt(w.AddSite(simnet.SiteOptions{Kind: simnet.Public, IPv6: true}).AddHost())
				must(t, host.SetInfo(make([]byte, transport.MaxInfo)))
				serve(t, host.Mesh, answer)
				initiation, rng := halfOpen(t, host.Key()), rand.New(rand.NewPCG(1, 1))
				knock, query := handshake.AppendKnock(nil, handshake.Cookie{}, initiation), handshake.AppendQuery(nil, handshake.Nonce{})
				misdirected := handshake.AppendKnock(nil, handshake.Cookie{}, halfOpen(t, transport.NewIdentity().Key()))
				answered := 0
				for _, packet := range [][]byte{knock, knock, misdirected, query, query[:20], knock[:200], initiation, junk(rng)} {
					victim := w.AddHost(simnet.Public, wan)
					must(t, rawSocket(t, victim.Network(), netip.Addr{}).WriteTo(packet, host.gather(t).Addrs[0]))
					time.Sleep(4 * time.Second)
					c := victim.Counters()
					if answered += min(c.ReceivedPackets, 1); c.ReceivedBytes > c.SentBytes {
						t.Errorf("%d bytes beginning %x were answered with %d", c.SentBytes, packet[0], c.ReceivedBytes)
					}
				}
				if answered != 4 {
					t.Errorf("%d packets were answered, want the first four", answered)
				}
			})
		})
	}
}

func TestAnotherProtocolVersionIsToldAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		future, guest := w.AddHost(simnet.Public, wan), w.player(simnet.Public)
		conn, key := rawSocket(t, future.Network(), netip.Addr{}), transport.NewIdentity().Key()
		go func() {
			buf := make([]byte, 1500)
			n, from, _ := conn.ReadFrom(buf)
			_, initiation, _ := handshake.ParseKnock(buf[:n])
			mac, _ := handshake.Screen(key, initiation)
			_ = conn.WriteTo(handshake.Notice{Kind: handshake.NoticeVersion, Version: 9, Echo: mac}.Append(nil), from)
		}()
		contact := transport.Contact{Key: key, Addrs: []netip.AddrPort{netip.AddrPortFrom(future.Addr(), conn.LocalAddr().Port())}}
		_, err := guest.Dial(within(t, 60*time.Millisecond), contact, transport.DialOptions{})
		if got, ok := errors.AsType[*transport.MismatchError](err); !ok || *got != (transport.MismatchError{What: "protocol", Ours: "2", Theirs: "9"}) {
			t.Errorf("got %v", err)
		}
	})
}

func TestReplayedPacketsChangeNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		host, a, b := w.player(simnet.Public), w.player(simnet.Public), w.player(simnet.Public)
		type sent struct {
			data []byte
			to   netip.AddrPort
		}
		var recording []sent
		w.Tap(func(p simnet.Packet) { recording = append(recording, sent{slices.Clone(p.Data), p.To}) })
		admitAll(t, host.Mesh)
		_, err := a.Dial(t.Context(), host.Contact(), transport.DialOptions{})
		must(t, err)
		gathering(t, host, a, b)
		stop := talk(t, tick, host, a, b)
		time.Sleep(time.Second)
		w.Tap(nil)
		time.Sleep(20 * time.Second)
		host.ForgetInitiations()
		before, _ := host.Peers()
		conn := rawSocket(t, w.AddHost(simnet.Public, simnet.Link{}).Network(), netip.Addr{})
		for _, p := range recording {
			must(t, conn.WriteTo(p.data, p.to))
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Second)
		after, _ := host.Peers()
		same := slices.EqualFunc(before, after, func(a, b transport.Peer) bool { return a.Epoch == b.Epoch && a.Addr == b.Addr })
		if gap, stats := stop(), host.Stats(); !same || gap > 150*time.Millisecond || stats.Replayed == 0 || stats.Unauthentic == 0 {
			t.Errorf("peers %v became %v, with a gap of %v and counters %+v", before, after, gap, stats)
		}
	})
}

func TestPlayerJoinsThroughAFloodOfHandshakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		host, guest := w.player(simnet.Public), w.player(simnet.PortRestricted)
		serve(t, host.Mesh, func(r *transport.Request) {
			if string(r.Hello) == "sesame" {
				must(t, r.Admit(nil))
			}
		})
		conn, to := rawSocket(t, w.AddHost(simnet.Public, wan).Network(), netip.Addr{}), host.gather(t).Addrs[0]
		var flood sync.WaitGroup
		flood.Go(func() {
			for range 600 {
				must(t, conn.WriteTo(handshake.AppendKnock(nil, handshake.Cookie{}, halfOpen(t, host.Key())), to))
				time.Sleep(2 * time.Millisecond)
			}
		})
		time.Sleep(503 * time.Millisecond)
		_, err := guest.Dial(within(t, 200*time.Millisecond), host.Contact(), transport.DialOptions{Hello: []byte("sesame")})
		must(t, err)
		flood.Wait()
		if peers, _, requests, _ := host.Holdings(); peers != 1 || requests > 50 || host.Stats().RateLimited < 500 {
			t.Errorf("the host holds %d peers and %d requests; %+v", peers, requests, host.Stats())
		}
	})
}

// This test runs on the real clock and real sockets, all of them its own, on loopback.
func TestFloodOnLoopbackLeavesMemoryFlatAndAMatchUnharmed(t *testing.T) {
	loopback := netip.MustParseAddr("127.0.0.1")
	var players []player
	for range 3 {
		m, err := transport.Listen(t.Context(), transport.Config{Bind: loopback, Port: transport.AnyPort, LANOnly: true, Timeout: time.Minute})
		must(t, err)
		t.Cleanup(func() { m.Close() })
		players = append(players, player{Mesh: m})
	}
	host := players[0]
	gathering(t, players...)
	stop := talk(t, tick, players...)
	conn, to, rng := rawSocket(t, transport.Network{}, loopback), host.Contact().Addrs[0], rand.New(rand.NewPCG(1, 2))
	var packets [][]byte
	for range 300 {
		packets = append(packets, junk(rng), handshake.AppendKnock(nil, handshake.Cookie{}, halfOpen(t, host.Key())))
	}
	flood := func() (heap int64) {
		for i := range 10_000 {
			must(t, conn.WriteTo(packets[rng.IntN(len(packets))], to))
			if i%100 == 0 {
				time.Sleep(time.Millisecond) // or the kernel would drop it all unread
			}
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	first := flood()
	flood()
	// Kept, the 20,000 packets would take 15 MB. The door's bounded tables take less than this when full.
	if grown := flood() - first; grown > 2<<20 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	stop()
	if stats := host.Stats(); stats.Malformed == 0 || stats.Unauthentic == 0 || stats.RateLimited == 0 {
		t.Errorf("counters %+v", stats)
	}
}

func TestPeerThatSendsFalseAcksIsDisconnectedAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		host, honest, liar := w.player(simnet.Public), w.player(simnet.Public), w.player(simnet.Public)
		gathering(t, host, honest, liar)
		stop := talk(t, tick, host, honest)
		time.Sleep(time.Second)
		liar.SendFalseAck(host.Key())
		time.Sleep(20 * time.Second)
		p, _ := host.Peer(liar.Key())
		violation, ok := errors.AsType[*transport.ViolationError](p.Err)
		if !ok || p.State != transport.Down || violation.Reason == "" {
			t.Fatalf("the liar is %v: %v", p.State, p.Err)
		}
		p, _ = liar.Peer(host.Key())
		if goodbye, ok := errors.AsType[*transport.GoodbyeError](p.Err); !ok || goodbye.Reason != violation.Reason {
			t.Errorf("the liar was told %v", p.Err)
		}
		if gap := stop(); gap > 100*time.Millisecond {
			t.Errorf("the others saw a gap of %v", gap)
		}
	})
}

// FuzzMesh gives a linked mesh the input as a datagram, as a signal, and as an admitted peer's control message.
func FuzzMesh(f *testing.F) {
	somewhere := []netip.AddrPort{netip.MustParseAddrPort("203.0.113.200:1")}
	f.Add(punch.Probe{Flags: punch.Nominated | punch.TimedOut | punch.ViaServer, Challenge: 1, Echo: 2, Seen: somewhere[0]}.Append(nil))
	for mapping := range punch.Blocked {
		f.Add(punch.Offer{
			Serial: 100, Round: 17, Flags: punch.Opened | punch.WantAck, Addrs: somewhere, Relays: somewhere,
			Endpoint: punch.Endpoint{Public: somewhere[0], Mapping: mapping, Step: -3},
		}.Append(nil))
	}
	f.Add(handshake.AppendQuery(nil, handshake.Nonce{1}))
	f.Add([]byte("\xc8tagtagtapacket"))
	f.Fuzz(func(t *testing.T, input []byte) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, 1)
			host, honest, other := w.player(simnet.Public), w.player(simnet.Public), w.player(simnet.Public)
			gathering(t, host, honest, other)
			stop := talk(t, tick, host, honest)
			input = input[:min(len(input), 1400)]
			must(t, rawSocket(t, other.host.Network(), netip.Addr{}).WriteTo(input, host.Contact().Addrs[0]))
			_ = host.ReceiveSignal(input, "")
			other.SendControl(host.Key(), input)
			time.Sleep(2 * time.Second)
			stop()
		})
	})
}
