package rpc_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/rpc"
	"github.com/muster/muster/transport/rpc/internal/demo"
	"github.com/muster/muster/transport/simnet"
)

const errCheating = rpc.FirstGameCode + 1

// A player does what the text of each call says, and keeps notes.
type player struct {
	demo.TableClient
	*rpc.Endpoint
	key  transport.Key
	seat int

	mu    sync.Mutex
	notes []string
}

func line(text string) *demo.Line { return &demo.Line{Text: text} }

func (p *player) note(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.notes = append(p.notes, text)
}

func (p *player) noted() []string {
	time.Sleep(5 * time.Second)
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.notes)
}

type handlers struct{ *player }

func (h handlers) Ask(ctx context.Context, from rpc.Caller, request *demo.Line) (*demo.Line, error) {
	switch verb, _, _ := strings.Cut(request.Text, " "); verb {
	case "panic":
		panic("private detail")
	case "exit":
		runtime.Goexit()
	case "fail":
		return nil, errors.New("no\x1b\nway")
	case "cheat":
		return nil, fmt.Errorf("not your turn: %w", errCheating)
	case "forward":
		return nil, rpc.ErrUnknownMethod
	case "grow":
		return line(strings.Repeat(request.Text, 2)), nil
	case "garble":
		return line("\xff"), nil
	case "nil":
		return nil, nil
	case "hang":
		<-ctx.Done()
		h.note(ctx.Err().Error())
		return nil, ctx.Err()
	case "back":
		return demo.NewTableClient(from.Endpoint).Ask(ctx, from.Key, line("hi"))
	case "count":
		h.mu.Lock()
		defer h.mu.Unlock()
		return line(strconv.Itoa(len(h.notes))), nil
	}
	return line(fmt.Sprintf("%s from %d at %d", request.Text, from.Seat, h.seat)), nil
}

func (h handlers) Say(ctx context.Context, from rpc.Caller, request *demo.Line) {
	if response, _ := h.Ask(ctx, from, request); response != nil {
		h.note(request.Text)
	}
}

type table struct {
	*testing.T
	*meshtest.Group
	a, b, c *player
}

func (t table) open(seat int, o rpc.Options) *player {
	p := &player{key: t.Meshes[seat].Key(), seat: seat}
	o.Logger = slog.New(slog.DiscardHandler)
	e, err := rpc.Open(t.Meshes[seat], o, demo.TableService(handlers{p}))
	t.is(err, nil)
	t.Cleanup(func() { e.Close() })
	p.Endpoint, p.TableClient = e, demo.NewTableClient(e)
	return p
}

func simulate(t *testing.T, loss float64, test func(t table)) {
	synctest.Test(t, func(t *testing.T) {
		w := table{T: t, Group: meshtest.Linked(t, 3, meshtest.Options{Seed: 1, Link: simnet.Link{Delay: 10 * time.Millisecond, Loss: loss}})}
		w.a, w.b, w.c = w.open(0, rpc.Options{}), w.open(1, rpc.Options{}), w.open(2, rpc.Options{MaxMessage: 1000})
		test(w)
	})
}

func (t table) is(err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("the error is %v, want %v", err, want)
	}
}

func (t table) answers(from, to *player, text, want string) {
	t.Helper()
	if got, err := from.Ask(t.Context(), to.key, line(text)); err != nil || got.Text != want {
		t.Errorf("%q is answered with %v (%v), want %q", text, got, err, want)
	}
}

// later asks in the background.
func later(ctx context.Context, from, to *player, text string) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := from.Ask(ctx, to.key, line(text))
		result <- err
	}()
	return result
}

func TestConcurrentCallsEachGetTheirOwnReplyUnderLoss(t *testing.T) {
	simulate(t, 0.05, func(t table) {
		var calls sync.WaitGroup
		for i := range 500 {
			calls.Go(func() { t.answers(t.a, t.b, fmt.Sprint(i), fmt.Sprint(i, " from 0 at 1")) })
			calls.Go(func() { t.answers(t.c, t.b, "back", "hi from 1 at 2") })
		}
		calls.Wait()
	})
}

