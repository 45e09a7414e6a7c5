package lobby

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/server/servertest"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

func TestFourPlayersBehindNATsLinkDirectlyByID(t *testing.T) {
	simulate(t, func(w *world) {
		all := w.party(4, w.server().URL, HostOptions{})
		time.Sleep(5 * time.Second)
		for i, p := range all {
			equal(w, "seat", p.now().Me().Seat, transport.Seat(i))
			peers, _ := p.Mesh().Peers()
			for _, peer := range peers {
				equal(w, "path", peer.Path, transport.PathDirect)
			}
		}
	})
}

func TestAnIDIsTheSameHoweverItIsTyped(t *testing.T) {
	simulate(t, func(w *world) {
		server := w.server().URL
		ada := w.player("Ada", w.net.AddHost(simnet.PortRestricted, wan))
		ada.c.Server = server
		ada.host(HostOptions{ID: "Café Night", Seats: 16})
		for _, typed := range []string{"café night", "  CAFÉ-NIGHT\n", "Cafe\u0301 Ｎight"} {
			w.remote("Far", simnet.PortRestricted, server).join(typed)
			w.player("Near", ada.computer.Site().AddHost()).join(typed)
		}
		equal(w, "members", len(ada.now().Members), 7)
	})
}

func TestAServerURLIsForgiving(t *testing.T) {
	simulate(t, func(w *world) {
		server := w.server().URL
		bare := strings.TrimPrefix(server, "http://")
		ada := w.remote("Ada", simnet.PortRestricted, bare).host(HostOptions{ID: "ada@home"})
		equal(w, "Reach", ada.now().Reach, ReachRegistered)
		equal(w, "the invite's server", ServerOf(ada.now().Invite), server)
		w.agree(ada,
			w.remote("Bob", simnet.PortRestricted, server+"/").join("ada@home"),
			w.remote("Cy", simnet.PortRestricted, "").join("ada@home@"+bare+"/"))
	})
}

func TestAnInviteJoinsHoweverItIsPasted(t *testing.T) {
	simulate(t, func(w *world) {
		ada := w.remote("Ada", simnet.FullCone, "").host(HostOptions{})
		v := ada.now().Invite
		equal(w, "Reach", ada.now().Reach, ReachLocal)
		for _, pasted := range []string{
			v[:40] + "\r\n" + v[40:80] + "\n> " + v[80:], `"` + v + `"`, "<" + v + ">",
			"[20:15] Ada: get Muster: it's free. Then use " + v + " and hurry",
		} {
			equal(w, "IsInvite", IsInvite(pasted), true)
			w.remote("Bob", simnet.PortRestricted, "").join(pasted)
		}
		w.remote("Cy", simnet.PortRestricted, "").refused(v[:len(v)-1], ErrBadInvite, "invite is incomplete or damaged")
	})
}

func TestAnInviteWorksThroughItsServerOrWithoutIt(t *testing.T) {
	simulate(t, func(w *world) {
		server := w.server()
		hidden := w.remote("Ada", simnet.PortRestricted, server.URL).host(HostOptions{})
		open := w.remote("Bob", simnet.Public, server.URL).host(HostOptions{})
		w.agree(hidden, w.remote("Cy", simnet.PortRestricted, "").join(hidden.now().Invite))
		server.Close()
		w.agree(open, w.remote("Dee", simnet.PortRestricted, "").join(open.now().Invite))
		w.remote("Eve", simnet.PortRestricted, server.URL).refused(open.now().ID, ErrServer)
	})
}

