package desync

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/transfer"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/sync/state"
	"github.com/muster/muster/transport"
)

// A repair is a diverged peer's request for the majority's state.
type repair struct {
	download *transfer.Download // nil until someone has been asked
	dispute  *dispute
	verdict  *verdict
	tries    int
}

// A Comparison asks whoever has the game how two of its states differ.
type Comparison struct {
	Ours, Other []byte
	Differences []state.Difference // the answer
	window      wire.TurnNo
}

// requestRepair asks the next member of the majority for its state, if this peer needs it and none is coming.
func (a *Auditor) requestRepair(now time.Duration) error {
	r, job := a.roster, a.repair
	if job == nil || job.download != nil && !job.download.Stuck(now) {
		return nil
	}
	donors := slices.Collect((job.verdict.majority & r.Others() &^ r.Gone()).All())
	if len(donors) == 0 || job.tries >= 2*wire.MaxPlayers {
		return fmt.Errorf("%w: this game differs from the others' since tick %d, and none of them is left to restore it",
			match.ErrDesync, job.dispute.frame(job.verdict.bad-1).World.Tick)
	}
	donor, id := r.At(donors[job.tries%len(donors)]), r.Rand.Uint64()
	job.download, job.tries = transfer.Expect(now, r, donor, id), job.tries+1
	r.Send(donor, wire.ChannelControl, &wire.Repair{ID: id, Bad: job.verdict.bad})
	return nil
}

func (a *Auditor) onRepair(p *roster.Peer, m *wire.Repair) {
	if a.diverged {
		return
	}
	parcel := &wire.Parcel{Frame: a.frames.NewestState(a.log.Stable())}
	for _, d := range a.disputes {
		if f := d.frame(m.Bad); f.State != nil {
			parcel.Bad = f.State
		}
	}
	a.uploads.Start(p, m.ID, parcel)
}

// OnChunk returns the majority's state once it is whole, if this peer is to jump to it and play on.
func (a *Auditor) OnChunk(now time.Duration, p *roster.Peer, m *wire.Chunk) *wire.Frame {
	if a.repair == nil || a.repair.download == nil {
		return nil
	}
	r, d, v := a.roster, a.repair.dispute, a.repair.verdict
	got, _ := a.repair.download.OnChunk(now, p, m)
	if got == nil || got.Frame.At <= v.bad || got.Frame.At < a.log.Start() || got.Frame.At > a.log.Final()+r.Rate.Turns(wire.MaxAhead) {
		return nil // if it is too old to help, another is asked in time
	}
	a.repair = nil
	if c := (Comparison{Ours: d.frame(v.bad).State, Other: got.Bad, window: d.window}); c.Ours == nil || c.Other == nil {
		a.Publish(c)
	} else {
		a.compare = append(a.compare, c)
	}
	if v.hung || v.expel.Has(r.Seat()) {
		return nil
	}
	a.diverged = false
	a.compareAfresh()
	r.SendAll(r.Others(), wire.ChannelSums, &wire.Restored{})
	return &got.Frame
}

// HasComparisons reports whether any waits for the game.
func (a *Auditor) HasComparisons() bool { return len(a.compare) > 0 }

// TakeComparisons returns them, to be answered with Publish.
func (a *Auditor) TakeComparisons() (c []Comparison) {
	c, a.compare = a.compare, nil
	return c
}

// Publish tells everyone how this peer's state differed.
func (a *Auditor) Publish(c Comparison) {
	m := &wire.Finding{Window: c.window, Differences: c.Differences}
	a.noteFinding(a.roster.Seat(), m)
	a.roster.SendAll(a.roster.Others(), wire.ChannelControl, m)
}

// noteFinding also makes m short, and safe to print.
func (a *Auditor) noteFinding(from transport.Seat, m *wire.Finding) {
	tidy := func(s string) string { return text.Clean(s, wire.MaxDifferenceText) }
	for i, d := range m.Differences {
		m.Differences[i] = state.Difference{Path: tidy(d.Path), A: tidy(d.A), B: tidy(d.B)}
	}
	for _, d := range a.disputes {
		if d.window == m.Window {
			d.findings[from] = m
		}
	}
}
