package app

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/app/home"
	"github.com/muster/muster/internal/lab/fakedht"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport/simnet"
)

func TestThePublicTrackerIsUsedUnlessTheSettingsSayOtherwise(t *testing.T) {
	for s, want := range map[home.Settings][]string{
		{}: {PublicTracker}, {Server: "http://192.0.2.1"}: {PublicTracker}, {Trackers: home.None}: nil, {STUN: home.None}: nil,
		{STUN: home.None, Trackers: "wss://a.example, ws://b.example"}: {"wss://a.example", "ws://b.example"},
	} {
		var c lobby.Config
		if meetBy(&c, s, nil); !slices.Equal(c.Trackers, want) || c.NoTrackers != (s.Trackers == home.None) || c.DHT != nil {
			t.Errorf("%+v: got %+v", s, c)
		}
	}
}

func TestTheDHTIsOfferedOnceWhenNoTrackerAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := simnet.New(1)
		stun, node := net.AddSTUN(simnet.STUNOptions{}), fakedht.Start(t, net, 8)[0]
		open := func(dir string) player {
			app, err := Open(Options{
				Home: dir, Network: net.AddHost(simnet.PortRestricted, simnet.Link{Delay: 10 * time.Millisecond}).Network(),
				NoDiscovery: true, NoPortMap: true, Overrides: home.Settings{STUN: stun}, DHTNodes: []string{fmt.Sprint(node.Addr(), ":", fakedht.Port)},
			})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = app.Close() })
			return player{app, t, dir}
		}
		ada, bob, cy := open(t.TempDir()), open(t.TempDir()), open(t.TempDir())
		ada.Host(HostOptions{})
		code := ada.until("an offer", View.OfferDHT).Room.Code
		ada.AnswerDHT(true)
		ada.until("a code that works", func(v View) bool { return v.Room.Reach == lobby.ReachRegistered && !v.OfferDHT() })
		for p, yes := range map[player]bool{bob: true, cy: false} {
			p.Join(JoinOptions{Target: code})
			p.until("an offer", View.OfferDHT)
			p.AnswerDHT(yes)
		}
		bob.reaches(InLobby)
		ada.Doctor.RunCarriers()
		found := ada.until("findings", func(v View) bool { return len(v.Network.Carriers) == 2 }).Network.Carriers
		if found[0].Topic != "DHT" || found[0].Problem || found[1].Topic != "Tracker" || !found[1].Problem {
			t.Errorf("the doctor finds %+v", found)
		}

		cy = open(cy.name)
		cy.Join(JoinOptions{Target: code})
		if v := cy.until("a failure", func(v View) bool { return v.Stage == Failed }); v.OfferDHT() || v.Settings.DHT != home.No {
			t.Errorf("the answer was not remembered: %+v", v.Settings)
		}
	})
}