func TestJoinByAddressOrName(t *testing.T) {
	simulate(t, func(w *world) {
		ada := w.remote("Ada", simnet.Public, "").host(HostOptions{Open: true})
		addr := ada.computer.Addr()
		w.net.SetName("ada.example.org", addr)
		w.net.SetName("adas-pc", addr)
		for _, target := range []string{addr.String(), addr.String() + ":49094", "ada.example.org", "adas-pc", "adas-pc:49094"} {
			w.player("Bob", w.net.AddHost(simnet.PortRestricted, wan)).join(target)
		}
		cy := w.remote("Cy", simnet.PortRestricted, "")
		cy.refused("nowhere.example.org", ErrNotFound)
		err := cy.tryJoin(addr.String()+":9", JoinOptions{Timeout: 3 * time.Second})
		w.is(err, ErrUnreachable)
		w.mentions(err, addr.String()+":9")
	})
}

func TestEachRefusalHasItsOwnMessageAtOnce(t *testing.T) {
	simulate(t, func(w *world) {
		server := w.server().URL
		ada := w.remote("Ada", simnet.Public, server)
		ada.c.Password = "sésame"
		s := ada.host(HostOptions{Seats: 2}).now()
		guest := func(password string) *player {
			p := w.remote("Bob", simnet.PortRestricted, server)
			p.c.Password = password
			return p
		}
		targets := []string{s.ID, s.Invite, ada.computer.Addr().String()}
		for _, target := range targets {
			guest("").refused(target, ErrPasswordNeeded)
			guest("sesame").refused(target, ErrWrongPassword)
			newer := guest("")
			newer.c.Rules = "2"
			newer.refused(target, ErrVersion, `"1"`, `"2"`)
		}
		chess := guest("")
		chess.c.App = "chess"
		chess.refused(s.Invite, ErrOtherGame)
		chess.refused(targets[2], ErrOtherGame)
		guest("").refused("no-such-game", ErrNotFound, "no-such-game")

		bob := guest("se\u0301same").join(s.ID)
		w.ok(ada.SetPassword(w.Context(), ""))
		guest("").refused(s.ID, ErrFull)
		w.start(ada, bob)
		guest("").refused(s.ID, ErrRunning)
		w.ok(guest("").tryJoin(s.ID, JoinOptions{Spectate: true}))
	})
}

func TestAnotherLobbyVersionIsNamed(t *testing.T) {
	simulate(t, func(w *world) {
		ada := w.remote("Ada", simnet.Public, "").host(HostOptions{})
		c, err := w.remote("Bob", simnet.Public, "").c.checked()
		w.ok(err)
		future, err := transport.Listen(w.Context(), c.Transport)
		w.ok(err)
		defer future.Close()
		for want, hello := range map[error][]byte{ErrVersion: room.Encode(&room.Hello{Version: 7}), ErrInvalid: {0xff}} {
			_, err = future.Dial(w.Context(), ada.Mesh().Contact(), transport.DialOptions{Hello: hello})
			if w.is(dialError(err), want); errors.Is(want, ErrVersion) {
				w.mentions(dialError(err), "version 2", "have 7")
			}
		}
	})
}

func TestThePasswordIsNeverOnTheWireAndGuessesAreThrottled(t *testing.T) {
	simulate(t, func(w *world) {
		const password = "correct horse"
		var mu sync.Mutex
		var wire []byte
		w.net.Tap(func(p simnet.Packet) { mu.Lock(); wire = append(wire, p.Data...); mu.Unlock() })
		ada, bob, cy := w.remote("Ada", simnet.Public, ""), w.remote("Bob", simnet.Public, ""), w.remote("Cy", simnet.Public, "")
		ada.c.Password, bob.c.Password, cy.c.Password = password, "guess", password
		v := ada.host(HostOptions{}).now().Invite
		for range 5 {
			bob.refused(v, ErrWrongPassword)
		}
		bob.c.Password = password
		bob.refused(v, ErrThrottled)
		cy.join(v)
		time.Sleep(5 * time.Second)
		w.agree(ada, cy, bob.join(v))

		var stretched []byte
		ada.inspect(func(v room.View) { stretched = v.Room.Password })
		mu.Lock()
		defer mu.Unlock()
		for _, secret := range [][]byte{[]byte(password), stretched} {
			if bytes.Contains(wire, secret) {
				w.Errorf("%x was sent in the clear", secret)
			}
		}
	})
}

