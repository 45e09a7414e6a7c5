package store_test

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/server/store"
)

var roomy = store.Limits{Lease: time.Hour, Games: 1000, GamesPerOwner: 1000}

// A redis is a real server on loopback, with nothing on disk.
type redis struct {
	t             *testing.T
	program, port string
	cmd           *exec.Cmd
}

func startRedis(t *testing.T) *redis {
	program, err := exec.LookPath("valkey-server")
	if err != nil {
		if program, err = exec.LookPath("redis-server"); err != nil {
			t.Skip("neither valkey-server nor redis-server is installed; make test installs one")
		}
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	_, port, _ := net.SplitHostPort(l.Addr().String())
	l.Close()
	r := &redis{t: t, program: program, port: port}
	r.start()
	t.Cleanup(r.kill)
	return r
}

func (r *redis) start() {
	r.cmd = exec.Command(r.program, "--bind", "127.0.0.1", "--port", r.port, "--save", "", "--requirepass", "sesame", "--dir", r.t.TempDir())
	check(r.t, r.cmd.Start())
	eventually(r.t, "the store listens", func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+r.port)
		return err == nil && conn.Close() == nil
	})
}

func (r *redis) kill() {
	_ = r.cmd.Process.Kill()
	_ = r.cmd.Wait()
}

func (r *redis) open(l store.Limits, secret string) store.Store {
	s, err := store.OpenRedis(store.RedisConfig{
		URL: "redis://:sesame@127.0.0.1:" + r.port, Limits: l, Secret: secret, Log: slog.New(slog.DiscardHandler),
	})
	check(r.t, err)
	r.t.Cleanup(s.Close)
	eventually(r.t, "the store is connected", func() bool { return up(r.t, s) })
	return s
}

func up(t *testing.T, s store.Store) bool {
	_, err := s.Count(t.Context())
	return err == nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// A suite is two instances' views of one store.
type suite struct {
	*testing.T
	a, b store.Store
}

func eachStore(t *testing.T, l store.Limits, test func(s suite)) {
	t.Run("memory", func(t *testing.T) {
		m := store.NewMemory(l, "first")
		test(suite{t, m, m})
	})
	t.Run("redis", func(t *testing.T) {
		r := startRedis(t)
		test(suite{t, r.open(l, "first"), r.open(l, "second")})
	})
}

func record(lobby byte, id string, since int64, rank ...uint64) store.Record {
	return store.Record{
		Entry: directory.Entry{Lobby: directory.Key{lobby}, Game: directory.Game{App: "app", ID: id, Title: "戦 \"x\"", Data: []byte{0, 255}}},
		Inbox: directory.Address{lobby}, Order: store.NewOrder(rank, 1), Since: 1_800_000_000_000 + since, Owner: "192.0.2.1",
	}
}

func (s suite) is(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("the error is %v, want %v", err, want)
	}
}

func (s suite) put(r store.Record, want error) {
	s.Helper()
	_, err := s.a.Put(s.Context(), r)
	s.is(err, want)
}

func (s suite) holds(r store.Record) {
	s.Helper()
	byKey, err := s.b.Get(s.Context(), r.Entry.Lobby)
	s.is(err, nil)
	byID, err := s.b.Find(s.Context(), r.Entry.App, r.Entry.ID)
	if s.is(err, nil); !reflect.DeepEqual(byKey, r) || !reflect.DeepEqual(byID, r) {
		s.Fatalf("it holds %+v and %+v, want %+v", byKey, byID, r)
	}
}

func (s suite) lacks(id string) {
	s.Helper()
	_, err := s.b.Find(s.Context(), "app", id)
	s.is(err, directory.ErrNotFound)
}

func TestOnlyAnEqualOrGreaterOrderChangesARecord(t *testing.T) {
	eachStore(t, roomy, func(s suite) {
		s.put(record(1, "a", 0, 9), nil)
		s.put(record(1, "a", 0, 9), nil)
		s.put(record(1, "a", 0, 8, 99), directory.ErrOutranked)
		s.put(record(1, "a", 0, 9, 0), nil)
		s.put(record(1, "a", 0, 9), directory.ErrOutranked)
		s.put(record(1, "a", 0, 16), nil)
		s.is(s.b.Remove(s.Context(), directory.Key{1}, "", store.NewOrder(directory.Rank{16}, 0)), directory.ErrOutranked)
		s.holds(record(1, "a", 0, 16))
		s.is(s.b.Remove(s.Context(), directory.Key{1}, "", store.NewOrder(directory.Rank{16}, 2)), nil)
		s.lacks("a")
		s.put(record(1, "a", 0, 16), directory.ErrOutranked)
		s.put(record(1, "a", 0, 17), nil)
	})
}

