// Package schedule keeps the deadlines of state machines that have no clock. The zero time is never.
package schedule

import (
	"time"

	"github.com/muster/muster/internal/wait"
)

// An Alarm is the time at which a state machine must next run. Running it early does no harm.
type Alarm struct {
	// Parent, if it is set, rings no later than this alarm.
	Parent *Alarm
	Due    time.Time
}

// At makes the alarm ring no later than t.
func (a *Alarm) At(t time.Time) {
	for ; a != nil && !t.IsZero(); a = a.Parent {
		if a.Due.IsZero() || t.Before(a.Due) {
			a.Due = t
		}
	}
}

// Passed reports whether t has come, and otherwise sets the alarm for it.
func (a *Alarm) Passed(now, t time.Time) bool {
	if t.IsZero() || t.After(now) {
		a.At(t)
		return false
	}
	return true
}

// Before reports whether t is still to come, and if so sets the alarm for it. The zero time is not.
func (a *Alarm) Before(now, t time.Time) bool { return !t.IsZero() && !a.Passed(now, t) }

// Clear goes before the work that sets the alarm again.
func (a *Alarm) Clear() { a.Due = time.Time{} }

// A Retry spaces out the repeats of something that may be lost. The zero Retry is due at once.
type Retry struct {
	Next    time.Time
	backoff wait.Backoff
}

// Ready reports whether it is time for a repeat, and if so doubles the pause, within the bounds.
func (r *Retry) Ready(now time.Time, least, most time.Duration) bool {
	if r.Next.After(now) {
		return false
	}
	r.Next = now.Add(r.backoff.Next(least, most))
	return true
}
