package rendezvous

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/lobby/internal/broadcast"
	"github.com/muster/muster/lobby/internal/lan"
	"github.com/muster/muster/lobby/internal/mdns"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

const (
	// lanSearch is two rounds of queries and their answers.
	lanSearch = 2 * time.Second
	// maxAddrs is as many addresses as a contact holds.
	maxAddrs = 12
)

// local is the LAN. Its leads have addresses that work, so it carries no signals.
type local struct {
	*env
	mu          sync.Mutex
	listing     []byte
	sealed      []byte // the group's note
	advertisers []advertiser
	failure     error // of starting them
}

// An advertiser is broadcast or mDNS.
type advertiser interface {
	Update(lan.Advert) error
	Err() error
	Close() error
}

func (*local) Signal(transport.Signal) {}
func (*local) Reset()                  {}

func (l *local) Attend(a Attendance) {
	if a.Advert == nil || l.NoDiscovery {
		l.Close()
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	listing := proto.CloneOf(a.Advert.Listing)
	if group := a.Advert.Group; group != (Group{}) {
		if note, ok := group.hosts().open(l.sealed); !ok || !bytes.Equal(note, a.Advert.Note) {
			l.sealed = group.hosts().seal(a.Advert.Note)
		}
		listing.Sealed = l.sealed
	}
	// Only a game with its texts at full length in four-byte characters loses the end of any.
	for _, s := range []*string{&listing.Label, &listing.Title, &listing.HostName} {
		for *s != "" && proto.Size(listing) > lan.MaxListing {
			*s = text.Clean(*s, utf8.RuneCountInString(*s)-1)
		}
	}
	data := room.Encode(listing)
	if bytes.Equal(data, l.listing) {
		return
	}
	// Each host has an instance of its own, so that one's addresses are never taken for another's.
	instance := sha256.Sum256(slices.Concat(listing.Lobby, listing.Host))
	advert := lan.Advert{Instance: hex.EncodeToString(instance[:8]), Port: uint16(l.mesh.Port()), Listing: data, Title: listing.Title}
	l.listing, l.failure = data, nil
	for _, a := range l.advertisers {
		l.failure = cmp.Or(l.failure, a.Update(advert))
	}
	if len(l.advertisers) == 0 {
		l.start(broadcast.Advertise(l.Network, advert))
		l.start(mdns.Advertise(l.Network, advert))
	}
}

func (l *local) start(a advertiser, err error) {
	if l.failure = cmp.Or(l.failure, err); err == nil {
		l.advertisers = append(l.advertisers, a)
	}
}

func (l *local) Report(s *Status) {
	l.mu.Lock()
	defer l.mu.Unlock()
	errs := [2]error{l.failure, l.failure}
	for i, a := range l.advertisers {
		errs[i] = a.Err()
	}
	s.Hint = hintOf(errs[0], errs[1])
}

func (l *local) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range l.advertisers {
		_ = a.Close() // a goodbye that was not sent is followed by expiry
	}
	l.listing, l.advertisers, l.failure = nil, nil, nil
}

func (l *local) Find(q Query) []Finder {
	if l.NoDiscovery || len(q.Members) > 0 || q.ID == "" && q.Lobby == (directory.Key{}) && q.Group == (Group{}) {
		return nil
	}
	return []Finder{func(ctx context.Context, found func(Lead), miss func(error)) {
		var timer sync.WaitGroup
		defer timer.Wait()
		timer.Go(func() { wait.Sleep(ctx, lanSearch); miss(nil) })
		var hosts []transport.Key // of the group
		WatchLAN(ctx, l.Config, func(games []Sighting, _ error) {
			were := hosts
			hosts = nil
			for _, g := range games {
				lead := Lead{Lobby: directory.Key(g.Lobby), Contact: g.Contact, Protocol: int(g.TransportVersion), App: g.App, Rules: g.Rules}
				if id := text.Fold(g.Id); id != "" && (id == text.Fold(q.ID) || id == text.Fold(q.VenueID)) {
					lead.ID = g.Id
				} else if q.Code != "" && q.Code == g.Code {
					lead.ID = g.Code
				}
				note, ours := q.Group.hosts().open(g.Sealed)
				if ours = ours && q.Group != (Group{}); ours {
					lead.Note, hosts = note, append(hosts, g.Contact.Key)
				}
				if ours || lead.ID != "" || lead.Lobby == q.Lobby {
					found(lead)
				}
			}
			for _, key := range were {
				if !slices.Contains(hosts, key) {
					found(Lead{Contact: transport.Contact{Key: key}, Gone: true})
				}
			}
		})
	}}
}

// A Sighting is one host of one game, as all of the LAN's sources report it.
type Sighting struct {
	*room.Listing
	Contact transport.Contact
	RTT     time.Duration
	// Sources has bit 0 set for broadcast, and bit 1 for mDNS.
	Sources uint8
}

// WatchLAN reports the games of c.App, one call at a time, until ctx ends.
func WatchLAN(ctx context.Context, c Config, report func([]Sighting, error)) {
	type news struct {
		source int
		view   lan.View
	}
	updates := make(chan news)
	var browsers sync.WaitGroup
	defer browsers.Wait()
	for source, browse := range []func(context.Context, netio.Handle, func(lan.View)) error{broadcast.Browse, mdns.Browse} {
		tell := func(v lan.View) {
			select {
			case updates <- news{source, v}:
			case <-ctx.Done():
			}
		}
		browsers.Go(func() {
			if err := browse(ctx, c.Network, tell); err != nil {
				tell(lan.View{Err: err})
			}
		})
	}
	var views [2]lan.View
	for {
		select {
		case u := <-updates:
			views[u.source] = u.view
			report(combine(c.App, views), hintOf(views[0].Err, views[1].Err))
		case <-ctx.Done():
			return
		}
	}
}

// hintOf keeps quiet about one source failing, unless the player can mend it.
func hintOf(a, b error) error {
	switch {
	case errors.Is(b, lan.ErrNoPermission):
		return b
	case errors.Is(a, lan.ErrNoPermission), b != nil:
		return a
	}
	return nil
}

func combine(app string, views [2]lan.View) []Sighting {
	var games []Sighting
	for source, view := range views {
		for _, seen := range view.Sightings {
			l := new(room.Listing)
			if proto.Unmarshal(seen.Listing, l) != nil || l.App != app || len(l.Lobby) != 32 || len(l.Host) != 32 {
				continue
			}
			g := Sighting{Listing: l, Contact: transport.Contact{Key: transport.Key(l.Host)}}
			i := slices.IndexFunc(games, func(o Sighting) bool { return bytes.Equal(o.Lobby, l.Lobby) && o.Contact.Key == g.Contact.Key })
			if i < 0 {
				i, games = len(games), append(games, g)
			}
			game := &games[i]
			game.Sources, game.RTT = game.Sources|1<<source, cmp.Or(game.RTT, seen.RTT)
			for _, addr := range seen.Addrs {
				if len(game.Contact.Addrs) < maxAddrs && !slices.Contains(game.Contact.Addrs, addr) {
					game.Contact.Addrs = append(game.Contact.Addrs, addr)
				}
			}
		}
	}
	return games
}
