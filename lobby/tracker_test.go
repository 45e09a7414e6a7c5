package lobby

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/internal/lab/faketracker"
	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

type testTracker struct {
	*faketracker.Tracker
	machine *simnet.Host
	url     string
}

// tracker starts one with aquatic's rules, on both address families.
func (w *world) tracker(name string) *testTracker {
	t := &testTracker{machine: w.net.AddServer(), url: fmt.Sprintf("ws://%s:%d", name, faketracker.Port)}
	w.net.SetName(name, t.machine.Addrs()...)
	t.start(w)
	return t
}

func (t *testTracker) start(w *world) {
	var err error
	t.Tracker, err = faketracker.Start(t.machine.Network())
	w.ok(err)
	w.Cleanup(t.Close)
}

// sentBy counts the messages that a player has sent since a time.
func (t *testTracker) sentBy(p *player, since time.Time) (messages, size int) {
	for _, r := range t.Log() {
		if r.From == p.computer.Site().PublicAddr() && !r.At.Before(since) {
			messages, size = messages+1, size+len(r.Data)
		}
	}
	return messages, size
}

// tracked returns a player behind a router who has trackers and no address server.
func (w *world) tracked(name string, trackers ...*testTracker) *player {
	p := w.remote(name, simnet.PortRestricted, "")
	for _, t := range trackers {
		p.c.Trackers = append(p.c.Trackers, t.url)
	}
	return p
}

func (w *world) trackedParty(n int, trackers ...*testTracker) []*player {
	w.Helper()
	all := []*player{w.tracked(names[0], trackers...).host(HostOptions{})}
	for _, name := range names[1:n] {
		all = append(all, w.tracked(name, trackers...).join(all[0].now().Code))
	}
	w.agree(all...)
	return all
}

func TestFriendsJoinByTheCodeAloneAndLeaveTheTracker(t *testing.T) {
	simulate(t, func(w *world) {
		tracker, began := w.tracker("tracker.example"), time.Now()
		all := w.trackedParty(4, tracker)
		time.Sleep(2 * time.Second)
		equal(w, "connections", tracker.Connections(), 1)
		for _, p := range all {
			equal(w, "Reach", p.now().Reach, ReachRegistered)
			equal(w, "the invite", p.now().Invite, all[0].now().Invite)
			peers, _ := p.Mesh().Peers()
			for _, peer := range peers {
				equal(w, "path", peer.Path, transport.PathDirect)
			}
		}
		if messages, size := tracker.sentBy(all[1], began); messages > 12 || size > 8000 {
			w.Errorf("one join took %d messages of %d bytes", messages, size)
		} else {
			w.Logf("one join took %d messages of %d bytes", messages, size)
		}

		began = time.Now()
		time.Sleep(20 * time.Minute)
		messages, size := tracker.sentBy(all[0], began)
		w.Logf("an idle host sent %d messages of %d bytes in 20 minutes", messages, size)
		equal(w, "an idle host's announces", messages, 3*10)
		messages, _ = tracker.sentBy(all[1], began)
		equal(w, "a guest's", messages, 0)
		w.agree(append(all, w.tracked("Eve").join(all[2].now().Invite))...)
	})
}

func TestAWholeLobbyJoinsThroughATrackerAtOnce(t *testing.T) {
	simulate(t, func(w *world) {
		tracker := w.tracker("tracker.example")
		code := w.tracked("Ada", tracker).host(HostOptions{Seats: 16}).now().Invite
		var joining sync.WaitGroup
		for range 15 {
			p := w.tracked("Bob")
			joining.Go(func() {
				if err := p.tryJoin(code, JoinOptions{Timeout: 3 * time.Second}); err != nil {
					w.Error(err)
				}
			})
		}
		joining.Wait()
	})
}

