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
	named  transport.Key // whose graphs the verdict last opened
	past   bool          // the timeline is shown instead of the diagram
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

// verdict says what is wrong and what to do. It leads to the graphs of whoever it names.
func (v *healthView) verdict(actions ...kit.Node) kit.Node {
	verdict := v.w.view.Room.Health.Verdict
	icon, tone := look.Pulse, look.Colours().Link
	if verdict.Quality > health.Good {
		icon, tone = look.Warning, qualityTone(min(verdict.Quality, health.Poor))
	}
	words := kit.Column(kit.Text(verdict.Text).Size(13).Bold().Wrap(), kit.If(verdict.Advice != "", kit.Text(verdict.Advice).Size(12.5).Wrap()))
	open := enabled(verdict.Graphs != transport.Key{}, func() { v.chosen = verdict.Graphs })
	return bannerOf(icon, tone, kit.Pressable{Name: "verdict", Radius: 6, OnPress: open, Content: words}, actions...)
}

// peer returns the link whose graphs are shown: the one that the player chose since the verdict last named
// another, or else the worst. There must be one.
func (v *healthView) peer(h health.Health) health.Peer {
	if named := h.Verdict.Graphs; named != v.named && named != (transport.Key{}) {
		v.named, v.chosen = named, named
	}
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

// build is the page. When it is narrow it leaves out the diagram and the timeline.
func (v *healthView) build(narrow bool) kit.Node {
	room := v.w.view.Room
	h := room.Health
	if len(h.Peers) == 0 && len(h.Timeline) > 0 {
		return kit.Column(v.verdict(v.export()), card(heading(tr("The last ten minutes")), kit.Scroll{Name: "timeline", Content: timeline(h.Timeline)}).Grow(1)).Gap(gap).Grow(1)
	}
	if len(h.Peers) == 0 {
		return card(empty(look.Pulse, tr("No connections yet"), tr("Once someone joins, this page shows every pair's link and who is lagging."))).Grow(1)
	}
	chosen := v.peer(h)
	rtt, jitter, loss, traffic := linkGraphs(chosen.History)
	own := kit.Column(
		v.table(room, chosen.Key),
		card(
			kit.Row(heading(trf("You and %s", chosen.Name)), kit.Row(kit.Note(tr("the last minute")))).Gap(8),
			graphRow(rtt, jitter).Grow(1), graphRow(loss, traffic).Grow(1), v.details(chosen),
		).Gap(6).Pad(16, 10).Grow(1),
	).Gap(10).Grow(5)
	return kit.Column(
		v.verdict(v.export()),
		kit.Row(kit.If(!narrow, v.overview(chosen.Key).Grow(4)), own).Gap(gap).Across(kit.Stretch).Grow(1),
	).Gap(10).Grow(1)
}

func (v *healthView) overview(chosen transport.Key) *kit.Box {
	room := v.w.view.Room
	box := card(kit.Row(
		tab(look.People, tr("Every link"), !v.past, func() { v.past = false }),
		tab(look.Clock, tr("Timeline"), v.past, func() { v.past = true }, kit.If(len(room.Health.Timeline) > 0, kit.Note(trf("%d", len(room.Health.Timeline))))),
	).Gap(4)).Pad(16, 10)
	if v.past {
		return box.Add(kit.Scroll{Name: "timeline", Content: timeline(room.Health.Timeline)})
	}
	return box.Add(diagram(room, chosen), legend(), shareTotals(room.Shares))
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
		row(caption(tr("Your links")),
			column(tr("Path"), tr("How packets travel: on your LAN, directly across the internet, or relayed by a player or a server, which takes longer.")),
			column(tr("RTT"), explainRTT()), column(tr("Jitter"), explainJitter()), column(tr("Loss"), explainLoss())),
		kit.Column(kit.Scroll{Name: "links", Content: rows}).Height(lineHeight*min(float32(len(room.Health.Peers)), shownRows)),
	).Gap(4).Pad(8, 10)
}

func (v *healthView) details(p health.Peer) kit.Node {
	if p.Err != nil && p.State == transport.Down {
		return kit.Note(v.w.discreet(sentence(p.Err.Error()))).Wrap()
	}
	var via string
	if m, ok := v.w.view.Room.Member(p.Via); ok && p.Path == transport.PathPlayerRelay {
		via = trf("Relayed by %s", m.Name)
	}
	h := p.Health
	figure := func(label, value, tip string) kit.Node {
		return kit.Explained(label, tip, kit.Row(kit.Note(label).Size(12), kit.Text(value).Size(12).Bold()).Gap(5).Pad(3, 0))
	}
	return kit.Row(
		kit.If(via != "", kit.Row(kit.Note(via).Size(12)).Pad(3, 0)),
		figure(tr("Loss out"), formatPercent(h.LossOut), tr("The share of your packets that did not reach them in the last ten seconds.")),
		figure(tr("after repair"), formatPercent(h.LossAfterRepair), tr("The share of your data that spare packets did not save, so that it came late or never. This is the loss that you feel.")),
		figure(tr("Recovered by FEC"), trf("%d", h.RecoveredByFEC), tr("Lost packets that were rebuilt from spare ones, with no delay, since the link began.")),
		figure(tr("by resend"), trf("%d", h.RecoveredByResend), tr("Lost packets that were sent again, a round trip late, since the link began.")),
		figure(tr("Room to send"), formatRate(h.AvailableRate), tr("How fast Muster would let you send now. It is learnt by use, so it is no speed test.")),
	).Gap(3).Flow()
}

// cost is what the match's mode asks of this player, to compare with the other modes.
func (v *healthView) cost() kit.Node {
	var sent, received float64
	for _, p := range v.w.view.Room.Health.Peers {
		sent, received = sent+p.Health.SendRate, received+p.Health.ReceiveRate
	}
	m := v.w.view.Match
	figure := func(label, value, tip string) kit.Node {
		return kit.Explained(label, tip, kit.Column(kit.Note(label).Size(11), kit.Text(value).Size(13).Bold()).Grow(1))
	}
	return kit.Row(
		figure(tr("Total in"), formatRate(received), tr("What you receive over all your links.")),
		figure(tr("Total out"), formatRate(sent), tr("What you send over all your links.")),
		figure(tr("Input delay"), formatDelay(m.InputDelay), tr("From giving an order to the tick that carries it out.")),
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
		v.verdict(), v.cost(), list,
		kit.Column(graphRow(rtt, jitter).Height(76), graphRow(loss, traffic).Height(86)).Gap(6),
		kit.If(len(h.Pairs) > 1, kit.Column(diagram(room, chosen.Key), legend()).Gap(2).Height(220)),
		v.details(chosen),
		heading(tr("The last ten minutes")), timeline(h.Timeline),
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
