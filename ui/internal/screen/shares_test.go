package screen

import (
	"testing"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/share"
)

func (s *stub) Rename(id share.ID, name string) { s.note("Rename", id, name) }
func (s *stub) FreePorts(id share.ID)           { s.note("FreePorts", id) }
func (s *stub) Play(id share.ID)                { s.note("Play", id) }
func (s *stub) ListRunning()                    {}
func (s *stub) Locate(preset, path string) error {
	s.note("Locate", preset, path)
	return nil
}

// withArena has a game running, with an admin console.
func withArena(s *stub) *stub {
	s.view.Programs = app.Programs{Listed: true, Running: []share.Running{{
		PID: 7, Name: "arena", Title: "Arena", Likely: true,
		Ports: []share.Port{{Protocol: share.UDP, Number: 5029}}, Private: []share.Port{{Protocol: share.TCP, Number: 9000}},
	}}}
	return s
}

func TestOneClickSharesAProgramWithoutItsPrivatePorts(t *testing.T) {
	s := withArena(sharing(shortName))
	u := open(t, s, "")
	u.press("Share a game", "program 7")
	s.got(t, "Share", "pid:7")
	u.press("Share a game", "Also share tcp:9000", "program 7")
	s.got(t, "Share", "pid:7, tcp:9000")
}

func TestUnlikelyProgramsAreFoldedAway(t *testing.T) {
	s := withArena(sharing(shortName))
	for pid := range int32(5) {
		s.view.Programs.Running = append(s.view.Programs.Running, share.Running{PID: 100 + pid, Ports: s.view.Programs.Running[0].Ports})
	}
	open(t, s, "").press("Share a game", "Show 2 more programs", "program 104")
	s.got(t, "Share", "pid:104")
}

func TestHostingIsForTheGameThatWasPicked(t *testing.T) {
	s := withArena(atHome())
	open(t, s, "").press("purpose", "program 7", "Host a game")
	s.got(t, "Host", app.HostOptions{Share: "pid:7"})
}

func TestStoppingAShareAsksFirstIfSomeoneIsConnected(t *testing.T) {
	s := sharing(shortName)
	mine := &s.view.Room.Shares[2]
	mine.Users = []share.User{{Key: keyOf(1), Connected: true}}
	u := open(t, s, "")
	u.sees(shortName(1) + " is connected")
	u.press("share " + mine.ID.Owner.Short() + "0")
	u.sees("This disconnects " + shortName(1))
	s.gotNo(t, "Unshare")
	u.press("Stop sharing")
	s.got(t, "Unshare", mine.ID)
}

func TestGuestFindsTheGameFreesThePortAndPlays(t *testing.T) {
	s := sharing(shortName)
	game := &s.view.Room.Shares[0]
	game.Preset, game.HoldsPorts = "openttd", true
	id, u := game.ID.Owner.Short()+"0", open(t, s, "")
	u.press("free " + id)
	s.got(t, "FreePorts", game.ID)
	u.press("locate " + id)
	s.view.Programs.Installed = map[string]bool{"openttd": true}
	u.enter("/opt/openttd")
	s.got(t, "Locate", "openttd", "/opt/openttd")
	u.press("play " + id)
	s.got(t, "Play", game.ID)
}
