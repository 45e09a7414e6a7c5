package app

import (
	"fmt"

	"github.com/muster/muster/app/home"
)

// unfinished returns the zero value if no match was cut off.
func (a *App) unfinished() home.Resume {
	r, _ := a.slot.Resume() // one that cannot be read is as good as none: the player joins anew
	return r
}

// Rejoin goes back to the match that View.Unfinished names. So does hosting or
// joining the same game again: the lobby package recognises it.
func (a *App) Rejoin() { a.Join(JoinOptions{Title: a.unfinished().Title}) }

// Abandon forgets the match that View.Unfinished names.
func (a *App) Abandon() { a.storeResume(home.Resume{}) }

// storeResume keeps r for after a crash, or forgets the last one if r has no claim.
func (a *App) storeResume(r home.Resume) {
	var err error
	if r.Claim == nil {
		err = a.slot.ClearResume()
	} else {
		err = a.slot.SaveResume(r)
	}
	if err != nil {
		a.problem(fmt.Errorf("you may not get your seat back after a crash: %w", err))
	}
	a.update(func(v *View) { v.Unfinished = "" })
}
