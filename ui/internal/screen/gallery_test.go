package screen

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/test"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/lockstep"
)

var (
	shots      = flag.String("shots", "", "save a picture of every screen in this folder")
	shotsTheme = flag.String("shots.theme", "dark", "the pictures' theme")
	shotsScale = flag.Float64("shots.scale", 0, "picture a 4K display at this scale, instead of the smallest window")
)

// An exhibit is one state of one screen.
type exhibit struct {
	name   string
	engine *stub
	press  []string
	says   string
}

func homeExhibits() []exhibit {
	crowded := withGames().with(func(v *app.View) {
		v.Settings.Name, v.Unfinished, v.Recent[0].Title = longestName(0), longestTitle, longestTitle
		g := &v.Games[0]
		g.Title, g.Host, g.Players, g.MaxPlayers, g.RTT = longestTitle, longestName(1), 32, 32, 1234*time.Millisecond
		g.Locked, g.Running, g.Incompatible, g.Unreachable = true, true, true, true
		v.Notices = []app.Notice{{ID: 1, Text: "settings.ini, line 4: expected \"key = value\"; the line is ignored until you correct it", Problem: true}}
	})
	public := func(list app.PublicList) *stub {
		return withGames().with(func(v *app.View) { v.Settings.Server, v.Games, v.Public = "https://muster.example", v.Games[:1], list })
	}
	replays := atHome().with(func(v *app.View) {
		v.Replays = []app.ReplayInfo{
			{Path: "a.replay", Started: someDay, Players: []string{"Ada", "Björn"}, Mode: app.Rollback, Length: 312 * time.Second, Complete: true},
			{Path: "b.replay", Started: someDay, Players: []string{longestName(0), longestName(1)}, Mode: app.Bucket, Length: time.Minute},
			{Path: "c.replay", Err: errors.New("the replay is damaged")},
		}
	})
	return []exhibit{
		{"welcome", &stub{}, nil, "What is sent"},
		{"home-empty", atHome().with(func(v *app.View) { v.Network = app.Network{Checking: true} }), nil, "No games nearby"},
		{"home", withGames(), nil, "203.0.113.57"},
		{"welcome-back", atHome().with(func(v *app.View) { v.Preferences.NoteSeen = 0 }), nil, app.PublicTracker},
		{"lobby-save-offer", withSave(0, false), nil, "cut short"},
		{"lobby-saves", withSave(0, false), []string{"Saved matches…"}, "damaged"},
		{"lobby-resuming", withSave(0, true), nil, "Gus is not here"},
		{"home-groups", withGames().with(func(v *app.View) {
			v.Groups = []lobby.Group{sampleGroup(shortName, 1, 2), sampleGroup(longestName), sampleGroup(longestName, 0, 1, 2, 3)}
		}), nil, "There now: Björn, Chiyo"},
		{"failed-no-tracker", attempting(app.Attempt{Err: lobby.ErrNoCarrier}), nil, "Use the DHT"},
		{"home-longest", crowded, nil, "Other version"},
		{"public", public(app.PublicList{Games: withGames().view.Games[1:3], More: true}), nil, "Page 1"},
		{"public-failed", public(app.PublicList{Err: lobby.ErrServer}), nil, "Try again"},
		{"host-options", public(app.PublicList{Loading: true}), []string{"Options"}, "List publicly"},
		{"unreachable", withGames(), []string{"join lan walled"}, "firewall"},
		{"replays-empty", atHome(), []string{"Replays"}, "No replays yet"},
		{"replays", replays, []string{"Replays"}, "cut short"},
		{"doctor", atHome(), []string{"Network"}, "Hairpin"},
		{"doctor-unreachable", withGames(), []string{"Network"}, "“Upstairs” cannot be reached"},
		{"doctor-checking", atHome().with(func(v *app.View) { v.Network.Checking = true }), []string{"Network"}, "Checking"},
		{"settings", atHome(), []string{"Settings"}, "Address server"},
		{"connecting", attempting(app.Attempt{Join: app.JoinOptions{Title: longestTitle}, Step: "Contacting the host"}), nil, "Cancel"},
		{"reply-code", attempting(app.Attempt{ReplyCode: strings.Repeat("k3Xp9", 60)}), nil, "Copy reply code"},
		{"password", attempting(app.Attempt{Err: lobby.ErrWrongPassword}), nil, "That password is wrong"},
		{"failed", attempting(app.Attempt{Err: lobby.ErrUnreachable}), nil, "Check my network"},
	}
}

