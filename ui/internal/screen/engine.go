package screen

import (
	"github.com/muster/muster/app"
	"github.com/muster/muster/app/home"
	"github.com/muster/muster/app/share"
	"github.com/muster/muster/game"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/transport"
)

// An Engine is what the window uses of an app.App, part by part: its one seam to the outside, where tests put
// fixed views of states that are hard to bring about. No method may block.
type Engine struct {
	Player
	Profile interface {
		SaveSettings(home.Settings) error
		SetPreferences(home.Preferences)
		ForgetRecent(home.Recent)
		Abandon()
		KeepServer()
		SaveHealth()
	}
	Finder interface{ Search(lobby.Query) }
	Doctor interface {
		Run()
		MendFirewall()
		RunCarriers()
	}
	Groups interface {
		Keep(name string)
		Forget(id string)
		ResumeShares(yes bool)
	}
	Room interface {
		SetReady(bool)
		Say(string)
		SetColour(int)
		SetTeam(int)
		SetSpectator(bool)
		Admit(ticket string)
		Decline(ticket string)
		Kick(transport.Key)
		HandOver(transport.Key)
		RenewInvite()
		SetPassword(string)
		SetPublic(bool)
		SetSetup(app.Setup)
		PasteReply(code string)
		CountDown()
		CancelCountdown()
		Rematch()
	}
	Shares interface {
		Share(game string)
		Unshare(share.ID)
		Accept(share.ID)
		Decline(share.ID)
		Rename(id share.ID, name string)
		FreePorts(share.ID)
		Play(share.ID)
		ListRunning()
		Locate(preset, path string) error
	}
	Match interface {
		Frame() (app.Frame, bool)
		Order([]byte)
		SetPaused(bool)
		Surrender()
		PlayOn()
		BackToLobby()
	}
	Saves interface {
		Stop()
		Resume(game.Save, map[transport.Seat]transport.Key)
		Discard(game.Save)
	}
	Replays interface {
		List()
		Watch(path string)
		SetSpeed(float64)
		Seek(clock.Tick)
	}
}

// A Player shows the view, and enters and leaves lobbies.
type Player interface {
	View() (v app.View, changed <-chan struct{})
	Dismiss(notice int)
	Browse()
	Host(app.HostOptions)
	Join(app.JoinOptions)
	EnterGroup(id string, o app.HostOptions)
	AnswerDHT(yes bool)
	Rejoin()
	Leave()
}

// EngineOf returns the real engine.
func EngineOf(a *app.App) Engine {
	return Engine{Player: a, Profile: a.Profile, Finder: a.Finder, Doctor: a.Doctor, Groups: a.Groups, Room: a.Room, Shares: a.Shares, Match: a.Match, Saves: a.Saves, Replays: a.Replays}
}