func TestTheEarlierClaimHoldsAnID(t *testing.T) {
	eachStore(t, roomy, func(s suite) {
		s.put(record(1, "a", 10), nil)
		s.put(record(1, "a", 30), nil)
		s.put(record(2, "a", 10), directory.ErrTaken)
		s.holds(record(1, "a", 10))
		s.put(record(2, "a", 9), nil)
		s.holds(record(2, "a", 9))
		_, err := s.b.Get(s.Context(), directory.Key{1})
		s.is(err, directory.ErrNotFound)
		s.put(record(2, "b", 40), nil)
		s.holds(record(2, "b", 40))
		s.lacks("a")
	})
}

func TestLimitsRefuseNewGamesAndNotHeartbeats(t *testing.T) {
	eachStore(t, store.Limits{Lease: time.Hour, Games: 3, GamesPerOwner: 2}, func(s suite) {
		s.put(record(1, "a", 0), nil)
		s.put(record(2, "b", 0), nil)
		third, fourth := record(3, "c", 0), record(4, "d", 0)
		s.put(third, store.ErrOwnerFull)
		third.Owner = "2001:db8::"
		s.put(third, nil)
		s.put(fourth, store.ErrFull)
		s.put(record(1, "a", 0), nil)
		s.is(s.a.Remove(s.Context(), directory.Key{1}, "", store.NewOrder(nil, 2)), nil)
		s.put(fourth, nil)
	})
}

func TestRecordsExpireWithAllThatCountsThem(t *testing.T) {
	eachStore(t, store.Limits{Lease: 50 * time.Millisecond, Games: 1, GamesPerOwner: 1}, func(s suite) {
		r := record(1, "a", 0, 9)
		r.Entry.Public = true
		s.put(r, nil)
		eventually(s.T, "it has expired", func() bool {
			n, err := s.b.Count(s.Context())
			_, found := s.b.Find(s.Context(), "app", "a")
			public, _ := s.b.Public(s.Context())
			return err == nil && n == 0 && errors.Is(found, directory.ErrNotFound) && len(public) == 0
		})
		s.put(record(2, "a", 99), nil)
	})
}

func TestPublicReturnsEveryListedGameAndNoOther(t *testing.T) {
	eachStore(t, roomy, func(s suite) {
		for i := range 700 {
			r := record(byte(i), fmt.Sprint(i), 0)
			r.Entry.Lobby[1], r.Entry.Public = byte(i>>8), i >= 100
			s.put(r, nil)
		}
		s.put(record(200, "200", 0), nil) // no longer public
		public, err := s.b.Public(s.Context())
		if s.is(err, nil); len(public) != 599 || slices.ContainsFunc(public, func(r store.Record) bool { return !r.Entry.Public }) {
			s.Errorf("%d games are listed, want the 599 public ones", len(public))
		}
	})
}

// A listener passes on what it is told.
type listener chan string

func (l listener) Deliver(payload []byte) { l <- string(payload) }
func (l listener) Lost()                  { l <- "lost" }

func (l listener) hears(t *testing.T, want string) {
	t.Helper()
	eventually(t, "the listener hears "+want, func() bool { return len(l) > 0 })
	if got := <-l; got != want {
		t.Fatalf("the listener hears %q, want %q", got, want)
	}
}

func TestSignalsReachTheNewestListener(t *testing.T) {
	eachStore(t, roomy, func(s suite) {
		ctx, inbox, old, newer := s.Context(), directory.Address{1}, make(listener, 9), make(listener, 9)
		s.is(s.b.Publish(ctx, inbox, []byte("early")), directory.ErrNobody)
		s.is(s.a.Subscribe(ctx, inbox, old), nil)
		s.is(s.b.Publish(ctx, inbox, []byte("one")), nil)
		old.hears(s.T, "one")
		s.is(s.a.Subscribe(ctx, inbox, newer), nil)
		old.hears(s.T, "lost")
		s.a.Unsubscribe(ctx, inbox, old)
		s.is(s.b.Publish(ctx, inbox, []byte("two")), nil)
		newer.hears(s.T, "two")
		s.a.Unsubscribe(ctx, inbox, newer)
		eventually(s.T, "no one listens", func() bool { return errors.Is(s.b.Publish(ctx, inbox, nil), directory.ErrNobody) })
	})
}

