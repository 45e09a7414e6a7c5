package app

import (
	"context"
	"slices"
	"time"

	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
)

// The host tells the others of a countdown on the reliable channel "countdown/1", in messages of one byte:
// the seconds until the match starts, or 0 when that is called off.
const countdownChannel = "countdown/1"

// countdownLength is time enough to put a drink down, or to call the start off.
const countdownLength = 3 * time.Second

// A Countdown is how near the next match is. It is zero while none is on its way.
type Countdown struct {
	Ends    time.Time // when the match starts; zero unless the count is running
	Rematch bool      // the count begins by itself once everyone is ready
}

type countRequest int

const (
	beginCount countRequest = iota
	cancelCount
	rematch
)

// A counter runs one visit's countdown, on a goroutine of its own.
type counter struct {
	visit    *visit
	channel  *transport.Channel
	requests chan countRequest

	count   Countdown
	host    transport.Key // who is counting
	players int           // when the rematch was asked for
}

func newCounter(v *visit) (*counter, error) {
	const clicks = 8 // more than a person makes between two turns of the loop
	channel, err := v.lobby.Mesh().Open(countdownChannel, transport.ChannelOptions{})
	return &counter{visit: v, channel: channel, requests: make(chan countRequest, clicks)}, err
}

// CountDown starts the match after a few seconds, unless someone stops being ready. It is for the host.
func (c RoomControls) CountDown() { c.count(beginCount) }

// CancelCountdown calls off the host's countdown or rematch.
func (c RoomControls) CancelCountdown() { c.count(cancelCount) }

// Rematch leaves the result screen ready for another match. The host's also starts it, once all the others are.
func (c RoomControls) Rematch() {
	MatchControls(c).BackToLobby()
	c.count(rematch)
}

func (c RoomControls) count(r countRequest) {
	if v := c.activities.current().visit.Load(); v != nil {
		select {
		case v.counter.requests <- r:
		default:
		}
	}
}

func (c *counter) run(ctx context.Context) {
	defer c.visit.board.update(func(v *View) { v.Countdown = Countdown{} })
	for shown := (Countdown{}); ; {
		state, changed := c.visit.lobby.State()
		c.advance(state)
		if c.count != shown {
			shown = c.count
			c.visit.update(func(v *View) { v.Countdown = shown })
		}
		var due <-chan time.Time
		if !c.count.Ends.IsZero() {
			due = time.After(time.Until(c.count.Ends))
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-due:
			if c.count = (Countdown{}); c.host == state.Self {
				c.visit.game.Ask(c.visit.start)
			}
		case r := <-c.requests:
			c.obey(r, state)
		case <-c.channel.Ready():
			for m := new(transport.Message); c.channel.TryReceive(m); {
				if m.From == state.Host && len(m.Data) == 1 {
					c.set(m.From, time.Duration(m.Data[0])*time.Second)
				}
			}
		}
	}
}

func (c *counter) obey(r countRequest, state lobby.State) {
	switch {
	case r == rematch:
		c.count.Rematch, c.players = true, countPlayers(state)
	case !state.IsHost():
	case r == cancelCount:
		c.announce(state, 0)
	case len(state.Members) == 1 || !othersReady(state): // nobody to warn, or the lobby will say why not
		c.visit.game.Ask(c.visit.start)
	case c.count.Ends.IsZero():
		c.announce(state, countdownLength)
	}
}

// advance does what the lobby's new state calls for.
func (c *counter) advance(state lobby.State) {
	counting := !c.count.Ends.IsZero()
	switch {
	case counting && (state.Match != nil || state.Host != c.host):
		c.count = Countdown{}
	case counting && state.IsHost() && !othersReady(state):
		c.announce(state, 0)
	case !c.count.Rematch || state.Match != nil:
	case !state.IsHost():
		if c.count.Rematch = false; !state.Me().Spectator {
			c.visit.game.SetReady(true)
		}
	case countPlayers(state) < c.players: // it would not be the same match
		c.count.Rematch = false
	case othersReady(state):
		c.obey(beginCount, state)
		c.count.Rematch = false
	}
}

func (c *counter) announce(state lobby.State, d time.Duration) {
	c.set(state.Self, d)
	for _, m := range state.Members {
		if m.Key != state.Self {
			_ = c.channel.TrySend(m.Key, []byte{byte(d / time.Second)}) // who misses it only gets no warning
		}
	}
}

func (c *counter) set(host transport.Key, d time.Duration) {
	if c.host, c.count = host, (Countdown{}); d > 0 {
		c.count.Ends = time.Now().Add(d)
	}
}

func othersReady(s lobby.State) bool {
	return s.Match == nil && !slices.ContainsFunc(s.Members, func(m lobby.Member) bool { return !m.Ready && !m.Host && !m.Spectator })
}

func countPlayers(s lobby.State) int {
	return len(slices.DeleteFunc(slices.Clone(s.Members), func(m lobby.Member) bool { return m.Spectator }))
}
