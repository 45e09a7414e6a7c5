package desync

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/history"
	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/rostertest"
	"github.com/muster/muster/sync/lockstep/internal/transfer"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/sync/state"
	"github.com/muster/muster/transport"
)

// audit runs five turns on each peer, of which those in wrong differ from the third on, and settles any dispute.
func audit(players int, wrong wire.Seats) (auditors []*Auditor, restored []*wire.Frame, errs []error) {
	rosters := rostertest.Linked(roster.Plan{}, players, players)
	restored, errs = make([]*wire.Frame, players), make([]error, players)
	for _, r := range rosters {
		log, f := new(history.Log), wire.FirstFrame([]byte{0}, wire.World{}, r.Players)
		frames := history.New(r.Rate, f, false)
		frames.Begin()
		for range 5 {
			if f.At, f.World.Tick = f.At+1, f.World.Tick+1; f.At == 3 && wrong.Has(r.Seat()) {
				f.State, f.Checksum = []byte{1}, state.Sum([]byte{1})
			}
			f.Seal()
			frames.Append(f, 0)
			log.Append(wire.Turn{})
		}
		log.Commit(5, 5)
		auditors = append(auditors, New(r, log, frames, transfer.NewUploads(r), "test"))
	}
	for now := time.Duration(0); now < time.Second; now += 50 * time.Millisecond {
		for i, a := range auditors {
			a.SendChecks()
			a.Compare(now, a.roster.Others())
			errs[i] = cmp.Or(errs[i], a.Advance(now))
			for _, c := range a.TakeComparisons() {
				c.Differences = []state.Difference{{Path: "hp\x1b", A: fmt.Sprintf("%d", c.Ours), B: fmt.Sprintf("%d", c.Other)}}
				a.Publish(c)
			}
		}
		rostertest.Deliver(rosters, func(to int, from *roster.Peer, m wire.Message) {
			switch m := m.(type) {
			case *wire.Check:
				auditors[to].OnCheck(from.Seat, m)
			case *wire.Chunk:
				restored[to] = auditors[to].OnChunk(now, from, m)
			default:
				auditors[to].Receive(now, from, m)
			}
		})
	}
	return auditors, restored, errs
}

func TestEqualGamesAgree(t *testing.T) {
	auditors, _, _ := audit(3, 0)
	for i, a := range auditors {
		if agreed := a.Agreed(a.roster.Others()); agreed != 5 || a.Suspect() || a.HasReports() {
			t.Errorf("peer %d agrees up to %d", i, agreed)
		}
	}
}

func TestAllNameTheSameTickPeerAndFieldAndThatPeerIsRestored(t *testing.T) {
	auditors, restored, errs := audit(3, 0b010)
	for i, a := range auditors {
		reports := a.TakeReports()
		if len(reports) != 1 || errs[i] != nil || restored[i] != nil != (i == 1) {
			t.Fatalf("peer %d: %+v, %v, restored to %+v", i, reports, errs[i], restored[i])
		}
		if d := reports[0].Desync; d.Tick != 2 || !slices.Equal(d.Seats, []transport.Seat{1}) || d.Field != "hp" || !strings.Contains(reports[0].Text, "hp: [1], [0]") {
			t.Errorf("peer %d: %+v", i, reports[0])
		}
	}
	if restored[1].Sum != auditors[0].frames.Last().Sum {
		t.Error("it was not given the majority's state")
	}
}

func TestATieStopsTheMatch(t *testing.T) {
	_, restored, errs := audit(4, 0b0011)
	for i, err := range errs {
		if !errors.Is(err, match.ErrDesync) || restored[i] != nil {
			t.Errorf("peer %d: %v", i, err)
		}
	}
}
