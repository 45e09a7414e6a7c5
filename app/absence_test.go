package app

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/server/servertest"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport/simnet"
)

var absences = flag.Uint64("absences", 7, "how many seeds TestWhoeverWasAwayReturnsToWhatTheyLeft runs")

// An absence is one player's computer asleep, or off the network, while a lobby is doing something.
type absence struct {
	doing          string // a mode, "lobby" or "share"
	who            int    // 0 is the host
	asleep, server bool
	span           time.Duration
}

// drawAbsence covers every combination of all but the span in each 56 seeds.
func drawAbsence(seed uint64) absence {
	r := rand.New(rand.NewPCG(seed, 0))
	spans := []time.Duration{5 * time.Second, 12 * time.Second, 20 * time.Second, 50 * time.Second, 3 * time.Minute, 10 * time.Minute}
	doings := []string{"lobby", "share", string(Lockstep), string(Bucket), string(Rollback), string(Snapshot), string(State)}
	return absence{
		doing: doings[seed%7], who: int(seed & 1), asleep: seed&2 != 0, server: seed&4 != 0,
		span: spans[r.IntN(len(spans))] + time.Duration(r.Int64N(int64(time.Second))),
	}
}

// keepsSeat says whether the match must take the player back. One who is awake and cut off gives it up after
// their patience, as do the clients of an authority that is away.
func (a absence) keepsSeat() bool {
	const patience = 30 * time.Second
	return a.span < patience || a.asleep && (a.who != 0 || !Mode(a.doing).authoritative())
}

func TestWhoeverWasAwayReturnsToWhatTheyLeft(t *testing.T) {
	for seed := range *absences {
		a := drawAbsence(seed)
		t.Run(fmt.Sprintf("%d %v", seed, a), func(t *testing.T) {
			if testing.Short() && a.span > time.Minute {
				t.Skip("long")
			}
			synctest.Test(t, func(t *testing.T) { a.play(t, seed) })
		})
	}
}

func (a absence) String() string {
	return fmt.Sprintf("%s,player=%d,asleep=%t,server=%t,%.0fs", a.doing, a.who, a.asleep, a.server, a.span.Seconds())
}

func (a absence) play(t *testing.T, seed uint64) {
	inet := simnet.New(seed)
	w := &world{t: t, inet: inet, stun: inet.AddSTUN(simnet.STUNOptions{})}
	var server string
	if a.server {
		server = servertest.Start(t, inet.AddServer().Network()).URL
	}
	var computers []*simnet.Host
	arrive := func(name string, kind simnet.Kind) player {
		computers = append(computers, inet.AddHost(kind, simnet.Link{Delay: 10 * time.Millisecond}))
		p := w.playerAt(computers[len(computers)-1], name, t.TempDir())
		p.update(func(v *View) { v.Settings.Server = server })
		return p
	}
	all := []player{arrive("Ada", simnet.FullCone), arrive("Bob", simnet.PortRestricted), arrive("Cy", simnet.PortRestricted)}
	o, inMatch := HostOptions{ID: "ours"}, slices.Contains(Modes, Mode(a.doing))
	if inMatch {
		o.Match = Setup{Mode: Mode(a.doing), TickHz: 10, Units: 3, Ticks: 20_000, Seed: 1}
	}
	gather(o, all[0], all[1:]...)
	if inMatch {
		all[0].Room.Start()
	} else if a.doing == "share" {
		shareEcho(computers[0], all[0], all[1])
	}
	time.Sleep(15 * time.Second)

	absent := all[a.who].now().Room.Self
	watch := func(span time.Duration) {
		for began := time.Now(); time.Since(began) < span; time.Sleep(time.Second) {
			for _, p := range all {
				v := p.now()
				if v.Room == nil {
					t.Fatalf("%s is out of the lobby: %v", p.name, v.Attempt.Err)
				}
				if verdict := v.Room.Health.Verdict; !verdict.Culprit.IsZero() && verdict.Culprit != absent {
					t.Fatalf("%s is told: %s", p.name, verdict.Text)
				}
			}
		}
	}
	leave, back := computers[a.who].Cut, computers[a.who].Restore
	if a.asleep {
		leave, back = computers[a.who].Suspend, computers[a.who].Resume
	}
	leave()
	watch(a.span)
	back()
	watch(time.Minute)

	host := all[2].now().Room.Host
	for _, p := range all {
		v := p.now()
		if r := v.Room; len(r.Members) != 3 || slices.ContainsFunc(r.Members, func(m lobby.Member) bool { return m.Away }) ||
			r.Host != host || r.CutOff || r.ReplyCode != "" {
			t.Fatalf("%s is not with the others: %+v", p.name, r.State)
		}
		if m := v.Match; inMatch && a.keepsSeat() && (m.Phase != match.Running || m.Forked || m.Spectating) {
			t.Errorf("%s is not playing on: %+v, %v", p.name, m, m.Result)
		}
	}
	if a.doing == "share" {
		checkEcho(computers[1], all[1])
	}
	if a.server {
		dan := arrive("Dan", simnet.PortRestricted)
		dan.Join(JoinOptions{Target: "ours", Spectate: true})
		if got := dan.until("the lobby", func(v View) bool { return v.Room != nil }).Room.Host; got != host {
			t.Errorf("the ID leads to %s, and the host is %s", got.Short(), host.Short())
		}
	}
}

func (p player) now() View {
	v, _ := p.View()
	return v
}

func shareEcho(computer *simnet.Host, sharer, guest player) {
	l, err := netio.Of(computer.Network()).ListenTCP(netip.MustParseAddrPort("127.0.0.1:3979"))
	if err != nil {
		sharer.t.Fatal(err)
	}
	sharer.t.Cleanup(func() { _ = l.Close() })
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			go func() { _, _ = io.Copy(c, c); _ = c.Close() }()
		}
	}()
	sharer.Shares.Share("tcp:3979")
	guest.Shares.Accept(guest.until("the share", func(v View) bool { return len(v.Room.Shares) == 1 }).Room.Shares[0].ID)
}

func checkEcho(computer *simnet.Host, guest player) {
	shares := guest.now().Room.Shares
	if len(shares) != 1 || !shares[0].Accepted {
		guest.t.Fatalf("the shares are now %+v", shares)
	}
	c, err := netio.Of(computer.Network()).DialTCP(guest.t.Context(), shares[0].Ports[0].Local)
	if err != nil {
		guest.t.Fatal(err)
	}
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(5 * time.Second))
	got := []byte("ping")
	if _, err = c.Write(got); err == nil {
		_, err = io.ReadFull(c, got)
	}
	if err != nil {
		guest.t.Errorf("the shared game does not answer: %v", err)
	}
}
