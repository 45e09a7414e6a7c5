package app

import (
	"testing"
	"testing/synctest"

	"github.com/muster/muster/app/home"
)

func TestPreferencesOutliveTheProgram(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, dir := newWorld(t), t.TempDir()
		want := home.Preferences{Taught: true, LastHosted: home.Hosting{Title: "Ours", Password: "sesame", Seats: 4}}
		first := w.playerAt(w.lan.AddHost(), "Ada", dir)
		first.Profile.SetPreferences(home.Preferences{Muted: true})
		first.Profile.SetPreferences(want)
		if err := first.Close(); err != nil {
			t.Fatal(err)
		}
		if v, _ := w.playerAt(w.lan.AddHost(), "Ada", dir).View(); v.Preferences != want {
			t.Errorf("got %+v", v.Preferences)
		}
	})
}

func TestTheNetworkIsMeasuredAgainWhenTheServerChangesInALobby(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ada := newWorld(t).player("Ada")
		ada.Browse()
		first := ada.until("a report", func(v View) bool { return v.Network.Report != nil }).Network.Report
		ada.Host(HostOptions{})
		settings := ada.reaches(InLobby).Settings
		settings.Server = "http://203.0.113.200"
		if err := ada.Profile.SaveSettings(settings); err != nil {
			t.Fatal(err)
		}
		ada.until("a new report", func(v View) bool { return v.Network.Report != first })
	})
}
