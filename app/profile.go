package app

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/app/home"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/game"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/lobby/dht"
	"github.com/muster/muster/transport"
)

// A Profile is what the player keeps in the home folder: settings, key and recent games.
type Profile struct {
	board   *board
	options Options
	dir     home.Dir
	self    *game.Profile // nil for an onlooker
	files   sync.Mutex    // orders writes to the folder

	networkChanged func()
}

func openProfile(b *board, o Options) (*Profile, error) {
	if _, err := dht.New(o.DHTNodes...); err != nil {
		return nil, err
	}
	dir, err := home.Open(o.Home)
	if err != nil {
		return nil, err
	}
	p := &Profile{board: b, options: o, dir: dir}
	if !o.Onlooker {
		if p.self, err = game.OpenProfile(string(dir)); err != nil && !errors.Is(err, game.ErrKeyNotSaved) {
			return nil, err
		}
		b.update(func(v *View) { v.Unfinished = p.self.Unfinished() })
	}
	settings, errSettings := dir.LoadSettings(o.Defaults)
	preferences, errPreferences := dir.Preferences()
	_, errRecent := dir.Recent()
	b.update(func(v *View) { v.Settings, v.Preferences = o.over(settings), preferences })
	for _, err := range []error{err, errSettings, errPreferences, errRecent} {
		b.problem(err)
	}
	return p, nil
}

func (p *Profile) close() error {
	if p.self == nil {
		return nil
	}
	return p.self.Close()
}

// config describes this player to the lobby package, as the settings stand now.
func (p *Profile) config() lobby.Config {
	v, _ := p.board.View()
	s, o := v.Settings, p.options
	c := lobby.Config{
		App: skirmish.App, Rules: skirmish.Rules,
		Groups: v.Groups, Name: s.Name, Server: s.Server,
		LANOnly: o.LAN, NoDiscovery: o.NoDiscovery, Logger: o.Logger,
		Transport: transport.Config{
			Network: o.Network, Port: s.Port, Bind: o.Bind,
			Servers: s.Servers(), NoPortMap: !s.PortMapping, Simulate: o.Simulate, Logger: o.Logger,
		},
	}
	if p.self != nil {
		c.Transport.Identity = p.self.Identity()
	}
	if s.STUN == "" {
		c.DefaultSTUN = PublicSTUN
	}
	meetBy(&c, s, o.DHTNodes)
	return c
}

// SaveSettings applies the settings, to the next lobby if one is open, and stores
// those that changed. The error names a setting that cannot be used, or says why
// the file could not be written; in that case they hold until the program ends.
func (p *Profile) SaveSettings(s home.Settings) error {
	s, err := s.Clean()
	if err != nil {
		return err
	}
	p.files.Lock()
	defer p.files.Unlock()
	var old home.Settings
	p.board.update(func(v *View) { old, v.Settings = v.Settings, s })
	if old.Server != s.Server || old.STUN != s.STUN || old.TURN != s.TURN || old.PortMapping != s.PortMapping {
		p.networkChanged()
	}
	return p.dir.SaveSettings(old, s)
}

// KeepServer makes Room.OfferedServer this player's address server.
func (p *Profile) KeepServer() {
	v, _ := p.board.View()
	if v.Room == nil || v.Room.OfferedServer == "" {
		return
	}
	v.Settings.Server = v.Room.OfferedServer
	p.board.problem(p.SaveSettings(v.Settings))
	p.board.update(func(v *View) {
		if v.Room != nil {
			room := *v.Room
			room.OfferedServer, v.Room = "", &room
		}
	})
}

// Abandon forgets the match that View.Unfinished names.
func (p *Profile) Abandon() {
	p.board.problem(p.self.Abandon())
	p.board.update(func(v *View) { v.Unfinished = "" })
}

// remember keeps the game's ID rather than its invite, as the ID still leads to
// a friend's game after they have hosted it anew.
func (p *Profile) remember(s lobby.State) {
	if s.Group != nil {
		return
	}
	host, _ := s.Member(s.Host)
	r := home.Recent{Title: s.Title, Host: host.Name, ID: s.ID, Target: s.ID, Joined: time.Now()}
	if s.Server != "" {
		r.Target += "@" + s.Server
	} else if !s.LANOnly && s.Invite != "" {
		r.Target = s.Invite // with no server, nothing else reaches beyond the LAN
	}
	p.editRecent(p.dir.AddRecent, r)
}

// ForgetRecent removes a game from the recent ones.
func (p *Profile) ForgetRecent(r home.Recent) { p.editRecent(p.dir.RemoveRecent, r) }

func (p *Profile) editRecent(edit func(home.Recent) ([]home.Recent, error), r home.Recent) {
	p.board.background(func() {
		p.files.Lock()
		defer p.files.Unlock()
		games, err := edit(r)
		if p.board.problem(err); err == nil {
			p.board.update(func(v *View) {
				v.Recent = slices.DeleteFunc(games, func(g home.Recent) bool {
					return g.Target != r.Target && !slices.ContainsFunc(v.Recent, func(shown home.Recent) bool { return shown.Target == g.Target })
				})
			})
		}
	})
}
