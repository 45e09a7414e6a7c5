package relay

import (
	"cmp"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/internal/wait"
)

const (
	// fallbackAfter is how long each protocol has to itself before the next is tried too.
	fallbackAfter = 200 * time.Millisecond
	// retireTime is how long an allocation that cannot be renewed goes on carrying, while links move off it.
	retireTime = 20 * time.Second
	// webFallbackAfter is the same for a WebSocket, which takes four round trips to open and is worth the wait.
	webFallbackAfter = 2 * time.Second
	// maxRedirects ends a loop of servers that each name another.
	maxRedirects = 3
	// The pause between races starts at leastPause, and doubles while they fail.
	leastPause, mostPause = time.Second, 30 * time.Second
)

// A Protocol is a means of reaching a TURN server.
type Protocol string

// The protocols, from the best to the last resort.
const (
	UDP       Protocol = "UDP"
	TCP       Protocol = "TCP"
	TLS       Protocol = "TLS"
	WebSocket Protocol = "WebSocket"
	HTTP      Protocol = "HTTP"
)

// An attempt is one runner in a race for an allocation.
type attempt struct {
	over Protocol
	addr string
	// six picks the IPv6 address of a server that has both kinds.
	six       bool
	redirects int
}

func attempts(s Server) []attempt {
	return slices.DeleteFunc([]attempt{
		{over: UDP, addr: s.Addr}, {over: UDP, addr: s.Addr, six: true}, {over: TCP, addr: cmp.Or(s.TCPAddr, s.Addr)},
		{over: TLS, addr: s.TLSAddr}, {over: WebSocket, addr: s.WebURL}, {over: HTTP, addr: s.WebURL},
	}, func(t attempt) bool { return t.addr == "" })
}

// A keeper holds one working allocation on one server, by the best protocol that gets through.
type keeper struct {
	server  Server
	connect func(s Server, t attempt, ownPort bool) *Allocation
	log     *slog.Logger

	current *Allocation
	trying  []*Allocation
	untried []attempt // in this race
	next    time.Time // for the first of them, or for the next race
	rematch time.Time // the earliest start of the next race
	pause   wait.Backoff
	// busy is set while the server may still hold an allocation for the game's port, which bars a second.
	busy bool
	// failure is the most telling reason for having no allocation.
	failure error
}

func (k *keeper) renew(s Server) {
	if s == k.server {
		return
	}
	if k.server = s; k.current != nil {
		k.current.client.SetCredentials(Credentials{s.Username, s.Password})
	} else {
		k.stopTrying()
		k.next, k.pause = time.Time{}, wait.Backoff{}
	}
}

func (k *keeper) stopTrying() {
	for _, a := range k.trying {
		k.busy = k.busy || a.shared.IsValid() && a.answered()
		a.close()
	}
	k.trying, k.untried = nil, nil
}

// abandon gives up the present allocation, so that the next advance asks for another.
func (k *keeper) abandon(now time.Time) {
	k.stopTrying()
	if a := k.current; a != nil {
		k.busy = k.busy || a.shared.IsValid()
		a.retired = now.Add(retireTime)
	}
	k.current, k.next = nil, time.Time{}
}

// advance races the protocols until one has an allocation.
func (k *keeper) advance(now time.Time) {
	if a := k.current; a != nil && a.fault() != nil {
		k.log.Debug("lost the relay", "server", a.addr, "error", a.fault())
		k.abandon(now)
		k.next = k.rematch
	}
	k.judge(now)
	if k.current != nil || k.answering() || len(k.trying) > 0 && len(k.untried) == 0 || k.next.After(now) {
		return
	}
	if len(k.untried) == 0 {
		k.untried, k.rematch = attempts(k.server), now.Add(k.pause.Next(leastPause, mostPause))
	}
	t := k.untried[0]
	k.trying = append(k.trying, k.connect(k.server, t, k.busy))
	if k.untried, k.next = k.untried[1:], now.Add(fallbackAfter); t.over == WebSocket {
		k.next = now.Add(webFallbackAfter)
	}
}

// answering reports whether the server is being heard, so that it is not blocked, only slow.
func (k *keeper) answering() bool { return slices.ContainsFunc(k.trying, (*Allocation).answered) }

// judge takes the failures out of the race, and ends it if there is a winner.
func (k *keeper) judge(now time.Time) {
	k.trying = slices.DeleteFunc(k.trying, func(a *Allocation) bool {
		switch {
		case a.fault() != nil:
			k.log.Debug("no relay", "server", a.addr, "protocol", a.over, "error", a.fault())
			k.learn(a)
			a.close()
			if k.next = now; len(k.untried) == 0 {
				k.next = k.rematch
			}
		case k.current == nil && a.client != nil && a.client.Relayed().IsValid():
			k.log.Debug("relay", "server", a.addr, "protocol", a.over, "addr", a.client.Relayed())
			k.current, k.failure, k.pause, k.rematch = a, nil, wait.Backoff{}, now.Add(leastPause)
		}
		return a.closed || a == k.current
	})
	if k.current != nil {
		k.stopTrying()
	}
}

// learn notes why an attempt failed, and puts into the race any other that its failure suggests.
func (k *keeper) learn(a *Allocation) {
	if err := a.fault(); a.answered() || !errors.Is(err, errOneFamily) && !errors.As(k.failure, new(*Refusal)) {
		k.failure = err
	}
	refusal, ok := errors.AsType[*Refusal](a.fault())
	switch {
	case ok && refusal.Alternate.IsValid() && a.redirects < maxRedirects && mayRedirect(a.addr, refusal.Alternate):
		k.untried = slices.Insert(k.untried, 0, attempt{over: a.over, addr: refusal.Alternate.String(), redirects: a.redirects + 1})
	case a.shared.IsValid() && a.answered():
		// The server may hold an allocation from an earlier run on the same port.
		k.busy, k.untried = true, slices.Insert(k.untried, 0, a.attempt)
	}
}

// mayRedirect keeps a server on the internet from pointing a player at their own network.
func mayRedirect(from string, to netip.AddrPort) bool {
	literal, err := netip.ParseAddrPort(from)
	return netio.IsPublic(to.Addr()) || err == nil && !netio.IsPublic(literal.Addr())
}
