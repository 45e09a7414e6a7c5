package screen

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/share"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

func memberNames(g lobby.Group, keep func(lobby.GroupMember) bool) (list []string) {
	for _, m := range g.Members {
		if keep(m) {
			list = append(list, m.Name)
		}
	}
	return list
}

func isOnline(m lobby.GroupMember) bool { return m.Online }

// groupsCard lists the player's groups on the home page, with who is there.
func (w *Window) groupsCard() kit.Node {
	const tallest = 140 // two and a half, which shows that it scrolls
	if len(w.view.Groups) == 0 {
		return nil
	}
	list := kit.Column()
	for _, g := range w.view.Groups {
		list.Add(w.groupRow(g))
	}
	title := kit.Row(kit.Icon(look.People, 17, look.Colours().Muted), heading(tr("Your groups"))).Gap(8).Pad(8, 4)
	return card(title, kit.Scroll{Name: "groups", Content: list, Fit: true, Tallest: tallest}).Gap(4).Pad(8, 10)
}

func (w *Window) groupRow(g lobby.Group) kit.Node {
	c := look.Colours()
	enter := kit.Button{Name: "enter " + g.ID, Label: tr("Enter"), Small: true, OnPress: func() { w.engine.EnterGroup(g.ID, app.HostOptions{}) }}
	tone, who := c.Link, kit.Note(dotted(tr("Nobody seen there"), strings.Join(memberNames(g, func(lobby.GroupMember) bool { return true }), ", ")))
	if g.Online > 0 {
		online := memberNames(g, isOnline)
		if newcomers := g.Online - len(online); newcomers > 0 {
			online = append(online, trn("%d new member", "%d new members", newcomers))
		}
		tone, who, enter.Weight = c.Good, kit.Note(trf("There now: %s", strings.Join(online, ", "))).Colour(c.Good), kit.Primary
	}
	forget := kit.Item{Label: tr("Forget…"), Action: func() {
		w.confirm(trf("Forget “%s”?", g.Name), tr("It goes from this computer, and you need a member's code or invite to come back. The others keep the group."),
			tr("Forget"), func() { w.engine.Groups.Forget(g.ID) })
	}}
	return kit.Row(
		emblem(look.People, tone, 38), kit.Column(kit.Text(dotted(g.Name, g.Settings.Label)).Bold(), who).Grow(1),
		kit.Button{Name: "menu " + g.ID, Icon: look.More, Weight: kit.Quiet, Small: true, Menu: []kit.Item{forget}},
		kit.Column(enter).Width(actionWidth),
	).Gap(10).Pad(8, 8)
}

// groupArrivals is the news of who has entered the player's groups.
func groupArrivals(old, now []lobby.Group) (news []item) {
	for _, g := range now {
		i := slices.IndexFunc(old, func(was lobby.Group) bool { return was.ID == g.ID })
		if i < 0 {
			continue
		}
		arrived := memberNames(g, func(m lobby.GroupMember) bool { return m.Online && !slices.Contains(old[i].Members, m) })
		if len(arrived) > 0 {
			news = append(news, item{arrivalNews, trf("%s entered %s.", names(arrived), g.Name)})
		}
	}
	return news
}

// groupButton keeps the lobby as a group, or shows the group that it is.
func (s *roomScreen) groupButton() kit.Node {
	w, room := s.w, s.w.view.Room
	if room.Group != nil {
		return kit.Button{Label: tr("Group"), Icon: look.People, Small: true, OnPress: s.showGroup}
	}
	return kit.If(room.IsHost(), kit.Button{Label: tr("Keep as a group"), Icon: look.People, Small: true, OnPress: func() {
		name := kit.NewEntry(room.Title)
		w.ask(tr("Keep as a group"),
			tr("Everyone who comes in finds the group on their home page from then on, and enters it with one click and no code. Whoever comes first opens it. What shall it be called?"),
			tr("Keep"), name, func(text string) { w.engine.Groups.Keep(cmp.Or(strings.TrimSpace(text), room.Title)) })
	}})
}

func (s *roomScreen) showGroup() {
	w := s.w
	w.openDialog(w.view.Room.Group.Name, func() (kit.Node, []kit.Node) {
		room, list := w.view.Room, kit.Column().Gap(4)
		if room == nil || room.Group == nil {
			return list, nil
		}
		for _, m := range room.Group.Members {
			remove := kit.Button{Name: "remove " + m.Key.String(), Label: tr("Remove"), Small: true, OnPress: func() { s.askToRemove(m.Name, m.Key) }}
			list.Add(kit.Row(
				kit.Name(m.Name), kit.If(m.Online, badge("", tr("Here"), look.Colours().Good)), kit.Space(),
				kit.If(room.IsHost() && m.Key != room.Self, remove),
			).Gap(8).Height(32))
		}
		g := *room.Group
		leave := kit.Button{Label: tr("Leave the group"), Weight: kit.Danger, Small: true, OnPress: func() {
			w.confirm(trf("Leave “%s” for good?", g.Name),
				lines(append([]string{tr("You leave this lobby, and need a member's code or invite to come back.")}, consequences(w.view)...)),
				tr("Leave the group"), func() { w.engine.Groups.Forget(g.ID) })
		}}
		return list.Add(rule(), kit.Row(kit.Column(paragraph(tr("Whoever joins this lobby becomes a member."))).Grow(1), leave).Gap(8).Pad(0, 6)), nil
	})
}

func (s *roomScreen) askToRemove(name string, key transport.Key) {
	s.w.confirm(trf("Remove %s from the group?", name), tr("They are refused from now on. The other members need do nothing, but newcomers then knock unless they have the new invite."),
		tr("Remove"), func() { s.w.engine.Room.Kick(key) })
}

// offerShares asks before anything that was shared in the group last time is shared again.
func (s *roomScreen) offerShares() kit.Node {
	w := s.w
	games := slices.Clone(w.view.Room.OfferedShares)
	for i, text := range games {
		games[i] = gameName(w.view.Presets, text)
	}
	return banner(look.Share, look.Colours().Link, trf("Last time you shared %s with this group.", strings.Join(games, ", ")),
		kit.Button{Label: tr("Share again"), Weight: kit.Primary, Small: true, OnPress: func() {
			w.amongStrangers(w.view.Room.OpenToAll(), func() { w.engine.Groups.ResumeShares(true) })
		}},
		kit.Button{Label: tr("No thanks"), Weight: kit.Quiet, Small: true, OnPress: func() { w.engine.Groups.ResumeShares(false) }})
}

// gameName is what players call a game that is remembered by the text which shares it.
func gameName(presets share.Presets, text string) string {
	for _, p := range presets {
		if p.ID == text {
			return p.Name
		}
	}
	return strings.TrimPrefix(text, "program:")
}
