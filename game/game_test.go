package game_test

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/game"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// A player runs a tally on a goroutine of its own, as a program with no frame loop would.
type player struct {
	*game.Game[match.Status]
	profile *game.Profile
	ended   chan game.Status[match.Status]
	refused chan error
	last    *atomic.Pointer[game.Status[match.Status]]
	session *atomic.Pointer[lockstep.Session]
}

// enter hosts if target is empty.
func enter(t *testing.T, host *simnet.Host, home, target string, fail error) player {
	t.Helper()
	profile, err := game.OpenProfile(home)
	if err != nil {
		t.Fatal(err)
	}
	c := game.Config{Profile: profile, Lobby: lobby.Config{App: "tally", Transport: transport.Config{Network: host.Network()}}}
	p := player{
		profile: profile, ended: make(chan game.Status[match.Status], 8), refused: make(chan error, 8),
		last: new(atomic.Pointer[game.Status[match.Status]]), session: new(atomic.Pointer[lockstep.Session]),
	}
	start := func(m *game.Match) (match.Session[match.Status], error) {
		session, err := m.Lockstep(&tally{}, lockstep.Config{Ticks: 600})
		if fail != nil {
			p.session.Store(session)
			return nil, fail
		}
		if p.session.Store(session); err == nil {
			_ = session.Submit([]byte{1}) // fails for someone who watches
		}
		return session, err
	}
	if target == "" {
		p.Game, err = game.Host(t.Context(), c, lobby.HostOptions{ID: "friday"}, start)
	} else {
		p.Game, err = game.Join(t.Context(), c, target, lobby.JoinOptions{}, start)
	}
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		defer profile.Close()
		defer p.Close()
		for {
			s, _ := p.Update()
			p.last.Store(&s)
			for _, err := range s.Problems {
				p.refused <- err
			}
			if s.Ended {
				p.ended <- s
			}
			select {
			case <-p.Ready():
			case <-t.Context().Done():
				return
			}
		}
	}()
	return p
}

func (p player) result(t *testing.T) game.Status[match.Status] {
	t.Helper()
	select {
	case s := <-p.ended:
		return s
	case <-time.After(2 * time.Minute):
		t.Fatal("the match never ended")
		panic("unreachable")
	}
}

func begin(players ...player) {
	for _, p := range players[1:] {
		p.SetReady(true)
	}
	time.Sleep(2 * time.Second)
	players[0].Start()
}

func agree(t *testing.T, players ...player) lobby.MatchID {
	t.Helper()
	results := map[string]bool{}
	var id lobby.MatchID
	for _, p := range players {
		s := p.result(t)
		if s.Err != nil || s.Playing || s.Report.Result.Ticks != 600 || s.Report.Forked {
			t.Fatalf("it ended with %+v, %v", s.Report, s.Err)
		}
		id = s.Match.ID
		results[fmt.Sprint(id, s.Report.Result.Checksum)] = true
	}
	if len(results) != 1 {
		t.Errorf("the players got %v", results)
	}
	return id
}

// copyOf is a home folder as a crash at this moment would leave it.
func copyOf(t *testing.T, home string) string {
	t.Helper()
	synctest.Wait()
	disk := t.TempDir()
	if err := os.CopyFS(disk, os.DirFS(home)); err != nil {
		t.Fatal(err)
	}
	return disk
}

func lan() *simnet.Site { return simnet.New(1).AddSite(simnet.SiteOptions{}) }

func TestPlayersGoFromLobbyToMatchAndBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		site, home := lan(), t.TempDir()
		players := []player{enter(t, site.AddHost(), home, "", nil)}
		for range 2 {
			players = append(players, enter(t, site.AddHost(), home, "friday", nil))
		}
		players[0].Start()
		if err := <-players[0].refused; !errors.Is(err, lobby.ErrNotReady) {
			t.Errorf("starting too early gave %v", err)
		}
		begin(players...)
		first := agree(t, players...)
		time.Sleep(time.Second)
		begin(players...)
		if agree(t, players...) == first {
			t.Error("the second match was the first again")
		}
	})
}

func TestTheSameCallTakesTheSeatBackAfterACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		site, home := lan(), t.TempDir()
		ada, bob := enter(t, site.AddHost(), t.TempDir(), "", nil), enter(t, site.AddHost(), t.TempDir(), "friday", nil)
		machine := site.AddHost()
		begin(ada, bob, enter(t, machine, home, "friday", nil))
		time.Sleep(3 * time.Second)
		machine.Suspend()
		defer machine.Resume()
		disk := copyOf(t, home)
		time.Sleep(8 * time.Second)
		back := enter(t, site.AddHost(), disk, "friday", nil)
		if back.profile.Unfinished() == "" {
			t.Error("the profile shows no unfinished game")
		}
		agree(t, ada, bob, back)
	})
}

func TestAWorldThatCannotBeBuiltEndsTheMatchAndKeepsTheLobby(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken := errors.New("no such map")
		ada := enter(t, lan().AddHost(), t.TempDir(), "", broken)
		begin(ada)
		if s := ada.result(t); !errors.Is(s.Err, broken) || s.Lobby.Err != nil || s.Lobby.Match != nil {
			t.Errorf("got %+v", s)
		}
		if _, err := ada.session.Load().Update(); !errors.Is(err, match.ErrClosed) {
			t.Errorf("the session that was started and not returned gives %v", err)
		}
	})
}
