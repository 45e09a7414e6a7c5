package content

import (
	"crypto/sha256"
	"hash"
	"slices"
	"time"

	"github.com/muster/muster/transport"
)

const (
	// askEvery finds a member who has only just got the blob, or has only just been linked.
	askEvery = time.Second
	// stall is how long a source may send nothing: a piece takes two seconds on the thinnest link that carries a match.
	stall = 5 * time.Second
)

// A seeker gathers one blob, from one member at a time. It does no I/O.
type seeker struct {
	hash Hash
	size int

	data     []byte
	sum      hash.Hash
	source   transport.Key   // zero while asking
	givers   []transport.Key // of data
	refused  []transport.Key // alone gave a blob that did not check
	stalled  []transport.Key // fell silent, and are passed over for as long as another answers
	answered bool            // a source was chosen since the last asking
	deadline time.Time
}

// asks reports whether it is time to look for a source, or for another.
func (s *seeker) asks(now time.Time) bool {
	if now.Before(s.deadline) {
		return false
	}
	if !s.source.IsZero() {
		s.stalled = append(s.stalled, s.source)
	} else if !s.answered {
		s.stalled = nil
	}
	s.answered = false
	s.source, s.deadline = transport.Key{}, now.Add(askEvery)
	return true
}

// choose reports whether a member who has the blob is to send it.
func (s *seeker) choose(member transport.Key, now time.Time) bool {
	if !s.source.IsZero() || slices.Contains(s.refused, member) || slices.Contains(s.stalled, member) {
		return false
	}
	s.source, s.answered, s.deadline = member, true, now.Add(stall)
	return true
}

// add takes a piece, and reports whether the blob is now whole and checked.
func (s *seeker) add(from transport.Key, offset int, piece []byte, now time.Time) bool {
	if from != s.source || offset != len(s.data) || len(piece) != min(pieceSize, s.size-offset) {
		return false
	}
	if offset == 0 {
		s.data, s.sum, s.givers = make([]byte, 0, s.size), sha256.New(), nil
	}
	if !slices.Contains(s.givers, from) {
		s.givers = append(s.givers, from)
	}
	s.sum.Write(piece)
	s.data, s.deadline = append(s.data, piece...), now.Add(stall)
	if len(s.data) < s.size {
		return false
	}
	if Hash(s.sum.Sum(nil)) == s.hash {
		return true
	}
	if len(s.givers) == 1 {
		s.refused = append(s.refused, from)
	}
	s.data, s.source, s.deadline = nil, transport.Key{}, now
	return false
}
