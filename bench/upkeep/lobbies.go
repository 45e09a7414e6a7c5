package main

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/lobby"
	"github.com/muster/muster/server/servertest"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// A party is a lobby and its members' computers. The first is the host.
type party struct {
	net     *simnet.Internet
	hosts   []*simnet.Host
	lobbies []*lobby.Lobby
}

// A setting is where a party meets.
type setting struct {
	name string
	// kinds are the members' routers, in turn. With none they share a LAN that has no way out.
	kinds  []simnet.Kind
	server bool
}

var (
	onLAN     = setting{name: "a LAN"}
	mixedNATs = setting{"mixed NATs, with musterd", simnet.Kinds(), true}
	homes     = setting{"home routers, with musterd", []simnet.Kind{simnet.PortRestricted}, true}
)

func config(h *simnet.Host, i int, stun ...string) lobby.Config {
	return lobby.Config{
		App: "upkeep", Rules: "1", Name: fmt.Sprint("Player ", i), DefaultSTUN: stun,
		Transport: transport.Config{Network: h.Network(), NoPortMap: true},
	}
}

func gather(t *testing.T, seed uint64, s setting, size int, link simnet.Link) *party {
	p := &party{net: simnet.New(seed)}
	lan, stun, server := p.net.AddLAN(simnet.LANOptions{}), p.net.AddSTUN(simnet.STUNOptions{}), ""
	if s.server {
		server = servertest.Start(t, p.net.AddServer().Network()).URL
	}
	for i := range size {
		h := lan.AddHost()
		c := config(h, i)
		if len(s.kinds) > 0 {
			h = p.net.AddHost(s.kinds[i%len(s.kinds)], link)
			c = config(h, i, stun)
		}
		c.Server = server
		var l *lobby.Lobby
		var err error
		if i == 0 {
			l, err = lobby.Host(t.Context(), c, lobby.HostOptions{ID: "ours", Seats: max(size, 2)})
			time.Sleep(2 * time.Second)
		} else {
			l, err = lobby.Join(t.Context(), c, "ours", lobby.JoinOptions{})
		}
		check(t, err)
		t.Cleanup(func() { l.Close() })
		p.hosts, p.lobbies = append(p.hosts, h), append(p.lobbies, l)
	}
	return p
}

// rates returns the kB/s that each member sends and receives over the next while, headers included.
func (p *party) rates(d time.Duration) (sent, received []float64) {
	var before []simnet.Counters
	for _, h := range p.hosts {
		before = append(before, h.Counters())
	}
	time.Sleep(d)
	for i, h := range p.hosts {
		c := h.Counters()
		sent = append(sent, float64(c.SentBytes-before[i].SentBytes)/d.Seconds()/1000)
		received = append(received, float64(c.ReceivedBytes-before[i].ReceivedBytes)/d.Seconds()/1000)
	}
	return sent, received
}

// succession crashes the host, and returns how long the others take to follow one successor.
func (p *party) succession() time.Duration {
	p.hosts[0].Crash()
	began := time.Now()
	for agreed := false; !agreed && time.Since(began) < time.Minute; {
		time.Sleep(100 * time.Millisecond)
		first, _ := p.lobbies[1].State()
		agreed = first.Host != p.lobbies[0].Mesh().Key() && !slices.ContainsFunc(p.lobbies[1:], func(l *lobby.Lobby) bool {
			s, _ := l.State()
			return s.Host != first.Host || s.Host.IsZero()
		})
	}
	return time.Since(began)
}

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

func idle(t *testing.T) {
	w := table("A member of an idle lobby of 32, kB/s in its second and third minutes; then its host crashes",
		"Network", "Sent, mean", "Sent and received, mean", "most", "Target", "", "Successor agreed in", "Target")
	defer w.Flush()
	for _, c := range []struct {
		setting
		target float64
	}{{onLAN, 4}, {mixedNATs, 8}} {
		synctest.Test(t, func(t *testing.T) {
			p := gather(t, 1, c.setting, transport.MaxMembers, wan)
			time.Sleep(time.Minute)
			sent, both := p.rates(2 * time.Minute)
			for i := range both {
				both[i] += sent[i]
			}
			took := p.succession()
			fmt.Fprintf(w, "%s\t%.1f\t%.1f\t%.1f\t≤ %g\t%s\t%v\t≤ 10s %s\n", c.name, mean(sent), mean(both), slices.Max(both),
				c.target, verdict(mean(both) <= c.target), took, verdict(took <= 10*time.Second))
		})
	}
}

func absent(t *testing.T) {
	w := table("An idle host's upload after seven guests vanished, kB/s", "Network", "Before they came", "Second minute", "Next five", "Target")
	defer w.Flush()
	for _, s := range []setting{onLAN, homes} {
		var alone []float64
		synctest.Test(t, func(t *testing.T) { alone, _ = gather(t, 1, s, 1, wan).rates(5 * time.Minute) })
		synctest.Test(t, func(t *testing.T) {
			p := gather(t, 1, s, 8, wan)
			time.Sleep(10 * time.Second)
			for _, h := range p.hosts[1:] {
				h.Crash()
			}
			time.Sleep(time.Minute)
			soon, _ := p.rates(time.Minute)
			later, _ := p.rates(5 * time.Minute)
			fmt.Fprintf(w, "%s\t%.2f\t%.2f\t%.2f\t≤ 0.3 %s\n", s.name, alone[0], soon[0], later[0], verdict(max(soon[0], later[0]) <= 0.3))
		})
	}
}

func lossyJoins(t *testing.T) {
	w := table("Joins by address to a port that was forwarded by hand", "Loss each way", "Joined", "Median", "Slowest", "Target")
	defer w.Flush()
	for _, loss := range []float64{0.07, 0.15, 0.25} {
		var times []time.Duration
		for seed := range *joins {
			synctest.Test(t, func(t *testing.T) {
				net := simnet.New(seed)
				host, guest := net.AddHost(simnet.PortRestricted, wan), net.AddHost(simnet.PortRestricted, simnet.Link{Delay: wan.Delay, Loss: loss})
				host.Site().Forward(transport.DefaultPort, host)
				hosted, err := lobby.Host(t.Context(), config(host, 0), lobby.HostOptions{Open: true})
				check(t, err)
				defer hosted.Close()
				began, addr := time.Now(), netip.AddrPortFrom(host.Site().PublicAddr(), transport.DefaultPort)
				if joined, err := lobby.Join(t.Context(), config(guest, 1), addr.String(), lobby.JoinOptions{}); err == nil {
					times = append(times, time.Since(began).Round(time.Millisecond))
					joined.Close()
				}
			})
		}
		if slices.Sort(times); len(times) == 0 {
			t.Fatalf("nobody joined at %g loss", loss)
		}
		fmt.Fprintf(w, "%.0f%%\t%d of %d\t%v\t%v\tall %s\n", 100*loss, len(times), *joins, times[len(times)/2], times[len(times)-1], verdict(len(times) == int(*joins)))
	}
}
