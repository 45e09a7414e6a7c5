package relay

import (
	"log/slog"
	"slices"
	"time"
)

const (
	// fallbackAfter is how long each protocol has to itself before the next is tried too.
	fallbackAfter = 200 * time.Millisecond
	// retireTime is how long an allocation that cannot be renewed goes on carrying, while links move off it.
	retireTime = 20 * time.Second
	// The pause between races starts at leastPause, and doubles while they fail.
	leastPause, mostPause = time.Second, 30 * time.Second
)

// A Protocol is a means of reaching a TURN server.
type Protocol string

// The protocols, from the best to the last resort.
const (
	UDP Protocol = "UDP"
	TCP Protocol = "TCP"
	TLS Protocol = "TLS"
)

// A keeper holds one working allocation on one server, by the best protocol that gets through.
type keeper struct {
	server  Server
	connect func(s Server, over Protocol, ownPort bool) *Allocation
	log     *slog.Logger

	current *Allocation
	trying  []*Allocation
	untried []Protocol // in this race
	next    time.Time  // for the first of them, or for the next race
	rematch time.Time  // the earliest start of the next race
	pause   time.Duration
	// busy is set while the server may still hold an allocation for the game's port, which bars a second.
	busy     bool
	answered bool
}

func (k *keeper) renew(s Server) {
	if s == k.server {
		return
	}
	if k.server = s; k.current != nil {
		k.current.client.SetCredentials(Credentials{s.Username, s.Password})
	} else {
		k.stopTrying()
		k.next, k.pause = time.Time{}, 0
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
		k.log.Debug("lost the relay", "server", k.server.Addr, "error", a.fault())
		k.abandon(now)
		k.next = k.rematch
	}
	k.judge(now)
	// A server that answers is not blocked, only slow.
	answering := slices.ContainsFunc(k.trying, (*Allocation).answered)
	if k.current != nil || answering || len(k.trying) > 0 && len(k.untried) == 0 || k.next.After(now) {
		return
	}
	if len(k.untried) == 0 {
		k.pause = min(max(2*k.pause, leastPause), mostPause)
		k.rematch = now.Add(k.pause)
		if k.server.Addr != "" {
			k.untried = []Protocol{UDP, TCP}
		}
		if k.server.TLSAddr != "" {
			k.untried = append(k.untried, TLS)
		}
	}
	if len(k.untried) > 0 {
		k.trying = append(k.trying, k.connect(k.server, k.untried[0], k.busy))
		k.untried, k.next = k.untried[1:], now.Add(fallbackAfter)
	}
}

// judge takes the failures out of the race, and ends it if there is a winner.
func (k *keeper) judge(now time.Time) {
	k.trying = slices.DeleteFunc(k.trying, func(a *Allocation) bool {
		k.answered = k.answered || a.answered()
		switch {
		case a.fault() != nil:
			k.log.Debug("no relay", "server", k.server.Addr, "protocol", a.protocol, "error", a.fault())
			// The server may hold an allocation from an earlier run on the same port.
			if a.shared.IsValid() && a.answered() {
				k.busy, k.untried = true, slices.Insert(k.untried, 0, UDP)
			}
			a.close()
			if k.next = now; len(k.untried) == 0 {
				k.next = k.rematch
			}
		case k.current == nil && a.client != nil && a.client.Relayed().IsValid():
			k.log.Debug("relay", "server", k.server.Addr, "protocol", a.protocol, "addr", a.client.Relayed())
			k.current, k.pause, k.rematch = a, 0, now.Add(leastPause)
		}
		return a.closed || a == k.current
	})
	if k.current != nil {
		k.stopTrying()
	}
}
