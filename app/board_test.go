package app

import (
	"errors"
	"testing"
)

func TestNoEventFollowsClose(t *testing.T) {
	events := 0
	b := newBoard(func(Event) { events++ })
	b.problem(errors.New("in time"))
	b.close()
	if b.problem(errors.New("too late")); events != 1 {
		t.Errorf("got %d events", events)
	}
}
