package app

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/muster/muster/app/health"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/game"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

const (
	// showEvery is how often a match's figures reach the view. The battlefield goes by Frame.
	showEvery = 200 * time.Millisecond
	// laggingShare is the part of recent time that a player must have held the match up to be named.
	laggingShare = 0.05
)

// A matchRun is one match as this player takes part in it.
type matchRun struct {
	*game.Match
	activity *activity
	engine   engine
	setup    Setup
	bot      *skirmish.Bot
	phase    match.Phase // as last shown
	lagging  atomic.Pointer[health.Match]
}

func (v *visit) startMatch(m *game.Match) (match.Session[match.Status], error) {
	v.played.Store(true)
	v.frame.Store(nil)
	run := &matchRun{Match: m, activity: v.activity, phase: match.Over}
	var err error
	if run.setup, err = parseSetup(m.Settings); err != nil {
		return nil, err
	}
	if run.engine, err = v.startEngine(m, run.setup); err != nil {
		return nil, err
	}
	if v.profile.options.Autopilot {
		run.bot = skirmish.NewBot(skirmish.Normal)
	}
	v.match.Store(run)
	return run.engine, nil
}

func (v *visit) playMatches(ctx context.Context) {
	defer v.match.Store(nil)
	for shownAt := (time.Time{}); ctx.Err() == nil; {
		s, err := v.game.Update()
		if err != nil && !s.Playing && !s.Ended {
			return // the visit's own loop tells why the lobby ended
		}
		for _, problem := range s.Problems {
			v.board.problem(problem)
		}
		if !s.Playing {
			v.showSaves(s)
		}
		var refresh <-chan time.Time
		if run := v.match.Load(); s.Fresh {
			run.hear(s.Report)
			if s.Report.Phase != run.phase || time.Since(shownAt) >= showEvery {
				shownAt = time.Now()
				run.show(s.Report)
			}
			refresh = time.After(time.Until(shownAt.Add(showEvery)))
		}
		if s.Ended {
			v.showResult(s)
		}
		select {
		case <-ctx.Done():
		case <-v.game.Ready():
		case <-refresh:
		}
	}
}

func (v *visit) showResult(s game.Status[match.Status]) {
	last := s.Report
	v.match.Store(nil)
	result := Result{Result: match.Result{Ticks: last.Tick, Stalled: last.Stalled, Forked: last.Forked}, Err: s.Err, Saved: s.Saved}
	if last.Result != nil {
		result.Result = *last.Result
	}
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
	v.board.emit(ended)
}

func (r *matchRun) hear(status match.Status) {
	for _, e := range status.Events {
		r.announce(e)
	}
	if status.Changed {
		r.draw(status)
	}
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
	r.activity.frame.Store(&frame)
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
	shown.Savable = !r.setup.Mode.authoritative() && !r.Dedicated
	if s.Phase == match.Paused {
		shown.PausedBy = r.name(s.PausedBy)
	}
	var laggards []health.Laggard
	for _, slow := range s.Slow {
		if slow.Share >= laggingShare {
			laggards = append(laggards, health.Laggard{Name: r.name(slow.Seat), Computer: slow.Cause == match.SlowComputer})
		}
	}
	r.phase = s.Phase
	r.lagging.Store(&health.Match{Laggards: laggards, Stalled: s.Stalled})
	for _, seat := range s.Playing {
		r.engine.SetName(seat, r.name(seat))
	}
	r.activity.update(func(v *View) { v.Stage, v.Match = Playing, &shown })
}

// going may be called from any goroutine, and on nil.
func (r *matchRun) going() health.Match {
	if r == nil || r.lagging.Load() == nil {
		return health.Match{}
	}
	return *r.lagging.Load()
}

func (r *matchRun) announce(e match.Event) {
	a := r.activity.board
	switch e.Kind {
	case match.EventStarted:
		a.emit(Started{r.setup.Mode, r.namesOf(r.Seats())})
	case match.EventLeft:
		a.emit(Left{r.name(e.Seat), e.Tick})
		a.inform("%s has left the match. The computer plays their army until they return.", r.name(e.Seat))
	case match.EventJoined:
		a.emit(Rejoined{r.name(e.Seat), e.Tick})
		a.inform("%s is in the match.", r.name(e.Seat))
	case match.EventPaused:
		a.emit(Notice{Text: r.name(e.Seat) + " has paused the match."})
	case match.EventResumed:
		a.emit(Notice{Text: r.name(e.Seat) + " has resumed the match."})
	case match.EventSurrendered:
		a.inform("%s has surrendered.", r.name(e.Seat))
	case match.EventStopped:
		a.inform("%s has stopped the match, to go on later.", r.name(e.Seat))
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

func (r *matchRun) name(seat transport.Seat) string {
	if r.Dedicated && seat == lobby.ServerSeat {
		return serverName
	}
	return r.Player(seat).Name
}

func (r *matchRun) namesOf(seats []transport.Seat) (names []string) {
	for _, seat := range seats {
		names = append(names, r.name(seat))
	}
	return names
}