func TestHardRoutersPunchThroughATracker(t *testing.T) {
	for _, kinds := range [][2]simnet.Kind{{simnet.Linux, simnet.Linux}, {simnet.SymmetricSeq, simnet.PortRestricted}, {simnet.Linux, simnet.Symmetric}} {
		simulate(t, func(w *world) {
			ada, bob := w.remote("Ada", kinds[0], ""), w.remote("Bob", kinds[1], "")
			ada.c.Trackers = []string{w.tracker("tracker.example").url}
			bob.c.Trackers = ada.c.Trackers
			w.agree(ada.host(HostOptions{}), bob.join(ada.now().Code))
		})
	}
}

func TestGuestsOfEitherFamilyFindAHostOfBoth(t *testing.T) {
	simulate(t, func(w *world) {
		tracker := w.tracker("tracker.example")
		dual := func(name string) *player {
			p := w.player(name, w.net.AddSite(simnet.SiteOptions{Kind: simnet.PortRestricted, Link: wan, IPv6: true}).AddHost())
			p.c.Trackers, p.c.NoDiscovery = []string{tracker.url}, true
			return p
		}
		ada, six := dual("Ada").host(HostOptions{}), dual("Cy")
		addrs := tracker.machine.Addrs()
		six.c.Trackers = []string{"ws://" + netip.AddrPortFrom(addrs[slices.IndexFunc(addrs, netip.Addr.Is6)], faketracker.Port).String()}
		w.agree(ada, w.tracked("Bob", tracker).join(ada.now().Code), six.join(ada.now().Code), dual("Dee").join(ada.now().Code))
	})
}

func TestATrackerLearnsNothingAndCanReplayNothing(t *testing.T) {
	simulate(t, func(w *world) {
		tracker := w.tracker("tracker.example")
		ada := w.tracked("Adalberta", tracker).host(HostOptions{ID: "friday-night", Title: "Secret plans"})
		s := ada.now()
		equal(w, "ID", s.ID, "friday-night")
		bob, cy := w.tracked("Bartholomew", tracker).join(s.Code), w.tracked("Cy", tracker)
		cy.refused(s.ID, ErrNotFound, "generated ID")
		messages, _ := tracker.sentBy(cy, time.Time{})
		equal(w, "what a guest says of a chosen ID", messages, 0)

		var seen []byte
		for _, r := range tracker.Log() {
			var m struct {
				Offers []struct{ Offer struct{ SDP []byte } }
			}
			w.ok(json.Unmarshal(r.Data, &m))
			for seen = append(seen, r.Data...); len(m.Offers) > 0; m.Offers = m.Offers[1:] {
				seen = append(seen, m.Offers[0].Offer.SDP...)
			}
		}
		invited, _ := parseTarget(s.Invite)
		key, lobby, ticket := ada.key(), invited.invite.Lobby, invited.invite.Ticket
		for _, secret := range [][]byte{
			[]byte(s.ID), []byte(s.Code), []byte(s.Title), []byte("Adalberta"), []byte("Bartholomew"), key[:15], lobby[:15], ticket[:],
			ada.computer.Site().PublicAddr().AsSlice(), bob.computer.Site().PublicAddr().AsSlice(),
		} {
			if bytes.Contains(seen, secret) || bytes.Contains(seen, base64.RawURLEncoding.AppendEncode(nil, secret)) {
				w.Errorf("the tracker saw %q", secret)
			}
		}

		w.ok(bob.Close())
		w.agree(ada)
		time.Sleep(10 * time.Minute)
		replayed := time.Now()
		tracker.Replay()
		time.Sleep(time.Second)
		peers, _ := ada.Mesh().Peers()
		messages, _ = tracker.sentBy(ada, replayed)
		equal(w, "the effects of a replay", len(peers)+len(ada.now().Knocks)+messages, 0)
	})
}

