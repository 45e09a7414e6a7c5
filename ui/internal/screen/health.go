package screen

import (
	"cmp"
	"slices"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/health"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// A healthView answers "who is lagging, and why?", as a page of the lobby or as a panel beside the battlefield.
type healthView struct {
	w      *Window
	chosen transport.Key // whose graphs are shown
}

func pathName(p transport.Path) string {
	switch p {
	case transport.PathLAN:
		return tr("LAN")
	case transport.PathDirect:
		return tr("Direct")
	case transport.PathPlayerRelay:
		return tr("Via a player")
	case transport.PathServerRelay:
		return tr("Via a server")
	default:
		return tr("No link")
	}
}

func linkName(p health.Peer) string {
	switch p.State {
	case transport.Connecting:
		return tr("Connecting")
	case transport.Searching:
		return tr("Searching")
	case transport.Down:
		return tr("No link")
	default:
		return pathName(p.Path)
	}
}

func worstQuality(h health.Health) health.Quality {
	worst := health.Good
	for _, p := range h.Pairs {
		worst = max(worst, p.Quality)
	}
	return worst
}

func verdict(h health.Health, actions ...kit.Node) kit.Node {
	c := look.Colours()
	icon, tone := look.Pulse, c.Link
	if worst := worstQuality(h); worst > health.Good {
		icon, tone = look.Warning, qualityTone(min(worst, health.Poor))
	}
	return banner(icon, tone, h.Verdict.Text, actions...)
}

// peer returns the link whose graphs are shown: the one that the player chose, or else the worst. There must be one.
func (v *healthView) peer(h health.Health) health.Peer {
	if i := slices.IndexFunc(h.Peers, func(p health.Peer) bool { return p.Key == v.chosen }); i >= 0 {
		return h.Peers[i]
	}
	worst := slices.MaxFunc(h.Peers, func(a, b health.Peer) int {
		return cmp.Or(cmp.Compare(a.Quality, b.Quality), cmp.Compare(a.Health.RTT, b.Health.RTT))
	})
	v.chosen = worst.Key // so that the graphs do not jump between two that are alike
	return worst
}

func (v *healthView) export() kit.Button {
	return kit.Button{Label: tr("Export"), Icon: look.Export, Small: true, OnPress: v.w.exportHealth}
}

func (v *healthView) build() kit.Node {
	room := v.w.view.Room
	h := room.Health
	if len(h.Peers) == 0 {
		return card(empty(look.Pulse, tr("No connections yet"), tr("Once someone joins, this page shows every pair's link and who is lagging."))).Grow(1)
	}
	chosen := v.peer(h)
	rtt, jitter, loss, traffic := linkGraphs(chosen.History)
	return kit.Column(
		verdict(h, v.export()),
		kit.Row(
			card(heading(tr("Every link")), diagram(room, chosen.Key), legend(), shareTotals(room.Shares)).Grow(4),
			kit.Column(
				v.table(room, chosen.Key),
				card(
					kit.Row(heading(trf("You and %s", chosen.Name)), kit.Row(kit.Note(tr("the last minute")))).Gap(8),
					graphRow(rtt, jitter).Grow(1), graphRow(loss, traffic).Grow(1), linkDetails(room, chosen),
				).Gap(8).Grow(1),
			).Gap(gap).Grow(5),
		).Gap(gap).Across(kit.Stretch).Grow(1),
	).Gap(gap).Grow(1)
}

// table lists this player's own links, and scrolls past the first few.
func (v *healthView) table(room *app.Room, chosen transport.Key) kit.Node {
	const lineHeight, shownRows = 28, 3.5
	row := func(name, path, rtt, jitter, loss kit.Node) *kit.Box {
		return kit.Row(kit.Row(name).Grow(1), cell(98, path), cell(56, rtt), cell(50, jitter), cell(40, loss)).Gap(6).Pad(8, 0)
	}
	rows := kit.Column()
	for _, p := range room.Health.Peers {
		figure := func(text string) kit.Node { return kit.If(p.Quality != health.Down, kit.Text(text).Size(12.5)) }
		line := kit.Pressable{Name: "graphs " + p.Name, Radius: 7, OnPress: func() { v.chosen = p.Key }, Content: row(
			kit.Row(mark(liveryOf(room, p.Key), 14), kit.Name(p.Name).Size(13)).Gap(7).Shrink(),
			kit.Row(signal(p.Quality), kit.Text(linkName(p)).Size(12.5)).Gap(6),
			figure(formatDelay(p.Health.RTT)), figure(formatDelay(p.Health.Jitter)), figure(formatPercent(p.Health.Loss)),
		).Height(lineHeight)}
		if p.Key == chosen {
			line.Fill = look.Colours().Raised
		}
		rows.Add(line)
	}
	return card(
		row(caption(tr("Your links")), caption(tr("Path")), caption(tr("RTT")), caption(tr("Jitter")), caption(tr("Loss"))),
		kit.Column(kit.Scroll{Name: "links", Content: rows}).Height(lineHeight*min(float32(len(room.Health.Peers)), shownRows)),
	).Gap(4).Pad(8, 10)
}

func linkDetails(room *app.Room, p health.Peer) kit.Node {
	if p.Err != nil && p.State == transport.Down {
		return kit.Note(sentence(p.Err.Error())).Wrap()
	}
	var via string
	if m, ok := room.Member(p.Via); ok && p.Path == transport.PathPlayerRelay {
		via = trf("Relayed by %s", m.Name)
	}
	h := p.Health
	figure := func(label, value string) kit.Node {
		return kit.Row(kit.Note(label).Size(12), kit.Text(value).Size(12).Bold()).Gap(5).Pad(3, 0)
	}
	return kit.Row(
		kit.If(via != "", kit.Row(kit.Note(via).Size(12)).Pad(3, 0)),
		figure(tr("Loss out"), formatPercent(h.LossOut)),
		figure(tr("after repair"), formatPercent(h.LossAfterRepair)),
		figure(tr("Recovered by FEC"), trf("%d", h.RecoveredByFEC)),
		figure(tr("by resend"), trf("%d", h.RecoveredByResend)),
		figure(tr("Room to send"), formatRate(h.AvailableRate)),
	).Gap(3).Flow()
}

// cost is what the match's mode asks of this player, to compare with the other modes.
func (v *healthView) cost() kit.Node {
	var sent, received float64
	for _, p := range v.w.view.Room.Health.Peers {
		sent, received = sent+p.Health.SendRate, received+p.Health.ReceiveRate
	}
	m := v.w.view.Match
	figure := func(label, value string) kit.Node {
		return kit.Column(kit.Note(label).Size(11), kit.Text(value).Size(13).Bold()).Grow(1)
	}
	return kit.Row(
		figure(tr("Total in"), formatRate(received)), figure(tr("Total out"), formatRate(sent)), figure(tr("Input delay"), formatDelay(m.InputDelay)),
	).Gap(6).Pad(8, 0)
}

// panel is the narrow form.
func (v *healthView) panel() kit.Node {
	room := v.w.view.Room
	h := room.Health
	if len(h.Peers) == 0 {
		return paragraph(tr("Nobody else is connected, so there are no links to show."))
	}
	chosen := v.peer(h)
	list := kit.Column().Gap(2)
	for _, p := range h.Peers {
		line := kit.Pressable{Name: "graphs " + p.Name, Radius: 7, OnPress: func() { v.chosen = p.Key }, Content: kit.Row(
			mark(liveryOf(room, p.Key), 14), kit.Row(kit.Name(p.Name).Size(13)).Grow(1),
			kit.Row(kit.Note(dotted(linkName(p), when(p.Quality != health.Down, formatDelay(p.Health.RTT)))).Size(12)), signal(p.Quality),
		).Gap(7).Pad(8, 0).Height(28)}
		if p.Key == chosen.Key {
			line.Fill = look.Colours().Raised
		}
		list.Add(line)
	}
	rtt, jitter, loss, traffic := linkGraphs(chosen.History)
	return kit.Column(
		verdict(h), v.cost(), list,
		kit.Column(graphRow(rtt, jitter).Height(80), graphRow(loss, traffic).Height(80)).Gap(6),
		kit.If(len(h.Pairs) > 1, kit.Column(diagram(room, chosen.Key), legend()).Gap(2).Height(220)),
		linkDetails(room, chosen),
		v.export(),
	).Gap(10)
}

// exportHealth offers the figures as JSON, for a bug report.
func (w *Window) exportHealth() {
	report := string(w.view.HealthJSON())
	w.openDialog(tr("Export the connection report"), func() (kit.Node, []kit.Node) {
		return paragraph(tr("The report is JSON, with the players' names and every link's figures, but no addresses or chat. Attach it to a bug report.")),
			[]kit.Node{
				w.copyButton(kit.Button{Label: tr("Copy")}, report),
				kit.Button{Label: tr("Save to a file"), Icon: look.Export, Weight: kit.Primary, OnPress: w.closing(w.engine.Profile.SaveHealth)},
			}
	})
}
