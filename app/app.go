// Package app holds one player's whole state and commands. The window and the
// command line are thin views of it: they send commands, which return at once,
// and read immutable views. It knows nothing of Fyne or of terminals.
package app

import (
	"errors"

	"github.com/muster/muster/app/share"
	"github.com/muster/muster/lobby"
)

// An App is one player. It enters and leaves lobbies; its parts take the other commands, and
// know each other only through the view. All methods are safe to call from any goroutine.
type App struct {
	Profile *Profile
	Finder  *Finder
	Doctor  *Doctor
	Room    RoomControls
	Shares  ShareControls
	Match   MatchControls
	Saves   SaveControls
	Replays Replays
	Groups  Groups

	*board
	activities  *activities
	startShares []share.Game // Options.Shares
}

// Open loads the player's settings and key. It uses no network until told to.
func Open(o Options) (*App, error) {
	b := newBoard(o.OnEvent)
	profile, err := openProfile(b, o)
	if err != nil {
		return nil, err
	}
	acts := &activities{board: b}
	a := &App{
		Profile: profile, Finder: &Finder{board: b, profile: profile}, Doctor: &Doctor{board: b, profile: profile},
		Room: RoomControls{acts}, Shares: ShareControls{acts, profile}, Match: MatchControls{acts}, Saves: SaveControls{acts}, Replays: Replays{acts, profile.dir},
		board: b, activities: acts,
	}
	a.Groups = Groups{profile, acts, a.Shares, a.Leave}
	profile.networkChanged = a.refresh
	profile.loadGroups()
	presets, errPresets := share.LoadPresets(profile.dir.Presets())
	for _, text := range o.Shares {
		game, err := presets.Parse(text)
		if err != nil {
			return nil, errors.Join(BadShareError{errors.Join(err, errPresets)}, a.Close())
		}
		a.startShares = append(a.startShares, game)
	}
	a.update(func(v *View) { v.Presets = presets })
	a.problem(errPresets)
	return a, nil
}

// Close says goodbye to any peers, and waits for everything that the App started.
func (a *App) Close() error {
	a.close()
	return a.Profile.close()
}

// Browse keeps the lists of games fresh from now on, whenever the player is at
// Home, and runs the doctor once.
func (a *App) Browse() {
	a.Finder.browsing.Store(true)
	if v, _ := a.View(); v.Stage == Home {
		a.Leave()
	}
	a.Doctor.Run()
}

// Leave cancels connecting, leaves a lobby or a replay, or clears a failure.
func (a *App) Leave() { a.activities.begin(Home, Attempt{}, a.Finder.browse) }

// refresh measures again what the home page shows of the network.
func (a *App) refresh() {
	if a.Finder.browsing.Load() {
		a.Doctor.Run()
		a.Finder.Search(lobby.Query{})
	}
}