func TestAbandonSparesAGameWhoseHostListens(t *testing.T) {
	eachStore(t, roomy, func(s suite) {
		s.put(record(1, "a", 0), nil)
		s.put(record(2, "b", 0), nil)
		s.is(s.a.Subscribe(s.Context(), directory.Address{1}, make(listener, 1)), nil)
		s.is(s.b.Abandon(s.Context(), directory.Address{1}), nil)
		s.is(s.b.Abandon(s.Context(), directory.Address{2}), nil)
		s.holds(record(1, "a", 0))
		s.lacks("b")
	})
}

func TestInstancesAgreeOnTheFirstSecret(t *testing.T) {
	eachStore(t, roomy, func(s suite) {
		if s.a.Secret() != "first" || s.b.Secret() != "first" {
			s.Errorf("the secrets are %q and %q", s.a.Secret(), s.b.Secret())
		}
	})
}

func TestRedisAndMemoryAgreeOnRandomOperations(t *testing.T) {
	limits := store.Limits{Lease: time.Hour, Games: 4, GamesPerOwner: 2}
	stores := []store.Store{store.NewMemory(limits, ""), startRedis(t).open(limits, "")}
	const seed = 1
	random := rand.New(rand.NewPCG(seed, seed))
	for step := range 1000 {
		r := record(byte(random.IntN(6)), fmt.Sprint(random.IntN(6)), random.Int64N(5), uint64(step/10+random.IntN(3)))
		r.Owner, r.Inbox, r.Entry.Public = fmt.Sprint(random.IntN(3)), directory.Address{byte(random.IntN(6))}, random.IntN(2) == 0
		r.Line = []string{"", "a", "ab", "b"}[random.IntN(4)]
		if held, err := stores[0].Get(t.Context(), r.Entry.Lobby); err == nil && random.IntN(2) == 0 {
			r.Unseats = held.Order
		}
		operation := random.IntN(6)
		var outcomes []string
		for _, s := range stores {
			var outcome string
			switch ctx := t.Context(); operation {
			case 0:
				outcome = fmt.Sprint(s.Remove(ctx, r.Entry.Lobby, r.Line, r.Order))
			case 1:
				outcome = fmt.Sprint(s.Abandon(ctx, r.Inbox))
			default:
				outcome = fmt.Sprint(s.Put(ctx, r))
			}
			public, err := s.Public(t.Context())
			check(t, err)
			slices.SortFunc(public, func(a, b store.Record) int { return strings.Compare(a.Entry.ID, b.Entry.ID) })
			outcomes = append(outcomes, fmt.Sprint(outcome, public)+fmt.Sprint(s.Count(t.Context()))+fmt.Sprint(s.Find(t.Context(), "app", r.Entry.ID)))
		}
		if outcomes[0] != outcomes[1] {
			t.Fatalf("seed %d, step %d:\nmemory: %s\nredis:  %s", seed, step, outcomes[0], outcomes[1])
		}
	}
}

func TestRedisRestartLosesListenersAndKeepsTheSecret(t *testing.T) {
	r := startRedis(t)
	s, l := r.open(roomy, "first"), make(listener, 9)
	check(t, s.Subscribe(t.Context(), directory.Address{1}, l))
	r.kill()
	l.hears(t, "lost")
	if up(t, s) {
		t.Error("a dead store answers")
	}
	r.start()
	eventually(t, "the store is back", func() bool { return up(t, s) })
	other := r.open(roomy, "second")
	check(t, s.Subscribe(t.Context(), directory.Address{1}, l))
	check(t, other.Publish(t.Context(), directory.Address{1}, []byte("again")))
	if l.hears(t, "again"); other.Secret() != "first" {
		t.Errorf("the secret is now %q", other.Secret())
	}
}
