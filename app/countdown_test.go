package app

import (
	"testing"
	"testing/synctest"
	"time"
)

func counting(v View) bool { return !v.Countdown.Ends.IsZero() }

func TestEveryoneSeesTheCountdownAndAnyPlayerCanStopIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		ada, bob, cy := w.player("Ada"), w.player("Bob"), w.player("Cy")
		gather(HostOptions{Match: Setup{Ticks: 15}}, ada, bob, cy)
		for _, stop := range []func(){ada.Room.CancelCountdown, func() { bob.Room.SetReady(false) }} {
			ada.Room.CountDown()
			cy.until("the countdown", counting)
			stop()
			time.Sleep(time.Second)
			if v, _ := cy.View(); counting(v) {
				t.Error("Cy still sees the countdown")
			}
			time.Sleep(2 * countdownLength)
			if v, _ := ada.View(); v.Stage != InLobby {
				t.Fatalf("the match started all the same")
			}
		}
		bob.Room.SetReady(true)
		ada.until("everyone ready", func(v View) bool { return othersReady(v.Room.State) })
		began := time.Now()
		ada.Room.CountDown()
		if cy.reaches(Playing); time.Since(began) < countdownLength {
			t.Errorf("the match began after %v", time.Since(began))
		}
		agree(ada, bob, cy)

		ada.Room.Rematch()
		bob.Room.Rematch()
		time.Sleep(2 * countdownLength)
		if v, _ := ada.View(); v.Stage != InLobby || !v.Countdown.Rematch {
			t.Fatalf("before Cy agrees, the host is at stage %d with %+v", v.Stage, v.Countdown)
		}
		cy.Room.Rematch()
		bob.until("the rematch's countdown", counting)
		agree(ada, bob, cy)
	})
}
