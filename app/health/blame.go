package health

import (
	"cmp"
	"errors"
	"slices"

	"github.com/muster/muster/transport"
)

// A pairKey names a link, whichever way round its ends are given.
type pairKey [2]transport.Key

func keyOf(a, b transport.Key) pairKey {
	if slices.Compare(a[:], b[:]) > 0 {
		a, b = b, a
	}
	return pairKey{a, b}
}

// lastPaths holds the path on which each link last worked. A link that never did has none.
type lastPaths map[pairKey]transport.Path

func (l lastPaths) of(p Pair) transport.Path { return l[keyOf(p.A, p.B)] }

func (p Pair) other(end transport.Key) transport.Key {
	if p.A == end {
		return p.B
	}
	return p.A
}

func (s survey) linksOf(k transport.Key) []Pair {
	return slices.DeleteFunc(slices.Clone(s.pairs), func(p Pair) bool { return p.A != k && p.B != k })
}

func (s survey) worst() Pair {
	return slices.MaxFunc(s.pairs, func(a, b Pair) int {
		return cmp.Or(cmp.Compare(a.Quality, b.Quality), cmp.Compare(a.Loss, b.Loss), cmp.Compare(a.RTT, b.RTT))
	})
}

func (s survey) member(k transport.Key) Member {
	if i := slices.IndexFunc(s.members, func(m Member) bool { return m.Key == k }); i >= 0 {
		return s.members[i]
	}
	return Member{}
}

// saidGoodbye reports whether a member's silence is their own choice.
func (s survey) saidGoodbye(k transport.Key) bool {
	return slices.ContainsFunc(s.peers, func(p Peer) bool {
		return p.Key == k && p.State == transport.Down && errors.As(p.Err, new(*transport.GoodbyeError))
	})
}

// guilty reports whether a fault lies with one member: every link of theirs has it, and the far end of one has
// a link of the same kind without it. So two players alone cannot tell, and nor can two homes, since a good
// LAN says nothing of the line to the internet.
func (s survey) guilty(k transport.Key, last lastPaths, faulty func(Pair) bool) bool {
	links := s.linksOf(k)
	star := slices.ContainsFunc(s.members, func(m Member) bool { return m.Hub })
	if len(links) < 2 && !star { // the rest are yet to be reported
		return false
	}
	var cleared bool
	for _, link := range links {
		path := last.of(link)
		if !faulty(link) {
			if path == transport.PathLAN {
				continue // a housemate, behind the same line
			}
			return false
		}
		if path == transport.PathNone || path == transport.PathPlayerRelay { // never worked, or may be the relay's fault
			continue
		}
		cleared = cleared || slices.ContainsFunc(s.linksOf(link.other(k)), func(p Pair) bool {
			return p.Quality != Down && !faulty(p) && (p.Path == transport.PathLAN) == (path == transport.PathLAN)
		})
		if path == transport.PathLAN && slices.ContainsFunc(links, func(p Pair) bool { return !faulty(p) }) {
			return false
		}
	}
	return cleared
}

func isDown(p Pair) bool { return p.Quality == Down }

// weakSpot returns the end of a bad link to blame for it, or zero if the evidence does not say.
func (s survey) weakSpot(bad Pair, last lastPaths) Member {
	alike := func(p Pair) bool {
		return p.Quality == Down || min(p.Loss, bad.Loss) >= fairLoss || min(p.RTT, bad.RTT) >= fairRTT || min(p.Jitter, bad.Jitter) >= fairJitter
	}
	for _, end := range []transport.Key{bad.A, bad.B} {
		if s.guilty(end, last, alike) {
			return s.member(end)
		}
	}
	return Member{}
}