func roomExhibits() []exhibit {
	computers := inLobby(3, 0, shortName).with(func(v *app.View) {
		v.Room.Setup.Computers = []skirmish.Computer{{Team: 2, Difficulty: skirmish.Hard}}
	})
	longest := inLobby(lobby.MaxMembers, 0, longestName).with(func(v *app.View) {
		v.Room.Title, v.Room.ID, v.Room.Locked, v.Room.Public = longestTitle, longestTitle, true, true
		v.Room.Reconnecting = true
	})
	offered := inLobby(4, 2, shortName).with(func(v *app.View) { v.Room.OfferedServer = "https://muster.example" })
	return []exhibit{
		{"lobby-alone", inLobby(1, 0, shortName), nil, "works from the internet right now"},
		{"lobby-no-tracker", withNoTracker(), []string{"Advanced"}, "Use the DHT"},
		{"lobby-widest-code", inLobby(1, 0, shortName).with(func(v *app.View) { v.Room.Code, v.Room.ID = "4www-wwww-wwww", "4www-wwww-wwww" }), nil, "4www-wwww-wwww"},
		{"lobby-group", inGroup(0), nil, "you shared OpenTTD"},
		{"group-members", inGroup(0), []string{"Group"}, "Leave the group"},
		{"lobby-host", computers, nil, "Waiting for Chiyo"},
		{"lobby-guest", offered, nil, "muster.example"},
		{"lobby-longest", longest, nil, "Reconnecting"},
		{"lobby-cut-off", inLobby(2, 1, shortName).with(func(v *app.View) { v.Room.ReplyCode = "code" }), nil, "cut off"},
		{"lobby-code-unknown", inLobby(2, 0, shortName).with(func(v *app.View) { v.Room.CutOff = true }), nil, "once you are back"},
		{"colours", computers, []string{"colour"}, "taken"},
		{"lobby-advanced", longest, []string{"Advanced"}, "Tick rate"},
		{"lobby-countdown", inLobby(2, 1, shortName).with(func(v *app.View) { v.Countdown.Ends = time.Now().Add(time.Hour) }), nil, "The match starts in"},
		{"lobby-settings", troubled(), []string{"Settings"}, "next lobby"},
		{"lobby-knocks", knocked(troubled()), nil, "and 7 others"},
		{"health-knocks", knocked(inLobby(4, 0, shortName)), []string{"Connections"}, "Let in"},
		{"match-knocks", knocked(inMatch(shortName, lockstep.Running)), nil, "Let in"},
		{"knocking", attempting(app.Attempt{Knocking: true}), nil, "let you in"},
		{"lobby-dropped", inLobby(3, 1, shortName).with(func(v *app.View) { v.Room.CutOff = true }), nil, "Your connection dropped"},
		{"health-timeline", troubled().with(func(v *app.View) { v.Notices = nil }), []string{"Connections", "Timeline"}, "through a server"},
		{"health-chat", troubled(), []string{"Connections", "chat"}, "Evening!"},
		{"shares-empty", inLobby(2, 0, shortName), []string{"Shared games"}, "Bring your own game"},
		{"shares", sharing(shortName), nil, "127.0.0.1:3979"},
		{"shares-longest", sharing(longestName), nil, "Accept"},
		{"share-a-game", sharing(shortName), []string{"Share a game"}, "Factorio"},
		{"health-shares", sharing(longestName), []string{"Connections"}, "12.0 MB in"},
		{"export", offered, []string{"Connections", "Export"}, "JSON"},
		{"health-alone", inLobby(1, 0, shortName), []string{"Connections"}, "No connections yet"},
		{"health-two", inLobby(2, 0, shortName), []string{"Connections"}, "You and Björn"},
		{"health", offered, []string{"Connections", "graphs Дмитрий"}, "bad connection"},
		{"health-eight", inLobby(8, 0, longestName), []string{"Connections"}, "Every link"},
		{"health-longest", longest, []string{"Connections"}, "Every link"},
	}
}

