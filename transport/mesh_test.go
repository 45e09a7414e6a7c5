package transport_test

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

func TestEveryPairLinksAndTalks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := meshtest.Linked(t, 8, meshtest.Options{Link: simnet.Link{Delay: wan.Delay, Jitter: 3 * time.Millisecond, Loss: 0.1, Duplicate: 0.05}})
		channels := openAll(t, g.Meshes...)
		big := bytes.Repeat([]byte("muster"), 1000)
		for i, c := range channels {
			for j, to := range g.Meshes {
				if i != j {
					must(t, c.Send(t.Context(), to.Key(), fmt.Appendf(nil, "%d to %d %s", i, j, big)))
				}
			}
		}
		for j, c := range channels {
			from := map[transport.Seat]bool{}
			for range len(channels) - 1 {
				m := receive(t, c)
				if want := fmt.Sprintf("%d to %d %s", m.Seat, j, big); string(m.Data) != want || m.Epoch != 1 || from[m.Seat] {
					t.Fatalf("seat %d got %.20q from seat %d in epoch %d", j, m.Data, m.Seat, m.Epoch)
				}
				from[m.Seat] = true
			}
		}
	})
}

func TestCrashTimesOutAndRestartIsANewEpoch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := meshtest.Linked(t, 3, meshtest.Options{Link: wan})
		key := g.Meshes[2].Key()
		g.Crash(2)
		await(t, g.Meshes[1], key, 2*time.Second, inState(transport.Searching))
		if p := await(t, g.Meshes[1], key, 9*time.Second, inState(transport.Down)); !errors.Is(p.Err, transport.ErrTimeout) {
			t.Fatalf("the link ended with %v", p.Err)
		}
		for epoch := uint32(2); epoch <= 3; epoch++ { // the second time, before anyone notices
			g.Restart(2)
			for _, m := range g.Meshes[:2] {
				await(t, m, key, time.Second, func(p transport.Peer) bool { return p.State == transport.Linked && p.Epoch == epoch })
			}
		}
	})
}

func TestCloseDeliversWhatWasSentAndSaysGoodbye(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := meshtest.Linked(t, 3, meshtest.Options{Link: wan})
		channels := openAll(t, g.Meshes...)
		time.Sleep(time.Second) // each end learns that the other is listening
		last := bytes.Repeat([]byte{7}, 30_000)
		must(t, channels[0].Send(t.Context(), g.Meshes[1].Key(), last))
		g.Meshes[0].Close()
		for _, m := range g.Meshes[1:] {
			p := await(t, m, g.Meshes[0].Key(), 100*time.Millisecond, inState(transport.Down))
			if goodbye, ok := errors.AsType[*transport.GoodbyeError](p.Err); !ok || goodbye.Reason != "" {
				t.Fatalf("the link ended with %v", p.Err)
			}
		}
		if m := receive(t, channels[1]); !bytes.Equal(m.Data, last) {
			t.Fatalf("got %d bytes", len(m.Data))
		}
		if err := channels[1].TrySend(g.Meshes[0].Key(), nil); !errors.Is(err, transport.ErrNoPeer) {
			t.Fatalf("sending to one who left: %v", err)
		}
		if err := channels[0].Receive(t.Context(), new(transport.Message)); !errors.Is(err, transport.ErrClosed) {
			t.Fatalf("receiving on a closed mesh: %v", err)
		}
	})
}
