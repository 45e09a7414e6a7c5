package fec

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"
)

// A stream is the receiving end of numbered messages.
type stream struct {
	Unmixer
	got    map[int64][]byte
	oldest int64
}

func (s *stream) take(number int64, message []byte) {
	for ok := true; ok; number, message, ok = s.Next(s.oldest, nil) {
		if number >= 0 && s.got[number] == nil {
			s.Learn(s.oldest, number, message)
			s.got[number] = append([]byte{}, message...)
		}
		for s.got[s.oldest] != nil {
			s.oldest++
		}
	}
}

func (s *stream) takeMix(m Mix, sum []byte) {
	s.Add(s.oldest, m, sum, func(number int64) bool { return s.got[number] == nil })
	s.take(-1, nil)
}

func TestMixesRebuildWhatCopiesWouldLose(t *testing.T) {
	const count, loss = 5000, 0.15
	rng, s := rand.New(rand.NewPCG(3, 3)), &stream{got: map[int64][]byte{}}
	var sent [][]byte
	resent := 0
	for n := range int64(count) {
		message := make([]byte, rng.IntN(300))
		for i := range message {
			message[i] = byte(rng.Uint32())
		}
		if sent = append(sent, message); rng.Float64() >= loss {
			s.take(n, message)
		}
		m, sum := Mix{Last: n, Salt: uint8(rng.Uint32())}, make([]byte, MixOverhead+300)
		for i := range int(min(MaxMixed, n+1)) {
			m.Members |= 1 << i
			m.Add(sum, i, sent[n-int64(i)])
		}
		if rng.Float64() >= loss {
			s.takeMix(m, sum)
		}
		if n-s.oldest > 2*MaxMixed {
			resent++
			s.take(s.oldest, sent[s.oldest])
		}
	}
	for n, message := range s.got {
		if !bytes.Equal(message, sent[n]) {
			t.Fatalf("message %d came back wrong", n)
		}
	}
	if byCopies := count * loss * loss; float64(resent) > byCopies/10 || s.oldest < count-MaxMixed {
		t.Errorf("%d of %d messages needed a resend, where a copy of each would leave %.0f", resent, s.oldest, byCopies)
	}
}

func FuzzUnmixer(f *testing.F) {
	f.Add([]byte{1, 3, 0, 0, 2, 7, 7, 7}, []byte{0, 1, 5})
	f.Fuzz(func(t *testing.T, mixes, messages []byte) {
		s := &stream{got: map[int64][]byte{}}
		for ; len(mixes) > 2; mixes = mixes[min(8, len(mixes)):] {
			s.takeMix(Mix{Last: int64(mixes[0]), Members: mixes[1], Salt: mixes[2]}, mixes[3:min(8, len(mixes))])
			if len(messages) > 0 {
				s.take(int64(messages[0]), messages[:min(3, len(messages))])
				messages = messages[1:]
			}
		}
		if _, _, ok := s.Next(s.oldest, nil); ok {
			t.Error("a rebuilt message was left behind")
		}
	})
}

func TestRedundancyStaysReadyOnlyAfterASpell(t *testing.T) {
	for _, c := range []struct {
		name  string
		lossy time.Duration
		every int // packets to a loss
		ready bool
	}{
		{"a brief spell", 2 * time.Second, 8, true},
		{"two losses", 200 * time.Millisecond, 10, false},
		{"steady loss", 20 * time.Second, 8, false},
	} {
		var m Model
		var now time.Duration
		send := func(d time.Duration, every int) {
			for i, end := 1, now+d; now < end; i, now = i+1, now+10*time.Millisecond {
				m.Add(now, every > 0 && i%every == 0)
			}
		}
		send(time.Second, 0)
		send(c.lossy, c.every)
		if send(20*time.Second, 0); m.Lossy() != c.ready {
			t.Errorf("20 s after %s, redundancy is %v", c.name, m.Lossy())
		}
		if send(20*time.Second, 0); m.Lossy() {
			t.Errorf("40 s after %s, redundancy is still on", c.name)
		}
	}
}