func matchExhibits() []exhibit {
	in := func(phase lockstep.Phase, change func(*app.View)) *stub {
		return inMatch(longestName, phase).with(change)
	}
	waiting := func(v *app.View) { v.Match.Waiting = []string{longestName(1), longestName(2)} }
	watching := inMatch(shortName, lockstep.Running)
	watching.world.Me = -1
	left := finished(shortName, 0).with(func(v *app.View) { v.Room = troubled().view.Room })
	left.world.Sides = left.world.Sides[:3]
	left.world.Sides[1].Away = true
	return []exhibit{
		{"match", inMatch(shortName, lockstep.Running), nil, "Drag a box"},
		{"match-health", inMatch(shortName, lockstep.Running), []string{"health"}, "Input delay"},
		{"match-waiting", in(lockstep.Running, func(v *app.View) { waiting(v); v.Match.Forked = true }), []string{"chat"}, "Waiting for"},
		{"match-loading", in(lockstep.Loading, waiting), nil, "to load"},
		{"match-paused", in(lockstep.Paused, func(v *app.View) { v.Match.PausedBy = longestName(1) }), nil, "Resume"},
		{"match-reconnecting", in(lockstep.Reconnecting, func(v *app.View) { v.Room.ReplyCode = "code" }), nil, "Play on"},
		{"match-dropped", in(lockstep.Reconnecting, func(v *app.View) { v.Room.CutOff = true }), nil, "Your connection dropped"},
		{"match-catching-up", in(lockstep.CatchingUp, func(v *app.View) { v.Match.Progress = 0.4 }), nil, "40%"},
		{"match-watching", watching, nil, "You are watching"},
		{"match-menu", inMatch(shortName, lockstep.Running), []string{"menu"}, "Surrender"},
		{"match-controls", inMatch(shortName, lockstep.Running), []string{"Controls"}, "beat knights"},
		{"replay", replaying(), nil, "0:30 / 3:00"},
		{"victory", finished(shortName, 0), nil, "Victory"},
		{"defeat", finished(longestName, 1).with(func(v *app.View) { v.Match.Result.Forked = true }), nil, "Defeat"},
		{"result-troubled", left, []string{"Details"}, "The computer took over"},
		{"match-notice", in(lockstep.Reconnecting, func(v *app.View) { v.Notices = troubled().view.Notices }), []string{"health"}, "correct it"},
		{"ended-early", finished(shortName, 0).with(func(v *app.View) { v.Match.Result.Err = lockstep.ErrDesync }), nil, "ended early"},
	}
}

// TestEveryScreenFits also saves pictures to look at, when given -shots.
func TestEveryScreenFits(t *testing.T) {
	for _, e := range slices.Concat(homeExhibits(), roomExhibits(), matchExhibits()) {
		t.Run(e.name, func(t *testing.T) {
			e.engine.view.Settings.Theme = *shotsTheme
			u := open(t, e.engine, "")
			u.press(e.press...)
			u.sees(e.says)
			for _, size := range []fyne.Size{{Width: 3840, Height: 2160}, minSize} {
				u.resize(size)
				for _, overflow := range u.top().Overflow() {
					t.Errorf("in a window of %v, %s", size, overflow)
				}
			}
			if *shots != "" {
				u.photograph(filepath.Join(*shots, fmt.Sprintf("%s-%s.png", e.name, *shotsTheme)))
			}
		})
	}
}

func (u user) resize(size fyne.Size) {
	u.Resize(size)
	u.look()
}

func (u user) photograph(path string) {
	if scale := float32(*shotsScale); scale > 0 {
		u.Canvas().(test.WindowlessCanvas).SetScale(scale)
		u.resize(fyne.NewSize(3840/scale, 2160/scale))
	}
	if u.match != nil {
		u.match.field.GoHome()
	}
	var picture bytes.Buffer
	if err := errors.Join(png.Encode(&picture, u.Canvas().Capture()), os.WriteFile(path, picture.Bytes(), 0o600)); err != nil {
		u.t.Fatal(err)
	}
}