func TestEachFaultFailsItsOwnCallOnly(t *testing.T) {
	simulate(t, 0, func(t table) {
		ask := func(from, to *player, text string) error { return <-later(t.Context(), from, to, text) }
		_, unknown := rpc.Call[*demo.Line](t.Context(), t.a.Endpoint, t.c.key, "muster.demo.Table.Shout", line(""))
		_, oneWay := rpc.Call[*demo.Line](t.Context(), t.a.Endpoint, t.c.key, "muster.demo.Table.Say", line(""))
		_, malformed := rpc.Call[*demo.Line](t.Context(), t.a.Endpoint, t.c.key, "muster.demo.Table.Ask", wrapperspb.Bytes([]byte{0xff}))
		_, nobody := t.a.Ask(t.Context(), transport.Key{1}, line(""))
		bystander := later(t.Context(), t.a, t.c, "hang")
		large := strings.Repeat("x", 600)
		for i, c := range []struct {
			err  error
			want rpc.Code
			says string
		}{
			{unknown, rpc.ErrUnknownMethod, "Table.Shout"}, {oneWay, rpc.ErrUnknownMethod, "Table.Say"},
			{malformed, rpc.ErrMalformed, "decoded"}, {nobody, rpc.ErrUnavailable, ""},
			{ask(t.a, t.c, "\xff"), rpc.ErrMalformed, "encoded"}, {ask(t.a, t.c, "garble"), rpc.ErrMalformed, "encoded"},
			{ask(t.a, t.c, large+large), rpc.ErrTooLarge, "1000"}, {ask(t.c, t.a, large+large), rpc.ErrTooLarge, "1000"},
			{ask(t.a, t.c, "grow "+large), rpc.ErrTooLarge, "1000"}, {ask(t.c, t.a, "grow "+large), rpc.ErrTooLarge, "1000"},
			{ask(t.a, t.c, "panic"), rpc.ErrPanicked, ""}, {ask(t.a, t.c, "exit"), rpc.ErrPanicked, ""},
			{ask(t.a, t.c, "fail"), rpc.ErrFailed, "Table.Ask: no way"}, {ask(t.a, t.c, "forward"), rpc.ErrFailed, ""},
			{ask(t.a, t.c, "cheat"), errCheating, "not your turn"},
		} {
			if text := fmt.Sprint(c.err); !errors.Is(c.err, c.want) || !strings.Contains(text, c.says) || strings.Contains(text, "private") {
				t.Errorf("case %d: %q; want %v, saying %q", i, text, c.want, c.says)
			}
		}
		t.answers(t.a, t.c, "nil", "")
		if got, want := t.c.Stats(), (rpc.Stats{Refused: 4, Panics: 1}); got != want || len(bystander) > 0 {
			t.Errorf("the counters are %+v, want %+v; another call has ended: %t", got, want, len(bystander) > 0)
		}
	})
}

func TestDeadlineAndCancellationReachTheHandler(t *testing.T) {
	simulate(t, 0, func(t table) {
		short, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		t.is(<-later(short, t.a, t.b, "hang"), context.DeadlineExceeded)
		cancelled, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		t.is(<-later(cancelled, t.a, t.b, "hang"), context.Canceled)
		t.is(<-later(cancelled, t.a, t.b, "hang"), context.Canceled) // and is not sent
		began := time.Now()
		if t.is(<-later(t.Context(), t.a, t.b, "hang"), context.DeadlineExceeded); time.Since(began) != 30*time.Second {
			t.Errorf("a call with no deadline ends after %v", time.Since(began))
		}
		if got := t.b.noted(); !slices.Equal(got, []string{"context deadline exceeded", "context canceled", "context deadline exceeded"}) {
			t.Errorf("the handlers ended with %q", got)
		}
	})
}

func TestOneWayCallsRunInOrderAndBeforeALaterCall(t *testing.T) {
	simulate(t, 0.05, func(t table) {
		var want []string
		for i := range 2000 {
			want = append(want, strconv.Itoa(i))
			t.is(t.a.SayAll(t.Context(), line(want[i])), nil)
			if i == 9 {
				t.is(t.a.Say(t.Context(), t.b.key, line("panic")), nil)
				t.is(t.a.Say(t.Context(), t.b.key, line("exit")), nil)
			}
		}
		t.answers(t.a, t.b, "count", "2000")
		if !slices.Equal(t.b.noted(), want) || !slices.Equal(t.c.noted(), want) || len(t.a.noted()) > 0 {
			t.Error("each of the others must hear every line once, in order")
		}
	})
}

func TestCallToAllHasEachPeersOwnOutcome(t *testing.T) {
	simulate(t, 0, func(t table) {
		t.Crash(1)
		replies := t.a.AskAll(t.Context(), line("ready"))
		if len(replies) != 2 || replies[0].From != t.b.key || replies[1].Seat != 2 || replies[1].Response.GetText() != "ready from 0 at 2" {
			t.Fatalf("the replies are %v", replies)
		}
		t.is(replies[0].Err, rpc.ErrUnavailable)
		t.is(t.a.SayAll(t.Context(), line("bye")), nil)
	})
}

