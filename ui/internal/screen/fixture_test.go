package screen

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/health"
	"github.com/muster/muster/app/home"
	"github.com/muster/muster/app/share"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/transport"
)

var (
	someDay      = time.Date(2026, 3, 14, 20, 15, 0, 0, time.UTC)
	longestTitle = strings.Repeat("W", text.MaxTitle)
)

func shortName(i int) string {
	return []string{"Ada", "Björn", "Chiyo", "Дмитрий", "千代 🙂 gy"}[i%5]
}

func longestName(i int) string { return fmt.Sprintf("%s%02d", strings.Repeat("W", text.MaxName-2), i) }

func keyOf(i int) transport.Key { return transport.Key{byte(i + 1)} }

func atHome() *stub {
	return &stub{view: app.View{
		Settings:    home.Settings{Name: "Ada", PortMapping: true},
		Preferences: home.Preferences{NoteSeen: noteEdition},
		Network: app.Network{Report: &transport.Report{
			Type: transport.NATPortRestricted, External: netip.MustParseAddrPort("203.0.113.57:4000"), Translated: true, Hairpin: transport.CheckNo,
			Mapping: transport.EndpointIndependent, Filtering: transport.AddressAndPortDependent,
		}},
	}}
}

func withGames() *stub {
	s := atHome()
	game := func(id, title, host string, players int) lobby.Listing {
		return lobby.Listing{Target: "to " + id, ID: id, Title: title, Host: host, Label: "Skirmish, lockstep", Players: players, MaxPlayers: 8, RTT: 1400 * time.Microsecond}
	}
	games := []lobby.Listing{
		game("open", "Friday night skirmish", "Björn", 3), game("locked", "Chiyo's game", "Chiyo", 2),
		game("running", "Two against two", "Дмитрий", 4), game("walled", "Upstairs", "Eve", 1),
	}
	games[1].Locked, games[2].Running, games[3].Unreachable, games[3].RTT = true, true, true, 0
	s.view.Games = games
	s.view.Recent = []home.Recent{{Title: "Sunday league", Host: "Björn", Target: "sunday", Joined: someDay}}
	return s
}

// inLobby has n members, of whom the first hosts and the one numbered self is the player.
func inLobby(n, self int, name func(int) string) *stub {
	s := atHome()
	room := &app.Room{Setup: app.Setup{Mode: app.Lockstep, TickHz: 30}, State: lobby.State{
		ID: "7k3m-q9xd-42hf", Code: "7k3m-q9xd-42hf", Reach: lobby.ReachRegistered, Title: name(0) + "'s game", Invite: "muster://invite", Settled: true,
		Self: keyOf(self), Host: keyOf(0), Seats: max(n, 8),
	}}
	for i := range n {
		room.Members = append(room.Members, lobby.Member{
			Key: keyOf(i), Seat: transport.Seat(i), Name: name(i), Colour: i % lobby.Colours, Host: i == 0, Ready: i%3 != 2, Spectator: i >= 8,
		})
		for j := range i {
			pair := samplePair(j, i)
			room.Health.Pairs = append(room.Health.Pairs, pair)
			if i == self || j == self {
				room.Health.Peers = append(room.Health.Peers, samplePeer(i+j-self, name(i+j-self), pair))
			}
		}
	}
	if n > 1 {
		room.Health.Verdict = health.Verdict{
			Text: name(n-1) + " has a bad connection: 12% of packets are lost.", Quality: health.Poor, Graphs: keyOf(n - 1),
			Advice: "Ask them to use a cable instead of Wi-Fi, and stop uploads and streams on that network.",
		}
		room.Chat = []lobby.Line{
			{Seq: 1, Text: name(1) + " joined"},
			{Seq: 2, From: name(1), Colour: 1, Time: someDay, Text: "Evening! Same teams as last week, or shall we mix them up?"},
			{Seq: 3, From: name(0), Time: someDay, Text: "**Mix** <b>them</b> {{.Up}}"},
		}
	}
	s.view.Stage, s.view.Room = app.InLobby, room
	return s
}

// troubled is a lobby with a long notice, a timeline, and chat that has a link and runs both ways.
func troubled() *stub {
	return inLobby(4, 0, shortName).with(func(v *app.View) {
		v.Notices = []app.Notice{{ID: 1, Text: strings.Repeat("the line is ignored until you correct it; ", 6), Problem: true}}
		v.Room.Health.Timeline = []health.Incident{
			{Kind: health.Dropped, From: someDay, To: someDay.Add(15 * time.Second), Text: "Chiyo's connection dropped."},
			{Kind: health.Stalled, From: someDay, To: someDay.Add(2 * time.Second), Text: "The match was held up."},
			{Kind: health.PathChanged, From: someDay.Add(time.Minute), Text: "Your link to Chiyo now runs through a server."},
		}
		v.Room.Chat = append(v.Room.Chat,
			lobby.Line{Seq: 4, From: "Chiyo", Colour: 2, Time: someDay, Text: "The map is at https://maps.example.org/big?v=2."},
			lobby.Line{Seq: 5, From: "Chiyo", Colour: 2, Time: someDay, Text: "שלום Ada, נתחיל ב 20:30 (בערך)?"},
		)
	})
}

