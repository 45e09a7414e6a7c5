package lobby

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/transport/simnet"
)

func TestAPlayersDataIsBoundedAndFrozenIntoTheMatch(t *testing.T) {
	simulate(t, func(w *world) {
		all := w.party(3, w.server().URL, HostOptions{})
		w.ok(all[1].SetData(w.Context(), "mage\xff"))
		w.is(all[1].SetData(w.Context(), strings.Repeat("x", MaxData+1)), ErrInvalid)
		w.start(all...)
		w.ok(all[1].SetData(w.Context(), "thief"))
		s := all[2].until("the change", func(s State) bool { return s.Members[1].Data == "thief" })
		equal(w, "the data in the match", s.Match.Players[1].Data, "mage\xff")
	})
}

func TestNamingOtherContentClearsReadiness(t *testing.T) {
	simulate(t, func(w *world) {
		all := w.party(3, w.server().URL, HostOptions{})
		island := Content{Hash: [32]byte{1}, Size: MaxContent, Note: "island"}
		w.ok(all[1].SetOffers(w.Context(), []Content{island}))
		w.is(all[1].SetOffers(w.Context(), slices.Repeat([]Content{island}, MaxOffers+1)), ErrInvalid)
		w.ok(all[1].SetReady(w.Context(), true))
		w.is(all[0].SetSettings(w.Context(), Settings{Content: Content{Size: MaxContent + 1}}), ErrInvalid)
		w.ok(all[0].SetSettings(w.Context(), Settings{Content: island}))
		s := all[2].until("the content", func(s State) bool { return s.Settings.Content == island })
		if s.Members[1].Ready || !slices.Equal(s.Offers, []Offer{{all[1].key(), island}}) {
			w.Errorf("got %+v and %+v", s.Members[1], s.Offers)
		}
	})
}

func TestListingsCarryTheGamesKeysAndAreFilteredByThem(t *testing.T) {
	simulate(t, func(w *world) {
		server := w.server().URL
		for _, keys := range []string{"mode=flags&map=île", "mode=duel&map=île", ""} {
			w.remote("Ada", simnet.PortRestricted, server).host(HostOptions{Public: true, Settings: Settings{Keys: keys}})
		}
		bob := w.remote("Bob", simnet.PortRestricted, server)
		w.is(bob.tryHost(HostOptions{Settings: Settings{Keys: strings.Repeat("k=v&", 30)}}), ErrInvalid)
		time.Sleep(5 * time.Second)
		for keys, want := range map[string]int{"": 3, "map=île": 2, "map=île&mode=duel": 1, "map=desert": 0} {
			page, err := Search(w.Context(), bob.c, Query{Keys: keys})
			w.ok(err)
			if equal(w, "games with "+keys, len(page.Games), want); want == 1 {
				equal(w, "its keys", page.Games[0].Keys, "map=%C3%AEle&mode=duel")
			}
		}
	})
}
