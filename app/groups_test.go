package app

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAGroupIsOneClickTomorrowAndSharesResumeOnlyWhenConfirmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, dirs := newWorld(t), []string{t.TempDir(), t.TempDir()}
		start := func() (ada, bob player) {
			return w.playerAt(w.lan.AddHost(), "Ada", dirs[0]), w.playerAt(w.lan.AddHost(), "Bob", dirs[1])
		}
		ada, bob := start()
		gather(HostOptions{Match: Setup{Mode: Rollback}}, ada, bob)
		ada.Groups.Keep("Friday night")
		bob.Shares.Share("tcp:7000")
		bob.until("the group and his share", func(v View) bool { return len(v.Groups) == 1 && len(v.Room.Shares) == 1 })
		time.Sleep(time.Second)
		_, _ = ada.Close(), bob.Close()
		file := filepath.Join(dirs[1], "players", "1", "groups.json")
		if info, err := os.Stat(file); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("the groups are stored as %v (%v)", info, err)
		}

		ada, bob = start()
		ada.Browse()
		bob.EnterGroup("friday NIGHT", HostOptions{})
		v := bob.reaches(InLobby)
		if !v.Room.IsHost() || v.Room.Setup.Mode != Rollback || len(v.Room.Shares) != 0 || !slices.Equal(v.Room.OfferedShares, []string{"tcp:7000"}) {
			t.Fatalf("Bob opened %+v", v.Room)
		}
		ada.EnterGroup(ada.until("Bob online", func(v View) bool { return v.Groups[0].Online == 1 }).Groups[0].ID, HostOptions{})
		if v := ada.reaches(InLobby); v.Room.IsHost() || len(v.Room.Shares) != 0 {
			t.Fatalf("Ada entered %+v", v.Room)
		}
		bob.Groups.ResumeShares(true)
		ada.until("Bob's share", func(v View) bool { return len(v.Room.Shares) == 1 })

		ada.Groups.Forget(v.Room.Group.ID)
		ada.until("home, with no group", func(v View) bool { return v.Stage == Home && len(v.Groups) == 0 })
		bob.until("Ada gone from the group", func(v View) bool { return len(v.Groups[0].Members) == 1 })

		ada.Join(JoinOptions{Target: v.Room.Invite})
		bob.Room.Kick(ada.until("the group again", func(v View) bool { return v.Room != nil && len(v.Groups) == 1 }).Room.Self)
		ada.until("her removal", func(v View) bool { return v.Stage == Failed && len(v.Groups) == 0 })
	})
}

func TestGroupsThatCannotBeReadAreNeitherLostNorReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, dir := newWorld(t), t.TempDir()
		file, newer := filepath.Join(dir, "players", "1", "groups.json"), `{"version": 2}`
		_ = w.playerAt(w.lan.AddHost(), "Ada", dir).Close()
		if err := os.WriteFile(file, []byte(newer), 0o600); err != nil {
			t.Fatal(err)
		}
		ada := w.playerAt(w.lan.AddHost(), "Ada", dir)
		ada.EnterGroup("Friday", HostOptions{})
		err := ada.reaches(Failed).Attempt.Err
		if kept, _ := os.ReadFile(file); !strings.Contains(err.Error(), "version 2") || string(kept) != newer {
			t.Errorf("got %v, and the file holds %s", err, kept)
		}
	})
}

func TestARecentGameIsOfferedOnlyWhileItIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		ada, bob := w.player("Ada"), w.player("Bob")
		bob.Browse()
		gather(HostOptions{}, ada, bob)
		bob.Leave()
		time.Sleep(2 * recentRefresh)
		if v, _ := bob.View(); len(v.Recent) != 1 {
			t.Errorf("the open game is not offered: %v", v.Recent)
		}
		ada.Leave()
		bob.until("it gone", func(v View) bool { return len(v.Recent) == 0 })
	})
}

func TestAStrangersGroupIsNotTakenForOneOfTheSameName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		ada, eve := w.player("Ada"), w.player("Eve")
		ada.EnterGroup("Friday", HostOptions{})
		own := ada.reaches(InLobby).Room.Group.ID
		eve.EnterGroup("friday", HostOptions{})
		ada.Join(JoinOptions{Target: eve.reaches(InLobby).Room.Invite})
		theirs := ada.until("both groups", func(v View) bool { return len(v.Groups) == 2 }).Groups[0].ID

		ada.EnterGroup("Friday", HostOptions{})
		for _, err := range []error{ada.reaches(Failed).Attempt.Err, ada.Groups.ForgetNamed("Friday")} {
			if err == nil || !strings.Contains(err.Error(), own+" (Ada)") || !strings.Contains(err.Error(), theirs+" (Eve, Ada)") {
				t.Errorf("got %v", err)
			}
		}
		ada.EnterGroup(theirs, HostOptions{Seats: 3, Match: Setup{Mode: Rollback}})
		if v := ada.reaches(InLobby); !strings.Contains(fmt.Sprint(v.Notices), "instead of yours: match settings, seats.") {
			t.Errorf("of her options, Ada is told %v", v.Notices)
		}
	})
}
