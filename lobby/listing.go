package lobby

import (
	"bytes"
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby/internal/invite"
	"github.com/muster/muster/lobby/internal/rendezvous"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

// FirewallAdvice gives the steps to take when a listing is Unreachable, one a line.
const FirewallAdvice = `This game is announced on your network, but its computer does not answer.
1. On the host's computer, allow the game through the firewall (UDP, port 49094 unless it was changed).
2. On Windows, set the network's profile to Private rather than Public, under Settings, Network & internet.
3. On Wi-Fi, turn off client isolation (also called AP isolation) in the router, or leave the guest network.`

// A Source is a set of the ways in which a game was found.
type Source uint8

const (
	SourceBroadcast Source = 1 << iota
	SourceMDNS
	SourceServer
)

// Names returns "broadcast", "mdns" and "server", as far as they are in the set.
func (s Source) Names() []string {
	var names []string
	for i, name := range []string{"broadcast", "mdns", "server"} {
		if s&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// A Listing is a game that can be joined. Its text comes from strangers, and has been cleaned.
type Listing struct {
	// Target is for [Join].
	Target                 string
	ID, Title, Host, Label string
	App, Rules             string
	// Keys are the game's [Settings.Keys]; url.ParseQuery reads them.
	Keys                string
	Players, MaxPlayers int
	// RTT is zero if it has not been measured, which it never is for a game that is only on the public list.
	RTT time.Duration
	// EstimatedRTT is for a game on the public list: this player's round trip to the address server plus the
	// host's. It reveals no address, and a direct link is seldom slower. It is zero if either is unknown.
	EstimatedRTT               time.Duration
	Locked, Running, Dedicated bool
	// JoinRunning is set if the running match has a seat for newcomers. Any other they can only watch.
	JoinRunning bool
	// Incompatible is set for a game with other rules or another protocol.
	Incompatible bool
	// Unreachable is set for a game on the LAN whose port does not answer: see [FirewallAdvice].
	Unreachable bool
	Sources     Source

	lobby [32]byte
}

// Full reports whether every seat is taken.
func (l Listing) Full() bool { return l.Players >= l.MaxPlayers }

// finished cleans a listing and gives it its target.
func (l Listing) finished(contact []byte, server string) Listing {
	l.ID, l.Title, l.Host = text.Clean(l.ID, text.MaxID), text.Title(l.Title), text.Name(l.Host)
	l.Label, l.Rules = text.Clean(l.Label, room.MaxLabel), text.Title(l.Rules)
	l.Keys, _ = directory.CleanKeys(l.Keys) // none, if they are unsound
	l.Players, l.MaxPlayers = min(max(l.Players, 0), MaxMembers), min(max(l.MaxPlayers, 0), MaxMembers)
	l.Target = invite.Invite{
		Flags: invite.NoReply | invite.Listed, App: invite.TagOf(l.App), Rules: l.Rules, Lobby: l.lobby, Ticket: room.IDTicket(l.lobby, l.ID),
		Contact: contact, Server: server,
	}.String()
	return l
}

func listingOf(g rendezvous.Sighting, c Config) Listing {
	// A zone does not survive encoding. Join finds such addresses again for itself.
	contact := transport.Contact{Key: g.Contact.Key, Addrs: slices.DeleteFunc(slices.Clone(g.Contact.Addrs),
		func(a netip.AddrPort) bool { return a.Addr().Zone() != "" })}
	slices.SortFunc(contact.Addrs, netip.AddrPort.Compare)
	return Listing{
		ID: g.Id, Title: g.Title, Host: g.HostName, Label: g.Label, Keys: g.Keys, App: g.App, Rules: g.Rules,
		Players: int(g.Players), MaxPlayers: int(g.Seats), Locked: g.Locked, Running: g.Running, Dedicated: g.Dedicated,
		Incompatible: g.Rules != c.Rules || g.Version != room.Version || g.TransportVersion != transport.ProtocolVersion,
		Sources:      Source(g.Sources), JoinRunning: g.JoinRunning, lobby: [32]byte(g.Lobby),
	}.finished(encodeContact(contact), "")
}

func byTitle(a, b Listing) int {
	return cmp.Or(strings.Compare(text.Fold(a.Title), text.Fold(b.Title)), bytes.Compare(a.lobby[:], b.lobby[:]))
}

// Merge returns the games of both lists in their order, each once. A game that is in both keeps what the
// first says, and gets the Sources of both.
func Merge(lan, public []Listing) []Listing {
	merged := slices.Clone(lan)
	for _, game := range public {
		if i := slices.IndexFunc(merged, func(l Listing) bool { return l.lobby == game.lobby }); i >= 0 {
			merged[i].Sources |= game.Sources
		} else {
			merged = append(merged, game)
		}
	}
	return merged
}

// An Order sorts the public list.
type Order int

const (
	ByPlayers Order = iota // the most first
	ByTitle
	ByNewest
)

const (
	defaultPageSize = 50
	maxPageSize     = 100
)

// A Query selects a page of the public list. The zero value is the first fifty of all games.
type Query struct {
	// Text is looked for in what a listing shows, without regard to case.
	Text string
	// Game is looked for in the Label alone.
	Game string
	// Keys must all be among a game's [Settings.Keys], and are written as those are.
	Keys string
	// FreeSeat and NoPassword leave out the games that are Full, and those that are Locked.
	FreeSeat, NoPassword bool
	Order                Order
	// Page counts from 0. PageSize is at most 100.
	Page, PageSize int
}

// A Page is part of the public list.
type Page struct {
	Games []Listing
	// More is set if there is a next page.
	More bool
}

// Search returns a page of the public list that c.Server keeps.
func Search(ctx context.Context, c Config, q Query) (Page, error) {
	c, err := c.checked()
	if err != nil {
		return Page{}, err
	}
	size := cmp.Or(q.PageSize, defaultPageSize)
	sort, known := map[Order]directory.Sort{ByPlayers: directory.SortPlayers, ByTitle: directory.SortTitle, ByNewest: directory.SortNewest}[q.Order]
	switch {
	case c.Server == "":
		return Page{}, errNoPublicList
	case !known || q.Page < 0 || size < 1 || size > maxPageSize:
		return Page{}, because(ErrInvalid, "pages count from 0, hold 1 to %d games, and are sorted by players, title or age", maxPageSize)
	}
	client, err := rendezvous.NewClient(c.Transport.Network, c.Server)
	if err != nil {
		return Page{}, failure{ErrInvalid, err}
	}
	defer client.Close()
	found, err := client.List(ctx, directory.Query{
		App: c.App, Search: text.Title(q.Text), Game: text.Title(q.Game), FreeSeat: q.FreeSeat, NoPassword: q.NoPassword,
		Keys: q.Keys, Sort: sort, Offset: q.Page * size, Limit: size,
	})
	if err != nil {
		return Page{}, serverError(c.Server, err)
	}
	page := Page{More: (q.Page+1)*size < found.Total}
	for _, e := range found.Games {
		var estimate time.Duration
		if e.ServerRTT > 0 {
			estimate = client.RTT() + time.Duration(e.ServerRTT)*time.Millisecond
		}
		page.Games = append(page.Games, Listing{
			ID: cmp.Or(e.Label, e.ID), Title: e.Title, Host: e.Host, Label: e.Game.Game, Keys: e.Keys, App: c.App, Rules: e.Rules,
			Players: e.Players, MaxPlayers: e.MaxPlayers, Locked: e.Locked, Running: e.Running, Dedicated: e.Dedicated,
			Incompatible: e.Rules != c.Rules || e.Protocol != transport.ProtocolVersion, Sources: SourceServer,
			JoinRunning: e.JoinRunning, EstimatedRTT: estimate, lobby: e.Lobby,
		}.finished(nil, c.Server))
	}
	return page, nil
}
