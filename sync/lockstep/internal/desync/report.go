package desync

import (
	"fmt"
	"strings"

	"github.com/muster/muster/sync/internal/record"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/sync/state"
)

// reportTicks is how many ticks a report shows, up to the first bad one.
const reportTicks = 50

// A Report is a Desync and the text of its file.
type Report struct {
	Desync match.Desync
	Text   string
}

// HasReports reports whether the player has yet to be told of a desync.
func (a *Auditor) HasReports() bool { return len(a.reports) > 0 }

// TakeReports returns what to tell them.
func (a *Auditor) TakeReports() (reports []Report) {
	reports, a.reports = a.reports, nil
	return reports
}

func (a *Auditor) describe(d *dispute, v *verdict, differences []state.Difference) Report {
	r := a.roster
	desync := match.Desync{Tick: d.frame(v.bad - 1).World.Tick, Seats: v.blame.List(), Inputs: v.inputs}
	if len(differences) > 0 {
		desync.Field = differences[0].Path
	}
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	line("Desync report, format 1")
	line("match:          %s", a.title)
	line("written by:     %s", r.Name(r.Seat()))
	line("first bad tick: %d", desync.Tick)
	if v.hung {
		line("no majority:    %s against %s", r.Names(v.majority), r.Names(v.diverged))
	} else {
		line("majority:       %s", r.Names(v.majority))
		line("differing:      %s", r.Names(v.diverged))
	}
	if v.inputs {
		line("cause:          %s (seats %v) sent different input to different peers", r.Names(v.blame), desync.Seats)
	} else {
		line("cause:          the same input led to different states, so the game is not deterministic")
	}

	line("\nFields that differ after that tick (differing, then majority)")
	for _, diff := range differences {
		line("  %s: %s, %s", diff.Path, diff.A, diff.B)
	}
	if len(differences) == 0 {
		line("  none found")
	}

	line("\nThat tick, as each peer ran it")
	for seat := range (v.majority | v.diverged).All() {
		if e, i := d.evidence[seat], int(v.bad-d.window); i < len(e.Sums) {
			line("  %s: sum %016x%s", r.Name(seat), e.Sums[i], describeTurn(e.Log.Turns[i]))
		}
	}

	line("\nThe last ticks here: tick, checksum, input by seat")
	for _, f := range d.frames {
		if tick := f.World.Tick - 1; f.Step != nil && tick <= desync.Tick && tick > desync.Tick-reportTicks {
			line("  %d %016x%s", tick, f.Checksum, describeStep(f.Step))
		}
	}
	return Report{desync, b.String()}
}

func describeTurn(t wire.Turn) string {
	var b strings.Builder
	if t.Reseats {
		fmt.Fprintf(&b, " players=%v", t.Roster.List())
	}
	for _, p := range t.Parts {
		fmt.Fprintf(&b, " %d=%x", p.Seat, p.Data)
		if p.Acts&^wire.ActHold != 0 {
			fmt.Fprintf(&b, "(actions %04b)", p.Acts)
		}
	}
	return b.String()
}

func describeStep(s *record.Step) string {
	var b strings.Builder
	for _, in := range s.Inputs {
		fmt.Fprintf(&b, " %d=%x", in.Seat, in.Data)
	}
	if len(s.Joined)+len(s.Left)+len(s.Surrendered) > 0 {
		fmt.Fprintf(&b, " joined=%v left=%v surrendered=%v", s.Joined, s.Left, s.Surrendered)
	}
	return b.String()
}
