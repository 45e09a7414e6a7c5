package app

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/muster/muster/app/health"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

const (
	// showEvery is how often a match's figures reach the view. The battlefield goes by Frame.
	showEvery = 200 * time.Millisecond
	// finishWait bounds telling the host that the match is over; a successor finds out by itself.
	finishWait = 2 * time.Second
	// laggingShare is the part of recent time that a player must have held the match up to be named.
	laggingShare = 0.05
)

var errHostGone = errors.New("the match could not start: the host, who was to run it, has left; start or join another match")

// A matchRun is one match as this player takes part in it.
type matchRun struct {
	visit   *visit
	engine  engine
	setup   Setup
	host    transport.Key // when the match began
	players []string
	names   map[transport.Seat]string
	bot     *skirmish.Bot
	lagging atomic.Pointer[[]health.Laggard]
}

func (v *visit) playMatches(ctx context.Context) {
	for {
		m, err := v.lobby.NextMatch(ctx)
		if err != nil {
			return // the visit's own loop tells why the lobby ended
		}
		v.played.Store(true)
		v.frame.Store(nil)
		result := v.playMatch(ctx, m)
		if ctx.Err() != nil && result.Err != nil {
			return
		}
		finishing, cancel := context.WithTimeout(ctx, finishWait)
		_ = v.lobby.Finish(finishing, m.ID) // see finishWait
		cancel()
		v.update(func(view *View) {
			var shown Match
			if view.Match != nil {
				shown = *view.Match
			}
			shown.Phase, shown.Waiting, shown.Result = match.Over, nil, &result
			view.Stage, view.Match = Finished, &shown
		})
		ended := Ended{Result: result}
		if f := v.frame.Load(); f != nil {
			ended.Outcome = f.World.Outcome()
		}
		v.app.emit(ended)
	}
}

func (v *visit) playMatch(ctx context.Context, m lobby.Match) Result {
	run := &matchRun{visit: v, host: m.Host, names: map[transport.Seat]string{lobby.ServerSeat: serverName}}
	for _, p := range m.Players {
		run.players, run.names[p.Seat] = append(run.players, p.Name), p.Name
	}
	var err error
	if run.setup, err = parseSetup(m.Settings); err != nil {
		return Result{Err: err}
	}
	// The engine outlives ctx, so that its Close can still say goodbye.
	if run.engine, err = v.startEngine(context.WithoutCancel(ctx), m, run.setup); err != nil {
		return Result{Err: err}
	}
	if v.app.options.Autopilot {
		run.bot = skirmish.NewBot(skirmish.Normal)
	}
	v.match.Store(run)
	defer v.match.Store(nil)
	status, err := run.loop(ctx)
	v.app.problem(run.engine.Close())
	if status.Result == nil {
		status.Result = &match.Result{Ticks: status.Tick, Stalled: status.Stalled, Forked: status.Forked}
	}
	return Result{*status.Result, err}
}

func (r *matchRun) loop(ctx context.Context) (match.Status, error) {
	ticker := time.NewTicker(showEvery)
	defer ticker.Stop()
	var last match.Status
	for due := true; ; {
		status, err := r.engine.Update()
		for _, e := range status.Events {
			r.announce(e)
		}
		if status.Changed {
			r.draw(status)
		}
		if due || status.Phase != last.Phase {
			r.show(status)
		}
		if err == nil && status.Phase == match.Loading && r.hostIsGone() {
			err = errHostGone
		}
		if err != nil || status.Phase == match.Over {
			return status, err
		}
		last, due = status, false
		select {
		case <-ctx.Done():
			return status, ctx.Err()
		case <-r.engine.Ready():
		case <-ticker.C:
			due = true
		}
	}
}

// hostIsGone reports whether the lobby has replaced a host that the match cannot do without.
// While loading, the engine cannot tell that from a host who is slow.
func (r *matchRun) hostIsGone() bool {
	state, _ := r.visit.lobby.State()
	return r.setup.Mode.authoritative() && state.Host != r.host
}

