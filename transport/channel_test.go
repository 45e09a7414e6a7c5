package transport_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

func openWith(t *testing.T, g *meshtest.Group, name string, o transport.ChannelOptions) (channels []*transport.Channel) {
	t.Helper()
	for _, m := range g.Meshes {
		c, err := m.Open(name, o)
		must(t, err)
		channels = append(channels, c)
	}
	return channels
}

func TestReliableMessagesFromTwoPeersSurviveABadNetwork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bad := simnet.Link{Delay: 15 * time.Millisecond, Jitter: 10 * time.Millisecond, Loss: 0.1, Duplicate: 0.1, Corrupt: 0.02}
		g := meshtest.Linked(t, 3, meshtest.Options{Seed: 1, Link: bad})
		c := openAll(t, g.Meshes...)
		const count = 200
		message := func(i int) []byte { return bytes.Repeat(binary.BigEndian.AppendUint16(nil, uint16(i)), i*i%4000) }
		for _, from := range c[1:] {
			go func() {
				for i := range count {
					if err := from.Send(t.Context(), g.Meshes[0].Key(), message(i)); err != nil {
						t.Error(err)
					}
				}
			}()
		}
		var next [3]int
		for range 2 * count {
			m := receive(t, c[0])
			if !bytes.Equal(m.Data, message(next[m.Seat])) {
				t.Fatalf("message %d from seat %d is wrong", next[m.Seat], m.Seat)
			}
			next[m.Seat]++
		}
	})
}

func TestSendWaitsForASlowReaderWhileOtherPeersAreServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := meshtest.Linked(t, 3, meshtest.Options{Link: wan})
		c, slow, chunk := openAll(t, g.Meshes...), g.Meshes[1].Key(), make([]byte, 32<<10)
		sent, ctx := 0, within(t, 10*time.Second)
		for ; sent < 200 && c[0].Send(ctx, slow, chunk) == nil; sent++ {
		}
		if err := c[0].TrySend(slow, chunk); !errors.Is(err, transport.ErrFull) || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			t.Fatalf("after %d unread messages: %v", sent, err)
		}
		must(t, c[0].TrySend(g.Meshes[2].Key(), chunk))
		receive(t, c[2])
		done := make(chan error)
		go func() { done <- c[0].Send(t.Context(), slow, chunk) }()
		for range sent + 1 {
			receive(t, c[1])
		}
		must(t, <-done)
	})
}

func TestMessageSentJustBeforeCloseArrivesOnAFreshChannel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := meshtest.Linked(t, 2, meshtest.Options{Link: wan})
		c := openAll(t, g.Meshes...)
		must(t, c[0].TrySend(g.Meshes[1].Key(), []byte("bye")))
		must(t, g.Meshes[0].Close())
		if m := receive(t, c[1]); string(m.Data) != "bye" {
			t.Errorf("got %q", m.Data)
		}
	})
}

func TestMessageOverTheLimitNamesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := meshtest.Linked(t, 2, meshtest.Options{})
		for _, c := range []struct {
			delivery transport.Delivery
			size     int
			limit    string
		}{{transport.ReliableUnordered, transport.MaxReliable, "16777216"}, {transport.Unreliable, transport.MaxUnreliable, "65536"}} {
			ends := openWith(t, g, c.limit, transport.ChannelOptions{Delivery: c.delivery})
			data := make([]byte, c.size+1)
			err := ends[0].TrySend(g.Meshes[1].Key(), data)
			if !errors.Is(err, transport.ErrTooLarge) || !strings.Contains(err.Error(), c.limit) {
				t.Errorf("got %v", err)
			}
			must(t, ends[0].TrySend(g.Meshes[1].Key(), data[1:]))
			if m := receive(t, ends[1]); len(m.Data) != c.size {
				t.Errorf("%d bytes arrived of %d", len(m.Data), c.size)
			}
		}
	})
}

func TestRedundancyPastTheLimitIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := meshtest.Linked(t, 2, meshtest.Options{Link: wan})
		if _, err := g.Meshes[0].Open("x", transport.ChannelOptions{Redundancy: transport.FixedRedundancy(8)}); err == nil {
			t.Error("a redundancy past the limit was accepted")
		}
	})
}
