package screen

import (
	"cmp"
	"fmt"
	"slices"

	"fyne.io/fyne/v2"

	"github.com/muster/muster/app/health"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// The widths of the roster's columns.
const teamWidth, linkWidth, statusWidth, menuWidth = 92, 96, 92, 28

const rowHeight = 42

// teams is the most that can matter with eight players.
const teams = 4

func teamName(team int) string {
	if team == 0 {
		return tr("No team")
	}
	return trf("Team %d", team)
}

func teamPicker(name string, team int, choose func(int)) kit.Node {
	if choose == nil && team == 0 {
		return kit.Text(teamName(0)).Size(13).Muted()
	}
	labels := make([]string, max(teams, team)+1)
	for i := range labels {
		labels[i] = teamName(i)
	}
	return kit.Dropdown(name, labels, team, choose)
}

func difficultyName(d skirmish.Difficulty) string {
	return [...]string{skirmish.Easy: tr("Easy"), skirmish.Normal: tr("Normal"), skirmish.Hard: tr("Hard")}[d]
}

// roster lists the members. For Skirmish it has teams, readiness and computer players too.
func (s *roomScreen) roster(skirmishing bool) kit.Node {
	room := s.w.view.Room
	var rows []kit.Node
	for _, m := range players(room) {
		rows = append(rows, s.memberRow(m, skirmishing))
	}
	if skirmishing {
		for i, computer := range room.Setup.Computers {
			rows = append(rows, s.computerRow(i, computer))
		}
	}
	taken := len(rows)
	for _, m := range room.Members {
		if m.Spectator {
			rows = append(rows, s.memberRow(m, skirmishing))
		}
	}
	return card(
		kit.Row(
			heading(tr("Players")), kit.Note(trf("%d of %d", len(players(room)), room.Seats)), kit.Space(),
			kit.If(skirmishing && room.IsHost(), s.addComputer()),
		).Gap(8).Height(30),
		kit.Sized(func(size fyne.Size) kit.Node {
			list := kit.Column().Add(rows...)
			for range min(room.Seats-taken, int(size.Height/rowHeight)-len(rows)) { // only as many as need no scrolling
				list.Add(openSeat())
			}
			return kit.Scroll{Name: "roster", Content: list}
		}),
	).Gap(2).Pad(16, 10).Grow(2)
}

func rosterRow(cells ...kit.Node) kit.Node { return kit.Row(cells...).Gap(8).Height(rowHeight) }

func openSeat() kit.Node {
	c := look.Colours()
	return rosterRow(kit.Row().Width(32).Height(32).Fill(c.Surface, 9).Border(c.Line), kit.Row(kit.Text(tr("Open seat")).Size(13).Muted()).Pad(2, 0))
}

func (s *roomScreen) memberRow(m lobby.Member, skirmishing bool) kit.Node {
	c, mine := look.Colours(), m.Key == s.w.view.Room.Self
	avatar := kit.Pressable{Name: "colour", Fill: c.Raised, Radius: 9, Content: kit.Row(mark(m.Colour, 20)).Along(kit.Middle).Width(32).Height(32)}
	var setTeam func(int)
	switch {
	case m.Spectator:
		avatar.Name, avatar.Content = m.Key.String(), kit.Row(kit.Icon(look.Eye, 17, c.Muted)).Along(kit.Middle).Width(32).Height(32)
	case mine:
		avatar.OnPress, avatar.Border, setTeam = s.pickColour, c.Faint, s.w.engine.Room.SetTeam
	default:
		avatar.Name = m.Key.String()
	}
	menu := s.memberMenu(m)
	return rosterRow(
		avatar,
		kit.Row(kit.Name(m.Name), kit.If(mine, badge("", tr("You"), c.Muted))).Gap(6).Pad(2, 0).Grow(1),
		kit.If(skirmishing, cell(teamWidth, kit.If(!m.Spectator, teamPicker("team", m.Team, setTeam)))),
		cell(linkWidth, s.linkSummary(m)),
		cell(statusWidth, memberStatus(m, skirmishing)),
		cell(menuWidth, kit.If(len(menu) > 0, kit.Button{Name: "menu " + m.Name, Icon: look.More, Weight: kit.Quiet, Small: true, Menu: menu})),
	)
}

func memberStatus(m lobby.Member, skirmishing bool) kit.Node {
	c := look.Colours()
	switch {
	case m.Away:
		return badge(look.Renew, tr("Away"), c.Warn)
	case m.Playing:
		return badge(look.Flag, tr("In match"), c.Link)
	case m.Host:
		return badge(look.Crown, tr("Host"), c.Link)
	case !skirmishing:
		return nil
	case m.Spectator:
		return badge(look.Eye, tr("Watching"), c.Muted)
	case m.Ready:
		return badge(look.Check, tr("Ready"), c.Good)
	default:
		return badge(look.Clock, tr("Not ready"), c.Muted)
	}
}

// linkSummary is this player's link to a member, and leads to its graphs.
func (s *roomScreen) linkSummary(m lobby.Member) kit.Node {
	peers := s.w.view.Room.Health.Peers
	i := slices.IndexFunc(peers, func(p health.Peer) bool { return p.Key == m.Key })
	if i < 0 {
		return nil
	}
	p := peers[i]
	return kit.Pressable{
		Name: "link " + m.Name, Tip: explainRTT(), Radius: 6, OnPress: func() { s.page, s.connections.chosen = healthPage, m.Key },
		Content: kit.Row(signal(p.Quality), kit.Column(
			kit.If(p.Quality != health.Down, kit.Text(formatDelay(p.Health.RTT)).Size(12.5)),
			kit.Note(linkName(p)).Size(11),
		).Shrink()).Gap(7).Pad(4, 1),
	}
}

func (s *roomScreen) memberMenu(m lobby.Member) []kit.Item {
	room, engine := s.w.view.Room, s.w.engine
	switch {
	case m.Key == room.Self && m.Spectator:
		return []kit.Item{{Label: tr("Take a seat"), Action: func() { engine.Room.SetSpectator(false) }}}
	case m.Key == room.Self:
		return []kit.Item{
			{Label: tr("Change colour…"), Action: s.pickColour},
			{Label: tr("Watch instead of playing"), Action: func() { engine.Room.SetSpectator(true) }},
		}
	case room.IsHost():
		menu := []kit.Item{{Label: tr("Kick…"), Action: func() {
			s.w.confirm(trf("Kick %s?", m.Name), tr("They leave at once and are barred. From then on, newcomers knock unless they have the new invite."),
				tr("Kick"), func() { engine.Room.Kick(m.Key) })
		}}}
		if room.Group != nil {
			menu[0] = kit.Item{Label: tr("Remove from the group…"), Action: func() { s.askToRemove(m.Name, m.Key) }}
		}
		if room.Match == nil && !m.Away {
			menu = append(menu, kit.Item{Label: tr("Make host…"), Action: func() {
				s.w.confirm(trf("Make %s the host?", m.Name), tr("They then run the lobby, and you stay as a player. Only they can hand it back."),
					tr("Make host"), func() { engine.Room.HandOver(m.Key) })
			}})
		}
		return menu
	default:
		return nil
	}
}

func (s *roomScreen) pickColour() {
	s.w.openDialog(tr("Your colour and shape"), func() (kit.Node, []kit.Node) {
		room, c := s.w.view.Room, look.Colours()
		choices := kit.Row().Gap(8)
		for i := range look.Liveries {
			p := kit.Pressable{Name: fmt.Sprint("colour ", i), Radius: 10, Fill: c.Raised}
			var sign kit.Node
			switch owner := slices.IndexFunc(room.Members, func(m lobby.Member) bool { return !m.Spectator && m.Colour == i }); {
			case owner < 0:
				p.OnPress = s.w.closing(func() { s.w.engine.Room.SetColour(i) })
			case room.Members[owner].Key == room.Self:
				p.OnPress, p.Border, sign = s.w.closeDialog, c.Link, kit.Icon(look.Check, 13, c.Link)
			default:
				p.Fill, sign = c.Surface, kit.Icon(look.Lock, 13, c.Muted)
			}
			p.Content = kit.Column(mark(i, 28), sign).Gap(5).Across(kit.Middle).Pad(0, 10).Height(66).Grow(1)
			choices.Add(p)
		}
		return kit.Column(choices, paragraph(tr("Those with a lock are taken."))).Gap(10), nil
	})
}

// editComputers changes a copy of the list, since the view's own must stay as it is.
func (s *roomScreen) editComputers(edit func([]skirmish.Computer) []skirmish.Computer) {
	setup := s.w.view.Room.Setup
	setup.Computers = edit(slices.Clone(setup.Computers))
	s.w.engine.Room.SetSetup(setup)
}

func (s *roomScreen) addComputer() kit.Node {
	room := s.w.view.Room
	free := len(players(room))+len(room.Setup.Computers) < skirmish.MaxPlayers
	return kit.Button{Label: tr("Add computer"), Icon: look.Plus, Small: true, OnPress: enabled(free, func() {
		s.editComputers(func(list []skirmish.Computer) []skirmish.Computer {
			return append(list, skirmish.Computer{Difficulty: skirmish.Normal})
		})
	})}
}

func (s *roomScreen) computerRow(i int, computer skirmish.Computer) kit.Node {
	c := look.Colours()
	replace := func(with ...skirmish.Computer) {
		s.editComputers(func(list []skirmish.Computer) []skirmish.Computer {
			return slices.Replace(list, min(i, len(list)), min(i+1, len(list)), with...)
		})
	}
	var setTeam, setLevel func(int)
	var remove kit.Node
	if s.w.view.Room.IsHost() {
		setTeam = func(team int) { replace(skirmish.Computer{Team: team, Difficulty: computer.Difficulty}) }
		setLevel = func(n int) {
			replace(skirmish.Computer{Team: computer.Team, Difficulty: skirmish.Easy + skirmish.Difficulty(n)})
		}
		remove = kit.Button{Name: fmt.Sprint("remove computer ", i), Icon: look.Close, Weight: kit.Quiet, Small: true, OnPress: func() { replace() }}
	}
	levels := []string{difficultyName(skirmish.Easy), difficultyName(skirmish.Normal), difficultyName(skirmish.Hard)}
	return rosterRow(
		kit.Row(kit.Icon(look.Bot, 18, c.Muted)).Along(kit.Middle).Width(32).Height(32).Fill(c.Raised, 9),
		kit.Row(kit.Text(trf("Computer %d", i+1)).Bold()).Pad(2, 0).Grow(1),
		cell(teamWidth, teamPicker(fmt.Sprint("computer team ", i), computer.Team, setTeam)),
		cell(linkWidth, kit.Dropdown(fmt.Sprint("computer level ", i), levels, int(cmp.Or(computer.Difficulty, skirmish.Normal)-skirmish.Easy), setLevel)),
		cell(statusWidth, badge(look.Check, tr("Ready"), c.Good)),
		cell(menuWidth, remove),
	)
}