func TestGarbageFromATrackerIsDropped(t *testing.T) {
	simulate(t, func(w *world) {
		tracker := w.tracker("tracker.example")
		ada := w.tracked("Ada", tracker).host(HostOptions{})
		var joined struct {
			Hash string `json:"info_hash"`
		}
		w.ok(json.Unmarshal(tracker.Log()[0].Data, &joined))
		heap := func() int64 {
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			return int64(m.HeapAlloc)
		}
		before, forged := heap(), fmt.Appendf(nil, `{"info_hash":%q,"offer":{"type":"offer","sdp":%q}}`, joined.Hash, strings.Repeat("AAAA", 1000))
		for range 500 {
			for _, garbage := range [][]byte{forged, []byte("{"), []byte(`{"offer":7,"complete":-1}`), {0xff}, nil} {
				tracker.Inject(garbage)
			}
		}
		tracker.Inject(bytes.Repeat([]byte("["), 4<<20))
		time.Sleep(20 * time.Second)
		if grown := heap() - before; grown > 1<<20 {
			w.Errorf("the heap grew by %d bytes", grown)
		}
		equal(w, "messages, which a new connection would add to", len(tracker.Log()), 3)
		w.agree(ada, w.tracked("Bob", tracker).join(ada.now().Code))
	})
}

func TestEitherOfTwoTrackersMayDieAtAnyMoment(t *testing.T) {
	for moment := range 12 {
		simulateSeed(t, uint64(moment), func(w *world) {
			trackers := []*testTracker{w.tracker("one.example"), w.tracker("two.example")}
			ada, bob := w.tracked("Ada", trackers...).host(HostOptions{}), w.tracked("Bob", trackers...)
			die := trackers[moment%2].machine.Cut
			if moment%4 < 2 {
				die = trackers[moment%2].Close
			}
			time.AfterFunc(time.Duration(moment)*20*time.Millisecond, die)
			w.ok(bob.tryJoin(ada.now().Invite, JoinOptions{Timeout: 2 * time.Second}))
			time.Sleep(3 * time.Minute)
			equal(w, "Reach", ada.now().Reach, ReachRegistered)
			equal(w, "ServerErr", ada.now().ServerErr, nil)
		})
	}
}

func TestWithNoTrackerLeftLinksStayAndNewcomersAreTold(t *testing.T) {
	simulate(t, func(w *world) {
		tracker := w.tracker("tracker.example")
		all := w.trackedParty(3, tracker)
		ada, dee := all[0], w.tracked("Dee", tracker)
		invite := ada.now().Invite
		tracker.Close()
		for _, p := range all {
			p.until("offline", func(s State) bool { return s.Reach == ReachOffline })
		}
		w.is(ada.now().ServerErr, ErrNoCarrier)
		w.mentions(ada.now().ServerErr, tracker.url, "invite")
		dee.refused(ada.now().Code, ErrNoCarrier, tracker.url, "ask the host for the invite")
		step, joined := dee.callBack(invite)
		w.ok(ada.AcceptReply(w.Context(), step.ReplyCode))
		w.ok(<-joined)
		w.agree(append(all, dee)...)

		var tries atomic.Int32
		broken, err := netio.Of(tracker.machine.Network()).ListenTCP(netio.AnyPort(faketracker.Port))
		w.ok(err)
		go func() {
			for conn, err := broken.Accept(); err == nil; conn, err = broken.Accept() {
				tries.Add(1)
				conn.Close()
			}
		}()
		time.Sleep(10 * time.Minute)
		if n := tries.Load(); n < 10 || n > 30 {
			w.Errorf("%d attempts to connect in ten minutes", n)
		}
		w.ok(broken.Close())
		tracker.start(w)
		all[1].until("registered again", func(s State) bool { return s.Reach == ReachRegistered })
	})
}

func TestMembersRoamSucceedAndReturnThroughATracker(t *testing.T) {
	simulate(t, func(w *world) {
		tracker := w.tracker("tracker.example")
		all := w.trackedParty(3, tracker)
		code, invite := all[0].now().Code, all[0].now().Invite
		for _, p := range all {
			began := time.Now()
			p.computer.Site().ChangeAddress()
			time.Sleep(3 * time.Second)
			w.agree(all...)
			if took := time.Since(began); took > 6*time.Second {
				w.Errorf("%s was back after %v", p.c.Name, took)
			}
		}
		time.Sleep(4 * time.Minute) // for the tracker to drop those from the old addresses
		equal(w, "connections", tracker.Connections(), 1)

		w.start(all...)
		all[0].crash()
		late := w.tracked("Dee")
		w.ok(late.tryJoin(invite, JoinOptions{Spectate: true}))
		all[0].computer.Site().ChangeAddress()
		all = append(all, late, w.tracked("Eve", tracker))
		all[0].join("")
		w.ok(all[4].tryJoin(code, JoinOptions{Spectate: true}))
		w.agree(all...)
	})
}

