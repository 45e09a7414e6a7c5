// Package history holds a lockstep match's past: the log of turns, and the frames that running them gave.
// It knows nothing of peers.
package history

import (
	"github.com/muster/muster/sync/lockstep/internal/wire"
)

// A Log is the turns that a peer holds. They are stable (a majority has them), then final (ready to run),
// then, under a leader, only held. The zero value is the log before the first turn.
type Log struct {
	span          wire.Span
	stable, final wire.TurnNo
}

func (l *Log) Start() wire.TurnNo                     { return l.span.From }
func (l *Log) Stable() wire.TurnNo                    { return l.stable }
func (l *Log) Final() wire.TurnNo                     { return l.final }
func (l *Log) End() wire.TurnNo                       { return l.span.End() }
func (l *Log) Between(from, to wire.TurnNo) wire.Span { return l.span.Between(from, to) }
func (l *Log) Append(t wire.Turn)                     { l.span.Turns = append(l.span.Turns, t) }
func (l *Log) Extend(more wire.Span)                  { l.span.Extend(more) }

// Commit moves the marks on, as far as there are turns.
func (l *Log) Commit(stable, final wire.TurnNo) {
	l.final = min(max(l.final, final), l.End())
	l.stable = min(max(l.stable, stable), l.final)
}

// Adopt replaces whatever is not final with turns that have been agreed.
func (l *Log) Adopt(agreed wire.Span) {
	l.span = l.span.Between(l.Start(), l.final)
	l.span.Extend(agreed)
	l.stable, l.final = l.End(), l.End()
}

// Cut drops the turns from end on. Those before are stable.
func (l *Log) Cut(end wire.TurnNo) { *l = Log{l.span.Between(l.Start(), end), end, end} }

// Restart empties the log, to go on from the given turn.
func (l *Log) Restart(from wire.TurnNo) { *l = Log{wire.Span{From: from}, from, from} }