func TestALANOnlyGameKeepsToItsLAN(t *testing.T) {
	simulate(t, func(w *world) {
		site := w.net.AddSite(simnet.SiteOptions{Kind: simnet.Public, Link: wan})
		server := w.server().URL
		ada, bob := w.player("Ada", site.AddHost()), w.player("Bob", site.AddHost())
		ada.c.LANOnly, ada.c.Server, bob.c.LANOnly = true, server, true
		w.agree(ada.host(HostOptions{}), bob.join(ada.now().Invite))
		time.Sleep(time.Minute)
		equal(w, "traffic to the internet", site.Counters(), simnet.Counters{})
		w.is(w.remote("Cy", simnet.Public, "").tryJoin(ada.now().Invite, JoinOptions{}), ErrUnreachable)
		bob.refused("other@"+server, ErrLANOnly)
	})
}

func TestAnIDIsKeptAliveAndFreedOnExit(t *testing.T) {
	simulate(t, func(w *world) {
		machine := w.net.AddServer()
		server := servertest.Start(w.T, machine.Network())
		ada := w.remote("Ada", simnet.PortRestricted, server.URL).host(HostOptions{ID: "Friday"})
		bob := w.remote("Bob", simnet.PortRestricted, server.URL)
		time.Sleep(10 * time.Minute)
		w.is(bob.tryHost(HostOptions{ID: "friday"}), ErrIDTaken)

		server.Close()
		ada.until("offline", func(s State) bool { return s.Reach == ReachOffline })
		servertest.Start(w.T, machine.Network())
		ada.until("registered again", func(s State) bool { return s.Reach == ReachRegistered })
		w.ok(bob.join("friday").Close())

		invite := ada.now().Invite
		w.agree(ada)
		w.ok(ada.Close())
		bob.refused("friday", ErrNotFound)
		w.is(bob.tryJoin(invite, JoinOptions{}), ErrNotFound)
		equal(w, "Reach", bob.host(HostOptions{ID: "friday"}).now().Reach, ReachRegistered)
	})
}

func TestAHostWhoCrashedAloneGetsItsIDBackAtOnce(t *testing.T) {
	simulate(t, func(w *world) {
		server := w.server().URL
		ada := w.remote("Ada", simnet.PortRestricted, server).host(HostOptions{ID: "Friday"})
		ada.crash()
		w.agree(ada.host(HostOptions{ID: "Friday"}), w.remote("Bob", simnet.PortRestricted, server).join("friday"))
	})
}

func TestJoinStopsWithItsContext(t *testing.T) {
	simulate(t, func(w *world) {
		ctx, cancel := context.WithCancel(w.Context())
		time.AfterFunc(time.Second, cancel)
		began := time.Now()
		_, err := Join(ctx, w.remote("Bob", simnet.Public, "").c, "198.51.100.77", JoinOptions{})
		w.is(err, context.Canceled)
		equal(w, "the time taken", time.Since(began), time.Second)
	})
}

func TestBadOptionsNameTheirLimit(t *testing.T) {
	simulate(t, func(w *world) {
		ada := w.remote("Ada", simnet.Public, "")
		long := strings.Repeat("é", 65)
		for _, c := range []struct {
			options HostOptions
			word    string
		}{
			{HostOptions{ID: long}, "64"}, {HostOptions{Title: long}, "64"}, {HostOptions{ID: "10.0.0.1"}, "game ID"},
			{HostOptions{Seats: 33}, "32"}, {HostOptions{Seats: -1}, "32"}, {HostOptions{Public: true}, "address server"},
			{HostOptions{Settings: Settings{Data: make([]byte, MaxSettings+1)}}, "4096"},
		} {
			err := ada.tryHost(c.options)
			w.is(err, ErrInvalid)
			w.mentions(err, c.word)
		}
		ada.c.Name = long
		w.mentions(ada.tryHost(HostOptions{}), "32")
	})
}
