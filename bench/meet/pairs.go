package main

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster/muster/internal/lab/natlab"
)

// A pair is two kinds of NAT. With no relay and no third player, each link between them is direct.
type pair struct {
	a, b          natlab.Kind
	tries, linked int
}

// possible leaves out the ten pairs that need a relay, whatever carries the signals.
func (p pair) possible() bool {
	return p.b != natlab.UDPBlocked && p.a != natlab.Symmetric
}

// linkPairs counts, as bench/connect does, the pairs that link in nine tries of ten.
func linkPairs() error {
	var pairs []*pair
	for i, a := range natlab.Kinds {
		for _, b := range natlab.Kinds[i:] {
			p := &pair{a: a, b: b, tries: *tries}
			if b == natlab.Symmetric && (a == natlab.PortRestricted || a == natlab.Linux) {
				p.tries = *birthdays
			}
			if p.possible() {
				pairs = append(pairs, p)
			}
		}
	}
	var running sync.WaitGroup
	slots, errs := make(chan struct{}, *parallel), make([]error, len(pairs))
	for i, p := range pairs {
		slots <- struct{}{}
		running.Go(func() { errs[i] = p.run(); <-slots })
	}
	running.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	direct, failures := 0, ""
	for _, p := range pairs {
		if 10*p.linked >= 9*p.tries {
			direct++
		}
		if p.linked < p.tries {
			failures += fmt.Sprintf("; %s / %s: %d of %d tries", p.a, p.b, p.linked, p.tries)
		}
	}
	row("Pairs of NATs that link directly, with STUN and a tracker alone", fmt.Sprint(direct, failures), "26", direct >= 26)
	return nil
}

func (p *pair) run() error {
	w, err := newWorld(12500*time.Microsecond, p.a, p.b)
	if err != nil {
		return err
	}
	defer w.close()
	for i := range p.tries {
		if _, err := w.join(i%2, 1-i%2, w.tracked...); err == nil {
			p.linked++
		} else if !errors.Is(err, errNotJoined) {
			return fmt.Errorf("%s / %s: %w", p.a, p.b, err)
		}
	}
	return nil
}