func (r *matchRun) draw(status match.Status) {
	world := r.engine.World(status.Seat)
	if world == nil {
		return
	}
	running := status.Phase == match.Running
	frame := timedFrame{Frame: Frame{world, status.Alpha}, at: time.Now()}
	if running {
		frame.ticksPerSecond = float64(r.setup.TickHz)
	}
	r.visit.frame.Store(&frame)
	if r.bot != nil && running && world.Me >= 0 {
		if orders := r.bot.Orders(world); orders != nil {
			_ = r.engine.Submit(orders) // the bot thinks again on a later tick
		}
	}
}

func (r *matchRun) show(s match.Status) {
	shown := Match{
		Mode: r.setup.Mode, Phase: s.Phase, Progress: s.Progress, Waiting: r.namesOf(s.Waiting),
		Forked: s.Forked, Spectating: s.Spectating, Tick: s.Tick, TickHz: r.setup.TickHz, InputDelay: s.InputDelay,
	}
	if s.Phase == match.Paused {
		shown.PausedBy = r.name(s.PausedBy)
	}
	var laggards []health.Laggard
	for _, slow := range s.Slow {
		if slow.Share >= laggingShare {
			laggards = append(laggards, health.Laggard{Name: r.name(slow.Seat), Computer: slow.Cause == match.SlowComputer})
		}
	}
	r.lagging.Store(&laggards)
	for _, seat := range s.Playing {
		r.engine.SetName(seat, r.name(seat))
	}
	r.visit.update(func(v *View) { v.Stage, v.Match = Playing, &shown })
}

// laggards may be called from any goroutine, and on nil.
func (r *matchRun) laggards() []health.Laggard {
	if r == nil || r.lagging.Load() == nil {
		return nil
	}
	return *r.lagging.Load()
}

func (r *matchRun) announce(e match.Event) {
	a := r.visit.app
	switch e.Kind {
	case match.EventStarted:
		a.emit(Started{r.setup.Mode, r.players})
	case match.EventLeft:
		a.emit(Left{r.name(e.Seat), e.Tick})
		a.inform("%s has left the match.", r.name(e.Seat))
	case match.EventJoined:
		a.emit(Rejoined{r.name(e.Seat), e.Tick})
		a.inform("%s is in the match.", r.name(e.Seat))
	case match.EventPaused:
		a.emit(Notice{Text: r.name(e.Seat) + " has paused the match."})
	case match.EventResumed:
		a.emit(Notice{Text: r.name(e.Seat) + " has resumed the match."})
	case match.EventSurrendered:
		a.inform("%s has surrendered.", r.name(e.Seat))
	case match.EventForked:
		a.notify(Notice{Text: "You are playing on without the others. Your result will differ from theirs."})
	case match.EventDesync:
		d := Desync{e.Desync.Tick, r.namesOf(e.Desync.Seats), e.Desync.Field, e.Desync.Report}
		a.emit(d)
		a.problem(d)
	case match.EventRestored:
		a.notify(Notice{Text: "The game was restored to the state that most players have."})
	case match.EventWarning:
		a.problem(e.Err)
	}
}

// Error describes the desync to a player.
func (d Desync) Error() string {
	s := fmt.Sprintf("the game fell out of step for %s at tick %d", strings.Join(d.Players, " and "), d.Tick)
	if d.Field != "" {
		s += ", in " + d.Field
	}
	if d.Report != "" {
		s += "; attach " + d.Report + " to a bug report"
	}
	return s
}

// name remembers the names that it has seen, as the roster forgets a player who leaves.
func (r *matchRun) name(seat transport.Seat) string {
	state, _ := r.visit.lobby.State()
	for _, m := range state.Members {
		if m.Seat == seat && m.Playing {
			r.names[seat] = m.Name
		}
	}
	if name, ok := r.names[seat]; ok {
		return name
	}
	return fmt.Sprintf("Seat %d", seat)
}

func (r *matchRun) namesOf(seats []transport.Seat) (names []string) {
	for _, seat := range seats {
		names = append(names, r.name(seat))
	}
	return names
}
