package app

import (
	"time"

	"github.com/muster/muster/app/health"
	"github.com/muster/muster/app/home"
	"github.com/muster/muster/app/share"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

// A Stage says which screen the player is on.
type Stage int

// The stages.
const (
	Home       Stage = iota
	Connecting       // see View.Attempt
	Failed           // see View.Attempt.Err
	InLobby
	Playing
	Finished // the result of a match, with the lobby still open
	Replaying
)

// A View is the player's state at one moment. Nothing that it points to changes later.
type View struct {
	Stage       Stage
	Settings    home.Settings
	Preferences home.Preferences
	Groups      []lobby.Group // the last entered first; who is online is known at Home
	Recent      []home.Recent // those that can be joined now
	Unfinished  string        // the title of a game that a crash cut this player off from; see Rejoin
	Notices     []Notice      // oldest first, until dismissed
	Network     Network
	Games       []lobby.Listing // on the LAN
	GamesErr    error           // why the list may be incomplete
	Public      PublicList
	Attempt     Attempt
	Room        *Room  // InLobby, Playing and Finished
	Match       *Match // Playing, Finished and Replaying
	Countdown   Countdown
	Saves       Saves // in a lobby
	Replays     []ReplayInfo
	Presets     share.Presets // the games that can be shared by name
	Programs    Programs
}

// A Notice is something to tell the player that changes no stage.
type Notice struct {
	ID      int
	Text    string
	Problem bool
}

// Network is what the doctor has found.
type Network struct {
	Checking bool
	Report   *transport.Report   // nil until measured
	Firewall *FirewallBlock      // nil if none was found
	Carriers []transport.Finding // see Doctor.RunCarriers
	Err      error
}

// A PublicList is one page of the address server's list.
type PublicList struct {
	Query         lobby.Query
	Games         []lobby.Listing
	More, Loading bool
	Err           error
}

// An Attempt is the player's latest try at hosting or joining.
type Attempt struct {
	Hosting   bool
	Host      HostOptions
	Join      JoinOptions
	Group     string // the ID or name given to EnterGroup, if that is what is tried
	Step      string // what is happening now
	Knocking  bool   // the host has been asked to let this player in
	ReplyCode string // for the host to paste, when they cannot be reached without it
	Warning   error  // why even the reply code is unlikely to work
	Err       error  // errors.Is tells the lobby package's errors apart
}

// A Room is the lobby that the player is in.
type Room struct {
	lobby.State
	Setup         Setup
	OfferedServer string // the invite's address server, if the player has none; see KeepServer
	Health        health.Health
	Shares        []share.Share
	OfferedShares []string // what this player shared in the group last time; see Groups.ResumeShares
}

// A Match is what surrounds the battlefield; Frame has the battlefield itself.
type Match struct {
	Mode               Mode
	Phase              match.Phase
	Progress           float64  // of catching up
	Waiting            []string // whom the match is waiting for
	PausedBy           string
	Forked, Spectating bool
	Savable            bool
	Tick               clock.Tick
	TickHz             int
	InputDelay         time.Duration
	Result             *Result // once Finished

	// While Replaying:
	First, Length clock.Tick // the ticks that can be sought
	Speed         float64
}

// A Result is how a match ended. The winner and the statistics are in its last Frame.
type Result struct {
	match.Result
	Err   error // why it ended early
	Saved bool  // on this computer
}
