package game_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/game"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// meet opens a lobby on a network of its own, with one player for each home. The first hosts.
func meet(t *testing.T, homes ...string) (players []player) {
	t.Helper()
	site, target := lan(), ""
	for _, home := range homes {
		players, target = append(players, enter(t, site.AddHost(), home, target, nil)), "friday"
	}
	time.Sleep(time.Second)
	return players
}

// saved plays ten seconds of a match for three, stops it, and returns copies of the players' homes.
func saved(t *testing.T) (homes []string, id lobby.MatchID) {
	t.Helper()
	homes = []string{t.TempDir(), t.TempDir(), t.TempDir()}
	players := meet(t, homes...)
	begin(players...)
	time.Sleep(10 * time.Second)
	if err := players[1].session.Load().Stop(); err != nil {
		t.Fatal(err)
	}
	for i, p := range players {
		s := p.result(t)
		if id = s.Match.ID; !s.Saved {
			t.Fatalf("player %d saved nothing: %+v", i, s)
		}
	}
	for i := range homes {
		homes[i] = copyOf(t, homes[i])
	}
	return homes, id
}

func TestASavedMatchGoesOnInTheSameSeatsUnderAnyHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		homes, id := saved(t)
		players := meet(t, homes[2], homes[0], homes[1])
		saves := players[0].Saves()
		if len(saves) != 1 || saves[0].Holders != 3 || saves[0].Tick < 270 || saves[0].Crashed {
			t.Fatalf("got %+v", saves)
		}
		players[0].Resume(saves[0], nil)
		time.Sleep(time.Second)
		began := time.Now()
		begin(players...)
		if agree(t, players...) != id || time.Since(began) > 15*time.Second {
			t.Errorf("another match was played, in %v", time.Since(began))
		}
		time.Sleep(time.Second)
		for i, seat := range []transport.Seat{2, 0, 1} {
			if s := players[i].last.Load(); s.Report.Seat != seat || len(players[i].Saves()) > 0 || s.Resuming != nil {
				t.Errorf("player %d had seat %d, and is left with %+v and %+v", i, s.Report.Seat, players[i].Saves(), s.Resuming)
			}
		}
	})
}

func TestAMissingPlayersSeatGoesToTheHostsChoiceOrToNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		homes, _ := saved(t)
		players := meet(t, homes[0], t.TempDir(), t.TempDir())
		players[0].Resume(players[0].Saves()[0], map[transport.Seat]transport.Key{1: players[2].profile.Identity().Key()})
		time.Sleep(2 * time.Second)
		begin(players...)
		time.Sleep(5 * time.Second)
		watcher, newcomer := players[1].last.Load().Report, players[2].last.Load().Report
		if !watcher.Spectating || newcomer.Seat != 1 || !slices.Equal(newcomer.Playing, []transport.Seat{0, 1}) {
			t.Errorf("got %+v and %+v", watcher, newcomer)
		}
		agree(t, players...)
	})
}

func TestAfterEveryoneCrashesTheNewestStateIsResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		homes := []string{t.TempDir(), t.TempDir(), t.TempDir()}
		first := meet(t, homes...)
		begin(first...)
		time.Sleep(7 * time.Second)
		early := copyOf(t, homes[0])
		time.Sleep(10 * time.Second)
		players := meet(t, early, copyOf(t, homes[1]), copyOf(t, homes[2]))
		saves := players[0].Saves()
		if len(saves) != 1 || !saves[0].Crashed || saves[0].Holders != 3 || saves[0].Tick != 450 {
			t.Fatalf("got %+v", saves)
		}
		players[0].Resume(saves[0], nil)
		time.Sleep(time.Second)
		if r := players[0].last.Load().Resuming; r == nil || r.Tick != 450 {
			t.Fatalf("it would go on from %+v", r)
		}
		begin(players...)
		agree(t, players...)
	})
}

func TestANewerCopyThatArrivesAfterTheHostHasChosenIsResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		homes := []string{t.TempDir(), t.TempDir()}
		begin(meet(t, homes...)...)
		time.Sleep(7 * time.Second)
		early := copyOf(t, homes[0])
		time.Sleep(10 * time.Second)
		site, late := lan(), copyOf(t, homes[1])
		ada := enter(t, site.AddHost(), early, "", nil)
		ada.Resume(ada.Saves()[0], nil)
		time.Sleep(time.Second)
		if r := ada.last.Load().Resuming; r == nil || r.Tick != 150 {
			t.Fatalf("alone, it would go on from %+v", r)
		}
		enter(t, site.AddHost(), late, "friday", nil)
		time.Sleep(2 * time.Second)
		if r := ada.last.Load().Resuming; r == nil || r.Tick != 450 {
			t.Errorf("it would go on from %+v", r)
		}
	})
}

