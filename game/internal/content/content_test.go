package content

import (
	"bytes"
	"crypto/sha256"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

func exchanges(t *testing.T, n int) (g *meshtest.Group, all []*Exchange) {
	g = meshtest.Linked(t, n, meshtest.Options{Seed: 1, Link: simnet.Link{Delay: 10 * time.Millisecond, BitsPerSecond: 4_000_000}})
	for _, mesh := range g.Meshes {
		e, err := Open(mesh, func() {})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = e.Close() })
		all = append(all, e)
	}
	return g, all
}

func blob(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// fetch calls each with the bytes that have arrived, ten times a second, until the blob is whole.
func fetch(t *testing.T, e *Exchange, hash Hash, want []byte, each func(arrived int)) {
	t.Helper()
	for range 600 {
		data, arrived := e.Fetch(hash, len(want))
		if data != nil {
			if !bytes.Equal(data, want) {
				t.Fatal("another blob arrived")
			}
			return
		}
		each(arrived)
		time.Sleep(100 * time.Millisecond)
	}
	t.Fatal("the blob never arrived")
}

func TestAFetchGoesOnFromAnotherMemberWhenItsSourceDies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, e := exchanges(t, 3)
		data := blob(1_000_001)
		hash, most, crashed := e[0].Hold(data), 0, false
		fetch(t, e[2], hash, data, func(arrived int) {
			if arrived < most {
				t.Fatalf("it went back from %d bytes to %d", most, arrived)
			}
			if most = arrived; arrived > len(data)/3 && !crashed {
				crashed = true
				g.Crash(0)
				e[1].Hold(data)
			}
		})
		if !crashed {
			t.Error("no progress was shown")
		}
	})
}

func TestAMemberWhoSendsOtherBytesIsPassedOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, e := exchanges(t, 3)
		data := blob(50_000)
		hash := e[0].Hold(data)
		e[0].mu.Lock()
		e[0].held[hash] = make([]byte, len(data))
		e[0].mu.Unlock()
		time.AfterFunc(5*time.Second, func() { e[1].Hold(data) })
		fetch(t, e[2], hash, data, func(int) {})
	})
}

func TestChatDoesNotWaitBehindAFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, e := exchanges(t, 2)
		var chat [2]*transport.Channel
		for i := range chat {
			var err error
			if chat[i], err = g.Meshes[i].Open("chat", transport.ChannelOptions{}); err != nil {
				t.Fatal(err)
			}
		}
		data := blob(2_000_000)
		var slowest time.Duration
		fetch(t, e[1], e[0].Hold(data), data, func(int) {
			sent := time.Now()
			if err := chat[0].TrySend(g.Members[1].Key, []byte("hello")); err != nil {
				t.Fatal(err)
			}
			if err := chat[1].Receive(t.Context(), new(transport.Message)); err != nil {
				t.Fatal(err)
			}
			slowest = max(slowest, time.Since(sent))
		})
		if slowest > 100*time.Millisecond {
			t.Errorf("a line took %v of simulated time on a link of 20 ms, behind a blob that takes 4 s", slowest)
		}
	})
}

func FuzzMessage(f *testing.F) {
	f.Add(message{piece, Hash{1}, pieceSize, []byte("map")}.encode())
	f.Fuzz(func(t *testing.T, b []byte) {
		if m, ok := parse(b); ok && (m.offset < 0 || !bytes.Equal(m.encode(), b)) {
			t.Errorf("%x was read as %+v", b, m)
		}
	})
}

func TestTheNearestMemberCannotHoldAFetchUpByFallingSilent(t *testing.T) {
	data := blob(2 * pieceSize)
	near, far := transport.Key{1}, transport.Key{2}
	s, now := seeker{hash: sha256.Sum256(data), size: len(data)}, time.Now()
	for range 3 {
		if now = now.Add(stall); !s.asks(now) {
			t.Fatal("it did not ask")
		}
		if s.choose(near, now) {
			s.add(near, 0, make([]byte, pieceSize), now)
		} else if s.choose(far, now) {
			for at := len(s.data); at < len(data); at += pieceSize {
				if s.add(far, at, data[at:at+pieceSize], now) {
					return
				}
			}
		}
	}
	t.Error("the blob never arrived")
}