func TestAHostSoonStopsCallingForThoseWhoVanished(t *testing.T) {
	simulate(t, func(w *world) {
		tracker := w.tracker("tracker.example")
		all := w.trackedParty(3, tracker)
		all[2].crash()
		time.Sleep(time.Minute)
		began := time.Now()
		time.Sleep(10 * time.Minute)
		if messages, _ := tracker.sentBy(all[0], began); messages > 3*6+2*10 {
			w.Errorf("the host sent %d messages in ten minutes", messages)
		}
		equal(w, "connections", tracker.Connections(), 1)
	})
}

func TestAnInviteToAClosedGameSaysThatItHasEnded(t *testing.T) {
	simulate(t, func(w *world) {
		tracker := w.tracker("tracker.example")
		ada := w.tracked("Ada", tracker).host(HostOptions{})
		old := ada.now()
		w.ok(ada.RenewInvite(w.Context()))
		w.tracked("Bob", tracker).refused(old.Code, ErrNotFound, old.Code)
		w.tracked("Bob", tracker).refused(old.Invite, ErrInviteExpired)
		w.ok(ada.Close())
		began := time.Now()
		w.is(w.tracked("Bob").tryJoin(old.Invite, JoinOptions{Progress: func(p Progress) { equal(w, "the reply code", p.ReplyCode, "") }}), ErrEnded)
		if took := time.Since(began); took > 12*time.Second {
			w.Errorf("that took %v", took)
		}
	})
}

func TestAGameThatNeverReachedItsTrackerIsNotSaidToHaveEnded(t *testing.T) {
	simulate(t, func(w *world) {
		tracker := w.tracker("tracker.example")
		ada := w.tracked("Ada", tracker)
		w.net.Partition(ada.computer, tracker.machine)
		step, joined := w.tracked("Bob").callBack(ada.host(HostOptions{}).now().Invite)
		w.ok(ada.AcceptReply(w.Context(), step.ReplyCode))
		w.ok(<-joined)
	})
}

func TestNoTrackerIsContactedAgainstThePlayersWish(t *testing.T) {
	simulate(t, func(w *world) {
		tracker := w.tracker("tracker.example")
		ada, bob, cy := w.remote("Ada", simnet.Public, ""), w.tracked("Bob", tracker), w.tracked("Cy", tracker)
		ada.c.Trackers, bob.c.NoTrackers, cy.c.LANOnly = []string{tracker.url}, true, true
		bob.join(ada.host(HostOptions{}).now().Invite)
		w.ok(ada.Close())
		bob.until("the host", State.IsHost)
		cy.host(HostOptions{})
		time.Sleep(time.Minute)
		equal(w, "the successor's reach", bob.now().Reach, ReachLocal)
		for _, r := range tracker.Log() {
			equal(w, "the tracker's client", r.From, ada.computer.Addr())
		}
	})
}

func TestAHostWithNoKnownAddressIsToldBeforeInviting(t *testing.T) {
	simulate(t, func(w *world) {
		equal(w, "InviteErr", w.remote("Ada", simnet.PortRestricted, "").host(HostOptions{}).now().InviteErr, nil)
		equal(w, "InviteErr with a relay", w.remote("Bob", simnet.UDPBlocked, w.server().URL).host(HostOptions{}).now().InviteErr, nil)
		w.mentions(w.remote("Cy", simnet.UDPBlocked, "").host(HostOptions{}).now().InviteErr, "public address is unknown")
	})
}

func TestEachCarrierIsChecked(t *testing.T) {
	simulate(t, func(w *world) {
		live, dead := w.tracker("a.example"), w.tracker("b.example")
		dead.machine.Cut()
		c := w.tracked("Ada", live, dead).c
		c.Server = w.server().URL
		checks, err := CheckCarriers(w.Context(), c)
		w.ok(err)
		equal(w, "checks", len(checks), 3)
		for _, check := range checks {
			equal(w, check.Name+" failing", check.Err != nil, check.Name == dead.url)
		}
	})
}

