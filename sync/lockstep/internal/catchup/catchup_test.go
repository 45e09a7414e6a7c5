package catchup

import (
	"errors"
	"testing"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/history"
	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/rostertest"
	"github.com/muster/muster/sync/lockstep/internal/transfer"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/sync/match"
)

// A scene is two members who have run 70 turns, with a snapshot at 50, and a spectator.
type scene struct {
	*Follower
	rosters []*roster.Roster
	donors  []*Donor
	now     time.Duration
	mute    wire.Seats
	chunks  int
	err     error
}

func newScene(ownSnapshot func(wire.Frame) wire.Frame) *scene {
	s := &scene{rosters: rostertest.Linked(roster.Plan{LoadTimeout: 30 * time.Second}, 2, 3)}
	first := wire.FirstFrame(make([]byte, 3*wire.ChunkSize), wire.World{}, s.rosters[0].Players)
	for _, r := range s.rosters[:2] {
		log, frames, f := new(history.Log), history.New(r.Rate, first, false), first
		for frames.Begin(); f.At < 70; log.Append(wire.Turn{}) {
			f.At++
			frames.Append(f, f.At)
		}
		log.Commit(70, 70)
		frames.Settle(70)
		s.donors = append(s.donors, NewDonor(r, log, frames, transfer.NewUploads(r)))
	}
	s.Follower = NewFollower(s.rosters[2], new(history.Log), history.New(10, first, false), []wire.Frame{ownSnapshot(*s.donors[0].frames.Snapshot())}, 0)
	return s
}

func (s *scene) run(d time.Duration) {
	for end := s.now + d; s.now < end && s.err == nil; s.now += 50 * time.Millisecond {
		_, s.err = s.Advance(s.now, false, false)
		for _, d := range s.donors {
			d.Send(s.now, nil)
		}
		rostertest.Deliver(s.rosters, s.take)
	}
}

func (s *scene) take(to int, from *roster.Peer, m wire.Message) {
	if s.mute.Has(from.Seat) {
		return
	}
	var jump *wire.Frame
	switch m := m.(type) {
	case *wire.Follow:
		s.donors[to].OnFollow(s.now, from, m)
	case *wire.FeedAck:
		s.donors[to].OnAck(s.now, from, m)
	case *wire.Grant:
		jump, _ = s.OnGrant(s.now, from, m)
	case *wire.Chunk:
		jump, s.chunks = s.OnChunk(s.now, from, m), s.chunks+1
	case *wire.Feed:
		s.OnFeed(s.now, from, m)
	}
	if jump != nil {
		s.frames.Jump(*jump)
	}
}

func same(f wire.Frame) wire.Frame { return f }

func TestAStateIsSentOnlyIfTheFollowersOwnDiffers(t *testing.T) {
	for chunks, own := range map[int]func(wire.Frame) wire.Frame{0: same, 4: func(f wire.Frame) wire.Frame { f.Sum++; return f }} {
		s := newScene(own)
		if s.run(time.Second); s.chunks != chunks || s.frames.Executed() != 50 || s.log.Final() != 70 || s.frames.Last().Sum != s.donors[0].frames.Snapshot().Sum {
			t.Errorf("%d chunks, want %d; at %d of %d", s.chunks, chunks, s.frames.Executed(), s.log.Final())
		}
		if _, asking := s.Asking(); asking || s.CaughtUp() {
			t.Error("a spectator two seconds behind has caught up, or wants a seat")
		}
	}
}

func TestASilentDonorIsReplaced(t *testing.T) {
	s := newScene(same)
	s.run(time.Second)
	s.mute = s.Donor()
	if s.run(3 * time.Second); s.Donor() != 0b11&^s.mute {
		t.Errorf("it follows %b, and %b is silent", s.Donor(), s.mute)
	}
}

func TestAFollowerThatNobodyAnswersGivesUp(t *testing.T) {
	s := newScene(same)
	s.mute = 0b11
	if s.run(time.Minute); !errors.Is(s.err, match.ErrAbandoned) || s.now < 30*time.Second {
		t.Errorf("after %v: %v", s.now, s.err)
	}
}
