package screen

import (
	"fmt"
	"strings"

	"fyne.io/fyne/v2/canvas"

	"github.com/muster/muster/app"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

type homePage int

const (
	playPage homePage = iota
	replaysPage
	networkPage
	settingsPage
)

// The homeScreen is everything outside a game: finding one, replays, the doctor and the settings.
type homeScreen struct {
	w        *Window
	logo     *canvas.Image
	page     homePage
	target   *kit.Entry
	offer    string // an invite found on the clipboard
	games    *gameList
	hosting  *hostForm
	settings *settingsForm
}

func newHomeScreen(w *Window) homeScreen {
	target := kit.NewEntry(tr("Code, invite or address"))
	target.OnSubmitted = func(string) { w.home.join() }
	return homeScreen{w: w, logo: newLogo(28), target: target, games: newGameList(w), hosting: newHostForm(w)}
}

func (s *homeScreen) open(p homePage) {
	s.page = p
	switch p {
	case replaysPage:
		s.w.engine.Replays.List()
	case settingsPage:
		s.settings = newSettingsForm(s.w)
	case networkPage:
		s.w.engine.Doctor.RunCarriers()
	case playPage:
	}
}

func (s *homeScreen) build() kit.Node {
	link := func(p homePage, icon look.Icon, label string) kit.Node {
		return tab(icon, label, s.page == p, func() { s.open(p) })
	}
	top := bar(
		kit.Row(kit.Object(s.logo), kit.Text("Muster").Size(17).Bold()).Gap(9).Width(116),
		kit.Row(
			link(playPage, look.Play, tr("Play")), link(replaysPage, look.Replay, tr("Replays")),
			link(networkPage, look.Pulse, tr("Network")), link(settingsPage, look.Settings, tr("Settings")),
		).Gap(4),
		kit.Space(),
		kit.Note(tr("Playing as")), kit.Name(s.w.view.Settings.Name).Size(13),
	)
	var body kit.Node
	switch s.page {
	case playPage:
		body = s.play()
	case replaysPage:
		body = s.w.replays()
	case networkPage:
		body = s.w.doctor()
	case settingsPage:
		body = page(800, s.settings.build())
	}
	return kit.Column(top, rule(), body)
}

func (s *homeScreen) play() kit.Node {
	side := kit.Column(s.hostCard(), s.joinCard(), s.w.networkCard(), s.recentCard()).Gap(gap)
	return page(pageWidth, kit.Column(
		s.unfinished(),
		s.clipboardOffer(),
		kit.Row(kit.Column(s.w.groupsCard(), s.games.build().Grow(1)).Gap(gap).Grow(1), kit.Column(kit.Scroll{Name: "side", Content: side}).Width(sideWidth)).Gap(gap).Across(kit.Stretch).Grow(1),
	).Gap(gap))
}

func (s *homeScreen) unfinished() kit.Node {
	title := s.w.view.Unfinished
	return kit.If(title != "", banner(look.Renew, look.Colours().Warn, trf("Muster closed while you were in “%s”. Your seat may still be there.", title),
		kit.Button{Label: tr("Rejoin"), Weight: kit.Primary, Small: true, OnPress: s.w.engine.Rejoin},
		kit.Button{Label: tr("Give it up"), Weight: kit.Quiet, Small: true, OnPress: s.w.engine.Profile.Abandon},
	))
}

func (s *homeScreen) clipboardOffer() kit.Node {
	if s.offer == "" {
		return nil
	}
	return banner(look.Link, look.Colours().Link, tr("There is a game's code or invite on your clipboard."),
		kit.Button{Label: tr("Join that game"), Weight: kit.Primary, Small: true, OnPress: func() {
			s.w.engine.Join(app.JoinOptions{Target: s.offer})
			s.offer = ""
		}},
		kit.Button{Label: tr("Not now"), Weight: kit.Quiet, Small: true, OnPress: func() { s.offer = "" }},
	)
}

func (s *homeScreen) hostCard() kit.Node {
	host := kit.Button{Label: tr("Host a game"), Icon: look.Plus, Weight: kit.Primary, OnPress: func() { s.w.engine.Host(app.HostOptions{Share: s.hosting.game.game}) }}
	return card(
		kit.Row(kit.Column(heading(tr("Host")), paragraph(tr("Play Skirmish, or any LAN game."))).Gap(2).Grow(1), s.hosting.purpose(func() {})).Gap(8),
		kit.Row(kit.Column(host).Grow(1), kit.Button{Label: tr("Options"), OnPress: func() { s.hosting.open() }}).Gap(8),
		s.hosting.again(),
	)
}

func (s *homeScreen) joinCard() kit.Node {
	return card(
		heading(tr("Join a friend")),
		kit.Row(kit.Column(kit.Object(s.target)).Grow(1), kit.Button{Label: tr("Join"), OnPress: s.join}).Gap(8),
	)
}

func (s *homeScreen) join() {
	if strings.TrimSpace(s.target.Text) == "" {
		s.w.focus(s.target)
		return
	}
	s.w.engine.Join(app.JoinOptions{Target: s.target.Text})
}

func (s *homeScreen) recentCard() kit.Node {
	if len(s.w.view.Recent) == 0 {
		return nil
	}
	list := card(kit.Row(heading(tr("Recent games"))).Pad(8, 2)).Gap(2).Pad(8, 12)
	for i, r := range s.w.view.Recent {
		forget := kit.Button{Name: fmt.Sprint("forget ", i), Icon: look.Close, Weight: kit.Quiet, Small: true, OnPress: func() { s.w.engine.Profile.ForgetRecent(r) }}
		list.Add(kit.Pressable{
			Name: fmt.Sprint("recent ", i), Radius: 8, OnPress: func() { s.w.engine.Join(app.JoinOptions{Target: r.Target, Title: r.Title}) },
			Content: kit.Row(kit.Column(kit.Text(r.Title).Size(13), kit.Note(dotted(r.Host, formatDate(r.Joined))).Size(11.5)).Grow(1), forget).Pad(8, 4),
		})
	}
	return list
}