func TestATrackersRestartIsNoOutage(t *testing.T) {
	simulate(t, func(w *world) {
		tracker := w.tracker("tracker.example")
		ada := w.tracked("Ada", tracker).host(HostOptions{})
		invite := ada.now().Invite
		time.Sleep(5 * time.Minute)
		tracker.Close()
		tracker.start(w)
		for range 100 {
			time.Sleep(50 * time.Millisecond)
			equal(w, "ServerErr", ada.now().ServerErr, nil)
			equal(w, "the invite", ada.now().Invite, invite)
		}
		w.tracked("Bob", tracker).join(ada.now().Code)
	})
}

func TestAChosenIDMayLookGeneratedAndAGeneratedOneMayBeMisread(t *testing.T) {
	simulate(t, func(w *world) {
		server, tracker := w.server().URL, w.tracker("tracker.example")
		ada, bob := w.tracked("Ada", tracker), w.remote("Bob", simnet.PortRestricted, server).host(HostOptions{})
		ada.c.Server, ada.c.NoDiscovery = server, false
		ada.host(HostOptions{ID: "2026-lan-party"})
		w.tracked("Cy", tracker).refused("2026-lan-party", ErrNotFound)
		w.remote("Dee", simnet.PortRestricted, server).join("2026 LAN party")
		w.player("Eve", ada.computer.Site().AddHost()).join("2026 LAN party")
		w.player("Fay", ada.computer.Site().AddHost()).join(ada.now().Code)
		misread := strings.NewReplacer("0", "O", "1", "l", "-", "").Replace(bob.now().ID)
		w.remote("Gus", simnet.PortRestricted, server).join(misread)
		w.remote("Hal", simnet.PortRestricted, "").join(misread + "@" + server)
	})
}

var lossSeeds = flag.Uint64("loss.seeds", 10, "how many seeds TestJoinsByIDSurviveLoss runs")

func TestJoinsByIDSurviveLoss(t *testing.T) {
	for seed := range *lossSeeds {
		t.Run(fmt.Sprint([]string{"tracker", "musterd"}[seed%2], seed), func(t *testing.T) {
			simulateSeed(t, seed, func(w *world) {
				ada, bob := w.tracked("Ada"), w.tracked("Bob")
				if seed%2 == 0 {
					ada.c.Trackers = []string{w.tracker("tracker.example").url}
				} else {
					ada.c.Server = w.server().URL
				}
				bob.c.Trackers, bob.c.Server = ada.c.Trackers, ada.c.Server
				bob.computer.Site().SetLink(simnet.Link{Delay: wan.Delay, Loss: 0.25})
				bob.join(ada.host(HostOptions{}).now().Code)
			})
		})
	}
}

func TestEveryMemberKnowsWhenOnlyTheServerHasTheGame(t *testing.T) {
	simulate(t, func(w *world) {
		tracker := w.tracker("tracker.example")
		ada := w.tracked("Ada", tracker)
		ada.c.Server = w.server().URL
		bob := w.tracked("Bob", tracker).join(ada.host(HostOptions{}).now().Invite)
		for _, untracked := range []bool{false, true} {
			for _, p := range []*player{ada, bob} {
				p.until(fmt.Sprint("untracked: ", untracked), func(s State) bool { return s.Reach == ReachRegistered && s.Untracked == untracked })
			}
			tracker.Close()
		}
	})
}

func TestARenewedCodeIsShownWhileTheTrackerIsAway(t *testing.T) {
	simulate(t, func(w *world) {
		tracker := w.tracker("tracker.example")
		ada := w.tracked("Ada", tracker).host(HostOptions{})
		time.Sleep(2 * time.Minute)
		tracker.Close()
		ada.until("reconnecting to it", func(s State) bool { return s.Reach == ReachRegistering })
		w.ok(ada.RenewInvite(w.Context()))
		equal(w, "the code", ada.now().Code, ada.now().ID)
	})
}
