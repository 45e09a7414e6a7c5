package screen

import (
	"errors"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/test"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/home"
	"github.com/muster/muster/lobby"
)

func TestAPlayerOfAnEarlierVersionReadsTheNoteOnceMore(t *testing.T) {
	s := atHome().with(func(v *app.View) { v.Preferences = home.Preferences{} })
	u := open(t, s, "an invite")
	if u.sees(app.PublicTracker); len(s.calls) > 0 {
		t.Fatalf("before the note was read, the engine got %v", s.calls)
	}
	u.key(fyne.KeyReturn)
	s.got(t, "Join", app.JoinOptions{Target: "an invite"})
	open(t, s, "").sees("Host a game")
}

func TestTheLobbySaysWhereItsCodeWorksAndHidesWhatIsNotNeeded(t *testing.T) {
	for says, c := range map[string]struct {
		change        func(*app.View)
		invite, reply bool
	}{
		"from the internet right now": {func(*app.View) {}, false, false},
		"Finding out":                 {func(v *app.View) { v.Room.Reach = lobby.ReachRegistering }, false, false},
		"Only players on this":        {func(v *app.View) { v.Room.Reach, v.Room.LANOnly = lobby.ReachLocal, true }, false, false},
		"only on your network":        {func(v *app.View) { v.Room.Reach = lobby.ReachOffline }, true, true},
		"No UDP gets out.":            {func(v *app.View) { v.Room.Reach, v.Room.InviteErr = lobby.ReachLocal, errors.New("no UDP gets out") }, true, true},
		"who use your tracker":        {func(v *app.View) { v.Settings.Trackers = "wss://ours.example" }, true, false},
		"your address server":         {func(v *app.View) { v.Settings.Trackers = home.None }, true, false},
		"knock first":                 {func(v *app.View) { v.Room.Guarded = true }, true, false},
		"or the DHT as you do":        {func(v *app.View) { v.Room.Untracked = true }, true, false},
	} {
		s := inLobby(1, 0, shortName).with(c.change)
		u := open(t, s, "")
		u.sees(says)
		if invite, reply := u.surface.Control("Copy invite") != nil, u.surface.Control("Paste reply code") != nil; invite != c.invite || reply != c.reply {
			t.Errorf("%s: the invite is shown: %t; reply codes: %t", says, invite, reply)
		}
		if u.press("Copy code"); testApp.Clipboard().Content() != s.view.Room.Code {
			t.Errorf("copied %q", testApp.Clipboard().Content())
		}
	}
}

func TestTheDHTIsOneClickAndTheTrackerASetting(t *testing.T) {
	for _, s := range []*stub{withNoTracker(), attempting(app.Attempt{Err: lobby.ErrNoCarrier})} {
		u := open(t, s, "")
		u.press("Use the DHT")
		s.got(t, "AnswerDHT", true)
		s.view.Settings.DHT = home.No
		u.look()
		u.seesNo("DHT too?")
	}
	s := atHome()
	u := open(t, s, "")
	u.press("Settings", "Save")
	if s.view.Settings.DHT != "" {
		t.Error("saving answered a question that was not asked")
	}
	u.home.settings.trackers.SetText("wss://ours.example")
	u.press("Meet through the DHT too", "Save", "Network")
	if got := s.view.Settings; got.Trackers != "wss://ours.example" || got.DHT != home.Yes {
		t.Errorf("saved %+v", got)
	}
	s.got(t, "RunCarriers")
}

func TestAGroupIsEnteredInOneClickAndAnnouncesWhoComes(t *testing.T) {
	s := atHome().with(func(v *app.View) { v.Groups = []lobby.Group{sampleGroup(shortName, 1)} })
	u := open(t, s, "")
	u.press("enter g")
	s.got(t, "EnterGroup", "g")
	u.pick("menu g", "Forget…")
	s.gotNo(t, "Forget")
	u.press("Forget")
	s.got(t, "Forget", "g")
	u.presence.setBehind(true)
	s.view.Groups = []lobby.Group{sampleGroup(shortName, 1, 2)}
	test.AssertNotificationSent(t, fyne.NewNotification("Muster", "Chiyo entered Friday night."), u.look)

	s = attempting(app.Attempt{Group: "g", Err: lobby.ErrUnreachable})
	open(t, s, "").press("Try again")
	s.got(t, "EnterGroup", "g")
}

func TestAGroupIsKeptPrunedAndLeft(t *testing.T) {
	s := inLobby(2, 0, shortName)
	u := open(t, s, "")
	u.press("Keep as a group", "Keep")
	s.got(t, "Keep", "Ada's game")

	s = inGroup(0)
	u = open(t, s, "")
	s.gotNo(t, "ResumeShares")
	u.press("Share again")
	s.got(t, "ResumeShares", true)
	u.press("Group", "remove "+keyOf(3).String())
	s.gotNo(t, "Kick")
	u.press("Remove")
	s.got(t, "Kick", keyOf(3))

	s = inGroup(1)
	u = open(t, s, "")
	u.press("Group")
	u.seesNo("Remove")
	u.press("Leave the group", "Leave the group")
	s.got(t, "Forget", "g")
}
