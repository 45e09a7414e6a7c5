package app

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/app/home"
	"github.com/muster/muster/game"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby"
)

// InGroup comes on entering a group's lobby, and whenever its members or those online change.
type InGroup struct{ Group lobby.Group }

func (InGroup) event() {}

// Groups are the lobbies that this player keeps; View.Groups lists them.
type Groups struct {
	profile    *Profile
	activities *activities
	shares     ShareControls
	goHome     func()
}

// loadGroups shows the stored groups: for an onlooker, those of every player of this home.
func (p *Profile) loadGroups() {
	folders := p.dir.Players()
	if p.self != nil {
		folders = []string{p.self.Dir()}
	}
	var groups []lobby.Group
	for _, folder := range folders {
		stored, err := home.Groups(folder)
		p.board.problem(err)
		for _, s := range stored {
			g, err := lobby.ParseGroup(s.Data)
			if p.board.problem(err); err == nil && !slices.ContainsFunc(groups, hasID(g.ID)) {
				groups = append(groups, g)
			}
		}
	}
	p.board.update(func(v *View) { v.Groups = groups })
}

func hasID(id string) func(lobby.Group) bool { return func(g lobby.Group) bool { return g.ID == id } }

// storeGroup puts g first in the list. With no Data, it takes g off it.
func (p *Profile) storeGroup(g lobby.Group, shares []string) {
	p.files.Lock()
	defer p.files.Unlock()
	p.board.problem(home.EditGroups(p.self.Dir(), func(all []home.Group) []home.Group {
		if all = slices.DeleteFunc(all, func(old home.Group) bool { return old.ID == g.ID }); g.Data == nil {
			return all
		}
		return slices.Insert(all, 0, home.Group{ID: g.ID, Name: g.Name, Data: g.Data, Shares: shares})
	}))
	p.board.update(func(v *View) {
		v.Groups = slices.DeleteFunc(slices.Clone(v.Groups), hasID(g.ID))
		if offline, err := lobby.ParseGroup(g.Data); err == nil {
			v.Groups = slices.Insert(v.Groups, 0, offline)
		}
	})
}

// EnterGroup enters the group with the given ID or name, and opens its lobby if nobody is there. An unknown
// name makes a new group. The options are for opening it: where they are zero, the group's own hold.
func (a *App) EnterGroup(name string, o HostOptions) {
	attempt := Attempt{Host: o, Group: name, Step: "Looking for the group"}
	a.activities.begin(Connecting, attempt, func(ctx context.Context, act *activity) {
		g, err := a.Groups.named(name)
		var settings lobby.Settings
		if err == nil {
			remembered, _ := parseSetup(g.Settings) // a new group has none
			settings, err = o.Match.over(remembered).settings(false)
		}
		if err != nil {
			act.fail(ctx, err)
			return
		}
		act.update(func(v *View) { v.Attempt.Join.Title = g.Name })
		c := a.Profile.config()
		c.Password, c.LANOnly = o.Password, c.LANOnly || o.LAN
		v := &visit{activity: act, profile: a.Profile}
		v.game, err = game.EnterGroup(ctx, game.Config{Lobby: c, Profile: a.Profile.self}, g,
			lobby.HostOptions{ID: o.ID, Title: o.Title, Seats: o.Seats, Public: o.Public, Open: o.Open, Settings: settings},
			lobby.JoinOptions{Progress: act.joinProgress()}, v.startMatch)
		if err == nil {
			state, _ := v.game.Lobby().State()
			if unmet := o.unmet(state); !state.IsHost() && len(unmet) > 0 {
				act.board.inform("The group is open already, so its host's choices stand instead of yours: %s.", strings.Join(unmet, ", "))
			}
			err = v.run(ctx, a.startShares)
		} else {
			a.Profile.forgetIfRemoved(&g, err)
		}
		act.fail(ctx, err)
	})
}

func (gs Groups) named(name string) (lobby.Group, error) {
	switch s, err := gs.stored(name); {
	case err != nil:
		return lobby.Group{}, err
	case s.ID != "":
		return lobby.ParseGroup(s.Data)
	}
	return lobby.NewGroup(name)
}

