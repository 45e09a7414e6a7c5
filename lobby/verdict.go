package lobby

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/lobby/internal/invite"
	"github.com/muster/muster/lobby/internal/rendezvous"
)

// note keeps what a finder's miss shows, in the guest's terms.
func (s *search) note(miss error) {
	t := s.target
	failure, failed := errors.AsType[*rendezvous.Failure](miss)
	absent := errors.Is(miss, rendezvous.ErrAbsent)
	s.slow = s.slow || errors.Is(miss, wait.ErrNoAnswer) && s.target.group == nil
	var err error
	switch s.absent = s.absent || absent; {
	case failed && failure.Public:
		s.outages[failure.Name] = failure
	case failed:
		err = serverError(failure.Name, failure.Err)
	case errors.Is(miss, rendezvous.ErrNotHosting):
		err = because(errGone, "the player at %s is not hosting: ask them for an invite", t.address)
	case errors.Is(miss, rendezvous.ErrNoName) && !t.bare:
		err = because(errGone, "%q is neither the ID of an open game nor a computer's name: check it, or ask the host for an invite", t.ids[0])
	case errors.Is(miss, rendezvous.ErrSilent) && !t.bare:
		err = because(ErrUnreachable, "no game answers at %s: check the address and the host's firewall, or ask for an invite", t.address)
	case s.lobby.config.LANOnly && t.server != "" && len(t.contact.Addrs) == 0:
		err = ErrLANOnly
	// A carrier that the host never reached cannot know whether its game has ended.
	case absent && t.invite != nil && (t.invite.Flags&invite.Published != 0 || len(t.trackers) == 0 && t.server != "") && !s.hopeful():
		err = because(ErrEnded, "that game has ended, or its host is offline: ask for a new invite")
	}
	s.missed = graver(s.missed, err)
}

// verdict is why a search that nobody refused has failed. It may be nil.
func (s *search) verdict() error {
	t, c := s.target, s.lobby.config
	if s.missed != nil || len(t.ids) == 0 {
		return s.missed
	}
	id := t.ids[len(t.ids)-1]
	if t.code != "" && len(id) > 2*idLength {
		id = t.code // rather than the line of chat that it stood in
	}
	public := !c.LANOnly && (len(c.Trackers) > 0 || c.DHT != nil)
	switch {
	case len(s.outages) > 0 && !s.absent:
		outages := slices.SortedFunc(maps.Values(s.outages), func(a, b *rendezvous.Failure) int { return strings.Compare(a.Name, b.Name) })
		return outageError(outages, "the game is not on this LAN either, so ask the host for the invite, which can do without")
	case t.code != "" && public:
		return because(ErrUnknownCode, "no open game answers to the ID %q: check it with the host, or ask for the invite", id)
	case c.Server != "" || t.server != "":
		return because(ErrNotFound, "no game has the ID %q: check it with the host, and that you both use the same address server", id)
	case public:
		return because(ErrNotFound, "no game on this LAN has the ID %q: from elsewhere, ask the host for the generated ID, which looks like 7k3m-q9xd-42hf", id)
	}
	return because(ErrNotFound, "no game on this LAN has the ID %q: check it, or ask the host for an invite, which works from anywhere", id)
}

// graver picks the failure that tells the guest more.
func graver(a, b error) error {
	weight := func(err error) int {
		return slices.IndexFunc([]error{ErrUnanswered, errGone, ErrNoPath, ErrUnreachable, ErrLANOnly, ErrServer, ErrNotFound, err},
			func(kind error) bool { return errors.Is(err, kind) })
	}
	if a == nil || b != nil && weight(b) < weight(a) {
		return b
	}
	return a
}
