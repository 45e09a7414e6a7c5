package wait

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		began := time.Now()
		if first, second := Sleep(ctx, 2*time.Second), Sleep(ctx, time.Hour); !first || second || time.Since(began) != 3*time.Second {
			t.Errorf("got %t and %t after %v", first, second, time.Since(began))
		}
	})
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	var b Backoff
	for _, want := range []time.Duration{100, 200, 400, 500, 500} {
		got := b.Next(100, 500)
		if spread := Jitter(got); got != want || spread < want/4 || spread > want {
			t.Errorf("got %d, spread to %d; want %d", got, spread, want)
		}
	}
}

func TestAChangeWakesOnlyThoseWhoWatchedBeforeIt(t *testing.T) {
	var c Change
	c.Notify()
	before := c.Next()
	c.Notify()
	<-before
	select {
	case <-c.Next():
		t.Error("a later watcher was woken")
	default:
	}
}