func TestASaveThatCannotBeUsedIsRefusedWithTheReasonAndKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		homes, id := saved(t)
		for i, spoil := range []struct{ old, new, reason string }{{`"players"`, `"prayers"`, "damaged"}, {"save 1", "save 2", `format "2"`}} {
			path := filepath.Join(homes[i], "players", "1", "saves", id.String()+".save")
			data, _ := os.ReadFile(path)
			if err := os.WriteFile(path, bytes.Replace(data, []byte(spoil.old), []byte(spoil.new), 1), 0o600); err != nil {
				t.Fatal(err)
			}
			p := meet(t, homes[i])[0]
			p.Resume(p.Saves()[0], nil)
			if err := <-p.refused; !strings.Contains(err.Error(), spoil.reason) {
				t.Errorf("got %v, want %q", err, spoil.reason)
			}
			if _, err := os.Stat(path); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestAResumedMatchHasItsFirstSettingsAndACrashLeavesItsSaveAskedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		home := t.TempDir()
		ada := meet(t, home)[0]
		island, _ := ada.Hold([]byte("sand"))
		settings := lobby.Settings{Label: "Island", Keys: "map=island", Data: []byte{1}, Content: island}
		ada.SetSettings(settings)
		begin(ada)
		time.Sleep(2 * time.Second)
		if err := ada.session.Load().Stop(); err != nil {
			t.Fatal(err)
		}
		ada.result(t)
		stopped := ada.Saves()[0]
		ada.Resume(stopped, nil)
		begin(ada)
		time.Sleep(12 * time.Second)
		if got := ada.last.Load().Match.Settings; !reflect.DeepEqual(got, settings) {
			t.Errorf("it went on with %+v", got)
		}
		if saves := meet(t, copyOf(t, home))[0].Saves(); len(saves) != 1 || saves[0].Crashed || saves[0].Tick <= stopped.Tick {
			t.Errorf("the crash left %+v", saves)
		}
	})
}

func TestADamagedSnapshotIsListedWithTheReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		home := t.TempDir()
		begin(meet(t, home)...)
		time.Sleep(12 * time.Second)
		disk := copyOf(t, home)
		snapshots, _ := filepath.Glob(filepath.Join(disk, "players", "1", "matches", "*.snapshot"))
		if err := os.Truncate(snapshots[0], 20); err != nil {
			t.Fatal(err)
		}
		if saves := meet(t, disk)[0].Saves(); len(saves) != 1 || !strings.Contains(fmt.Sprint(saves[0].Err), "damaged") {
			t.Errorf("got %+v", saves)
		}
	})
}

func TestNobodyIsReadyBeforeTheMapHasArrived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		site := simnet.New(1).AddSite(simnet.SiteOptions{})
		ada, bob := enter(t, site.AddHost(), t.TempDir(), "", nil), enter(t, site.AddHost(), t.TempDir(), "friday", nil)
		if _, err := ada.Hold(nil); err == nil {
			t.Error("an empty map was taken")
		}
		island := bytes.Repeat([]byte("sand"), 50_000)
		ada.SetSettings(lobby.Settings{Content: lobby.Content{Hash: sha256.Sum256(island), Size: len(island)}})
		time.Sleep(time.Second)
		bob.SetReady(true)
		if err := <-bob.refused; !errors.Is(err, game.ErrNoContent) || bob.last.Load().Loaded != 0 {
			t.Errorf("got %v", err)
		}
		ada.Start()
		if err := <-ada.refused; !errors.Is(err, game.ErrNoContent) {
			t.Errorf("starting without the map gave %v", err)
		}
		if _, err := ada.Hold(island); err != nil {
			t.Fatal(err)
		}
		time.Sleep(3 * time.Second)
		begin(ada, bob)
		agree(t, ada, bob)
		if !bytes.Equal(bob.last.Load().Match.Content, island) {
			t.Error("the match had another map")
		}
	})
}

func TestAMatchWhoseContentNobodySendsIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ada := enter(t, lan().AddHost(), t.TempDir(), "", nil)
		ada.SetSettings(lobby.Settings{Content: lobby.Content{Hash: sha256.Sum256([]byte("sand")), Size: 4}})
		ada.Ask(func(ctx context.Context, l *lobby.Lobby) error { return l.Start(ctx) })
		if s := ada.result(t); !errors.Is(s.Err, match.ErrLate) || !strings.Contains(s.Err.Error(), "no member has sent") || s.Lobby.Match != nil {
			t.Errorf("got %+v", s)
		}
	})
}
