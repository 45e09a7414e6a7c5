package rendezvous

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/lab/faketracker"
	"github.com/muster/muster/server/servertest"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

func startTracker(t *testing.T, net *simnet.Internet) Venue {
	tracker, err := faketracker.Start(net.AddServer("tracker.example").Network())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tracker.Close)
	return Venue{Trackers: []string{fmt.Sprint("ws://tracker.example:", faketracker.Port)}}
}

// attend keeps a Set attending, as a lobby's loop does. The function that it returns changes the attendance.
func attend(t *testing.T, s *Set, a Attendance) func(Attendance) {
	next := make(chan Attendance)
	go func() {
		for {
			_, changed := s.Status()
			s.Attend(a)
			select {
			case a = <-next:
			case <-changed:
			case <-t.Context().Done():
				return
			}
		}
	}()
	return func(a Attendance) { next <- a }
}

func TestAGroupsHostsAreAllSeenOnEveryCarrier(t *testing.T) {
	for _, carrier := range []string{"LAN", "musterd", "tracker"} {
		t.Run(carrier, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				net, group := simnet.New(1), Group{1}
				c, computer := Config{NoDiscovery: true}, func() *simnet.Host { return net.AddHost(simnet.PortRestricted, simnet.Link{Delay: time.Millisecond}) }
				switch carrier {
				case "LAN":
					c.NoDiscovery, computer = false, net.AddLAN(simnet.LANOptions{}).AddHost
				case "musterd":
					c.Server = servertest.Start(t, net.AddServer().Network()).URL
				default:
					c.Venue = startTracker(t, net)
				}
				var mu sync.Mutex
				notes := []string{"nothing yet"}
				home := c
				home.App, home.Network, home.Logger = "test", computer().Network(), slog.New(slog.DiscardHandler)
				watcher := New(home, nil)
				t.Cleanup(watcher.Close)
				go watcher.Watch(t.Context(), Query{Group: group}, func(hosts []Lead, _ bool) {
					mu.Lock()
					defer mu.Unlock()
					notes = nil
					for _, host := range hosts {
						if notes = append(notes, string(host.Note)); carrier != "LAN" && len(host.Contact.Addrs) > 0 {
							t.Errorf("a watcher learned %v", host.Contact.Addrs)
						}
					}
					slices.Sort(notes)
				})
				sees := func(within time.Duration, want ...string) {
					t.Helper()
					time.Sleep(within)
					mu.Lock()
					defer mu.Unlock()
					if !slices.Equal(notes, want) {
						t.Fatalf("sees %q, want %q", notes, want)
					}
				}
				soon := map[string]time.Duration{"LAN": 2 * time.Second, "musterd": lastLook + 2*time.Second, "tracker": 4 * time.Second}[carrier]
				noting := func(a Attendance, g Group, note string) Attendance {
					advert := *a.Advert
					advert.Group, advert.Note, a.Advert = g, []byte(note), &advert
					return a
				}
				sees(time.Minute)

				machine := computer()
				ada, bob, other := newSet(t, computer(), c), newSet(t, machine, c), newSet(t, computer(), c)
				at := hosting(ada, c.Venue)
				change := attend(t, ada, noting(at, group, "Ada"))
				attend(t, bob, noting(hosting(bob, c.Venue), group, "Bob"))
				attend(t, other, noting(hosting(other, c.Venue), Group{2}, "Cy"))
				sees(soon, "Ada", "Bob")
				change(noting(at, group, "Ada, Dee"))
				sees(soon, "Ada, Dee", "Bob")
				machine.Crash()
				sees(lastAsk+10*time.Second, "Ada, Dee")

				// A lead is good for a dial.
				guest := newSet(t, computer(), c)
				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
				defer cancel()
				leads := make(chan Lead, 64)
				go guest.Watch(ctx, Query{Group: group}, func(hosts []Lead, _ bool) {
					for _, host := range hosts {
						leads <- host
					}
				})
				go func() {
					if request, err := ada.env.mesh.Accept(ctx); err == nil {
						request.Refuse(7, "")
					}
				}()
				lead := <-leads
				_, err := guest.env.mesh.Dial(ctx, lead.Contact, transport.DialOptions{Signaled: lead.Signaled})
				if refused, ok := err.(*transport.RefusedError); !ok || refused.Code != 7 { //nolint:errorlint // Dial does not wrap it
					t.Errorf("the dial ended with %v", err)
				}
				change(noting(at, Group{}, ""))
				sees(soon)
			})
		})
	}
}

func TestOnlyTheLobbysRightfulHostIsALeadForAnInvite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := simnet.New(1)
		c := Config{NoDiscovery: true, Venue: startTracker(t, net)}
		near := simnet.Link{Delay: time.Millisecond}
		host := newSet(t, net.AddHost(simnet.Public, simnet.Link{Delay: 50 * time.Millisecond}), c)
		rightful := hosting(host, c.Venue)
		// One holds an invite and no authority, and one the authority of an earlier term.
		for _, authority := range []*Advert{{Authority: throwaway()}, rightful.Advert} {
			impostor := newSet(t, net.AddHost(simnet.Public, near), c)
			a := hosting(impostor, c.Venue)
			a.Lobby, a.Advert.Lobby, a.Advert.Authority = rightful.Lobby, rightful.Lobby[:], authority.Authority
			impostor.Attend(a)
		}
		rightful.Advert.Authority = rightful.Advert.Authority.Revoke()
		host.Attend(rightful)
		time.Sleep(time.Second)

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var leads []transport.Key
		newSet(t, net.AddHost(simnet.Public, near), c).Watch(ctx, Query{Lobby: rightful.Lobby, Venue: c.Venue}, func(hosts []Lead, _ bool) {
			for _, lead := range hosts {
				leads = append(leads, lead.Contact.Key)
			}
		})
		if !slices.Equal(slices.Compact(leads), []transport.Key{host.env.mesh.Key()}) {
			t.Errorf("got %v, want only %v", leads, host.env.mesh.Key())
		}
	})
}

func TestAFramePassesOnceInAnyOrder(t *testing.T) {
	seen := replays{}
	for i, step := range []struct {
		session uint64
		counter uint32
		fresh   bool
	}{{1, 3, true}, {1, 1, true}, {1, 3, false}, {2, 3, true}, {1, 1000, true}, {1, 2, true}, {1, 1, false}, {1, 1000, false}} {
		if seen.fresh(frame{from: address{session: step.session}, counter: step.counter}) != step.fresh {
			t.Errorf("step %d: want %t", i, step.fresh)
		}
	}
	for session := range uint64(2 * maxSenders) {
		seen.fresh(frame{from: address{session: session}, counter: 1})
	}
	if len(seen) != maxSenders {
		t.Errorf("%d senders are remembered", len(seen))
	}
}

func FuzzFrame(f *testing.F) {
	f.Add(frame{kindCard, address{secret{1}, 2}, 3, 4, make([]byte, 2+32+32+8)}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		got, ok := parseFrame(data)
		if !ok {
			return
		}
		if again, ok := parseFrame(got.encode()); !ok || again.from != got.from || !bytes.Equal(again.body, got.body) || len(got.encode())%framePadding != 0 {
			t.Errorf("%+v became %+v", got, again)
		}
		if _, rank, _ := parseCard(got.body); rank != nil && len(got.body) < 2+32+32+8+73 {
			t.Errorf("a card with no room for a proof has the rank %v", rank)
		}
	})
}
