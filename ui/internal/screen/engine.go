package screen

import (
	"github.com/muster/muster/app"
	"github.com/muster/muster/app/home"
	"github.com/muster/muster/app/share"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/transport"
)

// An Engine is the part of app.App that the window uses: its one seam to the outside, where tests put fixed
// views of states that are hard to bring about. No method may block.
type Engine interface {
	View() (v app.View, changed <-chan struct{})
	Dismiss(notice int)
	SaveSettings(home.Settings) error

	Browse()
	SearchPublic(lobby.Query)
	RunDoctor()
	ForgetRecent(home.Recent)
	Host(app.HostOptions)
	Join(app.JoinOptions)
	Leave()
	Rejoin()
	Abandon()

	SetReady(bool)
	Say(string)
	SetColour(int)
	SetTeam(int)
	SetSpectator(bool)
	Kick(transport.Key)
	RenewInvite()
	SetPassword(string)
	SetPublic(bool)
	SetSetup(app.Setup)
	PasteReply(code string)
	KeepServer()
	SaveHealth()
	Start()

	Share(game string)
	Unshare(share.ID)
	AcceptShare(share.ID)
	DeclineShare(share.ID)

	Frame() (app.Frame, bool)
	Order([]byte)
	SetPaused(bool)
	Surrender()
	PlayOn()
	BackToLobby()

	ListReplays()
	Watch(path string)
	SetSpeed(float64)
	Seek(clock.Tick)
}