func TestRestartEndsCallsInBothDirectionsAndLaterOnesWork(t *testing.T) {
	simulate(t, 0, func(t table) {
		outgoing := later(t.Context(), t.a, t.b, "hang")
		later(t.Context(), t.b, t.a, "hang")
		time.Sleep(time.Second)
		t.Restart(1)
		t.is(<-outgoing, rpc.ErrUnavailable)
		if got := t.a.noted(); !slices.Equal(got, []string{"context canceled"}) {
			t.Errorf("the handler of the restarted peer's call ended with %q", got)
		}
		early := later(t.Context(), t.a, t.b, "hi")
		time.Sleep(time.Second)
		t.open(1, rpc.Options{})
		t.is(<-early, nil)
	})
}

func TestCloseFailsCallsInBothDirections(t *testing.T) {
	simulate(t, 0, func(t table) {
		incoming, outgoing := later(t.Context(), t.a, t.b, "hang"), later(t.Context(), t.b, t.c, "hang")
		time.Sleep(time.Second)
		t.is(t.b.Close(), nil)
		t.is(<-incoming, rpc.ErrUnavailable)
		t.is(<-outgoing, transport.ErrClosed)
		t.is(t.b.SayAll(t.Context(), line("")), transport.ErrClosed)
		if got := t.c.noted(); len(got) != 1 {
			t.Errorf("the handler of the closed endpoint's call ended with %q", got)
		}
		t.answers(t.a, t.open(1, rpc.Options{}), "hi", "hi from 0 at 1")
	})
}

func TestLastWordsOfALeavingPeerAreHeard(t *testing.T) {
	simulate(t, 0, func(t table) {
		time.Sleep(time.Second)
		t.is(t.a.SayAll(t.Context(), line("one")), nil)
		t.is(t.a.SayAll(t.Context(), line("two")), nil)
		t.is(t.Meshes[0].Close(), nil)
		if got := t.b.noted(); !slices.Equal(got, []string{"one", "two"}) {
			t.Errorf("heard %q", got)
		}
	})
}

func TestOnePeersBacklogIsBoundedAndHoldsUpNoOther(t *testing.T) {
	simulate(t, 0, func(t table) {
		t.is(t.a.Say(t.Context(), t.b.key, line("hang")), nil)
		for range 6 {
			t.is(t.a.Say(t.Context(), t.b.key, line(strings.Repeat("x", 900<<10))), nil)
		}
		t.is(<-later(t.Context(), t.a, t.b, "hi"), rpc.ErrBusy)
		if t.answers(t.c, t.b, "hi", "hi from 2 at 1"); t.b.Stats().Refused != 2 {
			t.Errorf("the counters are %+v, want 2 refused", t.b.Stats())
		}
	})
}

func TestGarbageIsDroppedAndCounted(t *testing.T) {
	simulate(t, 0, func(t table) {
		b := t.open(1, rpc.Options{Name: "other"})
		raw, err := t.Meshes[0].Open("rpc/other", transport.ChannelOptions{})
		t.is(err, nil)
		for _, garbage := range []string{"", "\x21\x07", "\x1f", "\x11\x07\x01\x09cut", "\x13\x07a reply to nothing"} {
			t.is(raw.Send(t.Context(), b.key, []byte(garbage)), nil)
		}
		if t.answers(t.open(2, rpc.Options{Name: "other"}), b, "hi", "hi from 2 at 1"); len(b.noted()) > 0 || b.Stats().Dropped != 4 {
			t.Errorf("the counters are %+v, want 4 dropped", b.Stats())
		}
	})
}

func TestOpenRefusesAServiceGivenTwice(t *testing.T) {
	simulate(t, 0, func(t table) {
		s := demo.TableService(handlers{})
		if _, err := rpc.Open(t.Meshes[0], rpc.Options{Name: "x"}, s, s); err == nil || !strings.Contains(err.Error(), "Table.Ask") {
			t.Errorf("the error is %v", err)
		}
	})
}

func TestOpenRefusesANegativeTimeout(t *testing.T) {
	simulate(t, 0, func(t table) {
		if _, err := rpc.Open(t.Meshes[0], rpc.Options{Name: "x", Timeout: -time.Second}); err == nil || !strings.Contains(err.Error(), "negative") {
			t.Errorf("the error is %v", err)
		}
	})
}