// stored returns the group with an ID or name, or the zero Group. Any host can put a group of any name on a
// guest's list, so it never chooses between namesakes.
func (gs Groups) stored(name string) (home.Group, error) {
	all, err := home.Groups(gs.profile.self.Dir())
	if i := slices.IndexFunc(all, func(s home.Group) bool { return s.ID == name }); i >= 0 {
		return all[i], nil
	}
	all = slices.DeleteFunc(all, func(s home.Group) bool { return text.Fold(s.Name) != text.Fold(name) })
	switch len(all) {
	case 0:
		return home.Group{}, err
	case 1:
		return all[0], nil
	}
	var choices []string
	for _, s := range all {
		g, _ := lobby.ParseGroup(s.Data) // one that cannot be read shows no members
		var names []string
		for _, m := range g.Members {
			names = append(names, m.Name)
		}
		choices = append(choices, fmt.Sprintf("%s (%s)", s.ID, strings.Join(names, ", ")))
	}
	return home.Group{}, fmt.Errorf("you are in %d groups named %q: give the ID of one instead, %s", len(all), name, strings.Join(choices, " or "))
}

// unmet names what o asks for and a group's lobby, which another member has opened, lacks.
func (o HostOptions) unmet(s lobby.State) (names []string) {
	setup, _ := parseSetup(s.Settings) // the visit reports settings that cannot be read
	for name, differs := range map[string]bool{
		"ID":             o.ID != "" && text.Fold(o.ID) != text.Fold(s.ID),
		"title":          o.Title != "" && text.Title(o.Title) != s.Title,
		"seats":          o.Seats != 0 && o.Seats != s.Seats,
		"public listing": o.Public && !s.Public,
		"openness":       o.Open && !s.Open,
		"match settings": !reflect.DeepEqual(o.Match.over(setup), Setup{}.over(setup)),
	} {
		if differs {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// over returns s, with the choices of another wherever it makes none.
func (s Setup) over(other Setup) Setup {
	s.Mode, s.TickHz, s.Units = cmp.Or(s.Mode, other.Mode), cmp.Or(s.TickHz, other.TickHz), cmp.Or(s.Units, other.Units)
	s.Ticks, s.Seed, s.StartAt = cmp.Or(s.Ticks, other.Ticks), cmp.Or(s.Seed, other.Seed), cmp.Or(s.StartAt, other.StartAt)
	if s.Computers == nil {
		s.Computers = other.Computers
	}
	return s
}

// forgetIfRemoved keeps a removed player from opening the group again, to members who have yet to hear of it.
func (p *Profile) forgetIfRemoved(g *lobby.Group, why error) {
	if g != nil && (errors.Is(why, lobby.ErrKicked) || errors.Is(why, lobby.ErrBanned)) {
		p.storeGroup(lobby.Group{ID: g.ID}, nil)
		p.board.inform("You were removed from the group %s.", g.Name)
	}
}

// Keep makes the lobby that this player hosts a group. Room.Kick then removes a member from it, there or not.
func (gs Groups) Keep(name string) {
	askWith(RoomControls{gs.activities}, (*lobby.Lobby).KeepGroup, name)
}

// Forget takes a group off this player's list. If they are in its lobby they leave that, and the other members
// take them off theirs.
func (gs Groups) Forget(id string) {
	view, _ := gs.profile.board.View()
	v := gs.activities.current().visit.Load()
	gs.profile.board.background(func() {
		inside := v != nil && view.Room != nil && view.Room.Group != nil && view.Room.Group.ID == id
		if inside {
			v.group.stop()
		}
		gs.profile.storeGroup(lobby.Group{ID: id}, nil)
		if inside {
			ctx, cancel := context.WithTimeout(gs.profile.board.ctx, serverWait)
			defer cancel()
			_ = v.lobby.LeaveGroup(ctx) // with no host to tell, the player stays on the others' lists
			if gs.activities.current() == v.activity {
				gs.goHome()
			}
		}
	})
}

// ForgetNamed is Forget for a player who is in no lobby, and waits.
func (gs Groups) ForgetNamed(name string) error {
	s, err := gs.stored(name)
	if s.ID != "" {
		gs.profile.storeGroup(lobby.Group{ID: s.ID}, nil)
		return nil
	}
	return cmp.Or(err, fmt.Errorf("you are in no group named %q; 'muster list' shows yours", name))
}

// ResumeSharesIfMeant is a yes from a player who was not asked about strangers. Where the room is OpenToAll, it
// takes Options.SharePublicly too.
func (gs Groups) ResumeSharesIfMeant() {
	if v, _ := gs.profile.board.View(); v.Room != nil && v.Room.OpenToAll() && !gs.profile.options.SharePublicly {
		gs.profile.board.problem(ErrSharingInPublic)
	} else {
		gs.ResumeShares(true)
	}
}

// ResumeShares answers Room.OfferedShares: it shares them again, or forgets them. Where the room is OpenToAll, the
// caller has asked the player first.
func (gs Groups) ResumeShares(yes bool) {
	if v := gs.activities.current().visit.Load(); v != nil {
		for _, game := range v.group.takeOffer() {
			if yes {
				gs.shares.Share(game)
			}
		}
	}
}

// watchGroups keeps who is online in View.Groups, until ctx ends.
func (p *Profile) watchGroups(ctx context.Context, update func(func(*View))) {
	c := p.config()
	if len(c.Groups) == 0 {
		return
	}
	for g, err := range lobby.WatchGroups(ctx, c, c.Groups) {
		p.board.problem(err)
		update(func(v *View) {
			if i := slices.IndexFunc(v.Groups, hasID(g.ID)); i >= 0 {
				v.Groups = slices.Clone(v.Groups)
				v.Groups[i] = g
			}
		})
	}
}

// List looks for the given time, and returns the groups with who is online.
func (gs Groups) List(ctx context.Context, look time.Duration) []lobby.Group {
	ctx, cancel := context.WithTimeout(ctx, look)
	defer cancel()
	gs.profile.watchGroups(ctx, gs.profile.board.update)
	v, _ := gs.profile.board.View()
	return v.Groups
}

// A membership is what one visit has stored of its group.
type membership struct {
	mu      sync.Mutex
	stopped bool // the player has forgotten the group
	stored  lobby.Group
	shares  []string // as stored
	offered []string // from last time, and neither shared again nor declined
}

func (m *membership) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stopped = true
}

func (m *membership) takeOffer() (offered []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	offered, m.offered = m.offered, nil
	return offered
}

// showGroup stores what is new of a room's group, and fills in its OfferedShares.
func (v *visit) showGroup(room *Room) {
	m, g := &v.group, room.Group
	m.mu.Lock()
	defer m.mu.Unlock()
	if g == nil || m.stopped {
		return
	}
	entering := g.ID != m.stored.ID
	if entering {
		all, _ := home.Groups(v.profile.self.Dir()) // storing it reports a file that cannot be read
		if i := slices.IndexFunc(all, func(old home.Group) bool { return old.ID == g.ID }); i >= 0 {
			m.offered = all[i].Shares
		}
	}
	var shares []string
	for _, s := range room.Shares {
		if s.Mine && s.Again != "" {
			shares = append(shares, s.Again)
		}
	}
	m.offered = slices.DeleteFunc(slices.Clone(m.offered), func(game string) bool { return slices.Contains(shares, game) })
	room.OfferedShares, shares = m.offered, append(shares, m.offered...)
	if !bytes.Equal(g.Data, m.stored.Data) || !slices.Equal(shares, m.shares) {
		v.profile.storeGroup(*g, shares)
	}
	if entering || !slices.Equal(g.Members, m.stored.Members) {
		v.board.emit(InGroup{*g})
	}
	if entering && len(m.offered) > 0 {
		v.board.emit(SharesOffered{m.offered})
	}
	m.stored, m.shares = *g, shares
}

// SharesOffered names what this player shared in the group last time. Nothing is shared until Groups.ResumeShares.
type SharesOffered struct{ Games []string }

func (SharesOffered) event() {}