// sharing has one share accepted, one on offer and one of the player's own.
func sharing(name func(int) string) *stub {
	s := inLobby(3, 2, name)
	port := func(protocol share.Protocol, n uint16, listening bool) share.SharedPort {
		local := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), n)
		return share.SharedPort{Port: share.Port{Protocol: protocol, Number: n}, Local: local, Listening: listening}
	}
	s.view.Presets, _ = share.LoadPresets("no such file")
	s.view.Room.Shares = []share.Share{
		{
			ID: share.ID{Owner: keyOf(0)}, Name: "OpenTTD", Accepted: true, Ports: []share.SharedPort{port(share.TCP, 3979, true), port(share.UDP, 3979, true)},
			Traffic: share.Traffic{Sent: 48e3, Received: 12e6, Connections: 1},
		},
		{ID: share.ID{Owner: keyOf(1)}, Name: name(1), Ports: []share.SharedPort{port(share.UDP, 2342, false)}},
		{ID: share.ID{Owner: keyOf(2)}, Name: "Terraria", Mine: true, Ports: []share.SharedPort{port(share.TCP, 7777, false)}, Problem: "Start the game's server."},
	}
	return s
}

func samplePair(a, b int) health.Pair {
	p := health.Pair{A: keyOf(a), B: keyOf(b), Path: transport.PathDirect, RTT: time.Duration(20+9*a+13*b) * time.Millisecond, Jitter: 2 * time.Millisecond}
	switch {
	case b == 1:
		p.Path, p.RTT = transport.PathLAN, 900*time.Microsecond
	case b == 3 && a == 1:
		p.Path, p.Quality, p.RTT = transport.PathPlayerRelay, health.Fair, 148*time.Millisecond
	case b == 3:
		p.Quality, p.Loss = health.Poor, 0.12
	case b == 5 && a < 2:
		p.Path, p.Quality = transport.PathNone, health.Down
	}
	return p
}

func samplePeer(i int, name string, link health.Pair) health.Peer {
	p := health.Peer{Name: name, Quality: link.Quality}
	p.Key, p.State, p.Path = keyOf(i), transport.Linked, link.Path
	p.Health.RTT, p.Health.Jitter, p.Health.Loss = link.RTT, link.Jitter, link.Loss
	p.Health.SendRate, p.Health.ReceiveRate, p.Health.AvailableRate, p.Health.RecoveredByFEC = 1100, 1700, 250e3, 12345
	for second := range 50 {
		wobble := 1 + 0.2*math.Sin(float64(second))*math.Cos(float64(second)/3)
		p.History = append(p.History, health.Sample{
			RTT: time.Duration(float64(link.RTT) * wobble), Jitter: time.Duration(float64(link.Jitter) * wobble), Loss: link.Loss * wobble,
			Received: 1700 * wobble, Sent: 1100 / wobble,
		})
	}
	return p
}

// battle is a real match of eight sides, half a minute in, as the first sees it.
var battle = sync.OnceValue(func() *skirmish.View {
	settings := skirmish.Settings{Seed: 7, Units: 240}
	for range 7 {
		settings.Computers = append(settings.Computers, skirmish.Computer{Difficulty: skirmish.Hard})
	}
	game, err := skirmish.New(settings, []skirmish.Player{{Name: "Ada"}})
	if err != nil {
		panic(err)
	}
	for tick := range clock.Tick(900) {
		game.Advance(lockstep.Step{Tick: tick})
	}
	return game.View(0)
})

func inMatch(name func(int) string, phase lockstep.Phase) *stub {
	s := inLobby(4, 0, name)
	world := *battle()
	world.Sides = append([]skirmish.Side(nil), world.Sides...)
	for i := range world.Sides {
		world.Sides[i].Name = name(i)
	}
	s.world = &world
	s.view.Stage = app.Playing
	s.view.Match = &app.Match{Mode: app.Lockstep, Phase: phase, Tick: 900, TickHz: 30, InputDelay: 100 * time.Millisecond}
	return s
}

func finished(name func(int) string, winner int) *stub {
	s := inMatch(name, lockstep.Over)
	s.world.Over, s.world.Winner = true, s.world.Sides[winner].Team
	s.world.Sides[winner].Won, s.view.Stage = true, app.Finished
	s.view.Match.Result = &app.Result{Result: lockstep.Result{Checksum: 0x1234abcd5678ef90, Replay: "a.replay"}}
	return s
}

func replaying() *stub {
	s := inMatch(shortName, lockstep.Running)
	s.world.Me, s.view.Stage, s.view.Room = -1, app.Replaying, nil
	s.view.Match.Length, s.view.Match.Speed = 5400, 1
	return s
}

func attempting(a app.Attempt) *stub {
	s := atHome()
	s.view.Stage, s.view.Attempt = app.Connecting, a
	if a.Err != nil {
		s.view.Stage = app.Failed
	}
	return s
}

func (s *stub) with(change func(v *app.View)) *stub {
	change(&s.view)
	return s
}

func knocked(s *stub) *stub {
	for i := range 8 {
		s.view.Room.Knocks = append(s.view.Room.Knocks, lobby.Knock{Ticket: fmt.Sprint(i), Name: longestName(i)})
	}
	return s
}

func sampleGroup(name func(int) string, online ...int) lobby.Group {
	g := lobby.Group{ID: "g", Name: "Friday night", Online: len(online)}
	for i := range 4 {
		g.Members = append(g.Members, lobby.GroupMember{Key: keyOf(i), Name: name(i), Online: slices.Contains(online, i)})
	}
	return g
}

func inGroup(self int) *stub {
	return inLobby(2, self, shortName).with(func(v *app.View) {
		g := sampleGroup(shortName, 0, 1)
		v.Presets, _ = share.LoadPresets("no such file")
		v.Room.Group, v.Room.OfferedShares = &g, []string{"openttd"}
	})
}

// withNoTracker is a lobby whose code does not work from the internet.
func withNoTracker() *stub {
	return inLobby(1, 0, shortName).with(func(v *app.View) { v.Room.Reach, v.Room.ServerErr = lobby.ReachOffline, lobby.ErrNoCarrier })
}
