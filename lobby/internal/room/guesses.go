package room

import (
	"net/netip"
	"time"

	"golang.org/x/time/rate"
)

// Each source may get the password wrong five times, then once in five seconds. All of them together get
// six times that, so that many addresses are little better than one.
const (
	guessBurst    = 5
	guessInterval = 5 * time.Second
	guessCrowd    = 6
)

// A source is where guesses come from. Keys cost nothing, so it is an address; all signals are one
// source. Those who hold an invite are counted apart, so that strangers cannot lock them out.
type source struct {
	network netip.Prefix
	invited bool
}

func guesser(addr netip.Addr, invited bool) source {
	network, _ := addr.Prefix(min(addr.BitLen(), 64)) // the zero address gives the zero prefix
	return source{network, invited}
}

// guesses throttles wrong passwords.
type guesses struct {
	sources map[source]*rate.Limiter // bounded by crowds: only a guess that they allow adds one
	crowds  map[bool]*rate.Limiter   // by source.invited
}

// judge refuses a guess that is wrong, and any guess from a source that has used up its tries.
func (g *guesses) judge(from source, right bool, now time.Time) *Refusal {
	if g.sources == nil {
		crowd := func() *rate.Limiter {
			return rate.NewLimiter(guessCrowd*rate.Every(guessInterval), guessCrowd*guessBurst)
		}
		g.sources, g.crowds = map[source]*rate.Limiter{}, map[bool]*rate.Limiter{false: crowd(), true: crowd()}
	}
	for s, tries := range g.sources {
		if tries.TokensAt(now) >= guessBurst {
			delete(g.sources, s)
		}
	}
	tries := g.sources[from]
	if tries == nil {
		tries = rate.NewLimiter(rate.Every(guessInterval), guessBurst)
	}
	crowd := g.crowds[from.invited]
	switch {
	case tries.TokensAt(now) < 1 || crowd.TokensAt(now) < 1:
		return Refuse(Code_THROTTLED, "after too many wrong passwords the host takes one every %v", guessInterval)
	case right:
		return nil
	}
	tries.AllowN(now, 1)
	crowd.AllowN(now, 1)
	g.sources[from] = tries
	return &Refusal{Code: Code_WRONG_PASSWORD}
}
