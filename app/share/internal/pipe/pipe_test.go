package pipe

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestBytesArriveOnceAndInOrderThroughReorderingAndBrokenLinks(t *testing.T) {
	for seed := range uint64(50) {
		random, budget := rand.New(rand.NewPCG(seed, 0)), new(Budget)
		s, r := NewSender(budget), NewReceiver(budget)
		s.OnCredit(r.Credit())
		want := make([]byte, 600_000)
		_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(want)
		var got []byte
		var link []Piece
		for left, steps := want, 0; len(got) < len(want); steps++ {
			if steps > 100_000 {
				t.Fatalf("seed %d: stuck after %d bytes", seed, len(got))
			}
			if n := min(s.Room(), len(left), 1+random.IntN(1<<random.IntN(16))); n > 0 {
				s.Add(Data, left[:n])
				left = left[n:]
			}
			for p, ok := s.Next(); ok; p, ok = s.Next() {
				link = append(link, p)
			}
			if random.IntN(100) == 0 {
				link = link[:len(link)/2]
				s.OnCredit(r.Credit())
				s.Rewind()
			}
			if len(link) > 0 && random.IntN(4) > 0 {
				i := random.IntN(len(link))
				if _, err := r.Take(link[i]); err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
				link = slices.Delete(link, i, i+1)
			}
			for p, ok := r.Peek(); ok; p, ok = r.Peek() {
				if got = append(got, p.Data...); r.Deliver() {
					s.OnCredit(r.Credit())
				}
			}
		}
		s.Close()
		if r.Close(); !bytes.Equal(got, want) || *budget != (Budget{}) {
			t.Fatalf("seed %d: the bytes differ, or the budget is left at %+v", seed, *budget)
		}
	}
}

func TestPeersThatNeverConfirmHoldBoundedMemory(t *testing.T) {
	budget, data := new(Budget), make([]byte, MaxPiece)
	const connections = 64
	for range connections {
		s := NewSender(budget)
		for s.OnCredit(Credit{Limit: 1 << 60}); s.Room() > 0; s.Next() {
			s.Add(Data, data)
		}
		if s.kept < FirstWindow {
			t.Fatalf("a connection was starved at %d bytes", s.kept)
		}
	}
	if most := uint64(spare + connections*(FirstWindow+MaxPiece)); budget.kept > most {
		t.Errorf("%d bytes are kept, more than %d", budget.kept, most)
	}
}

func TestSendingPastTheCreditIsAnError(t *testing.T) {
	r := NewReceiver(new(Budget))
	if _, err := r.Take(Piece{Data: make([]byte, FirstWindow+1)}); !errors.Is(err, ErrOverrun) {
		t.Errorf("got %v", err)
	}
}
