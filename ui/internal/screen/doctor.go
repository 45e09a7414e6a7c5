package screen

import (
	"image/color"
	"slices"
	"strings"

	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// natSummary names what was measured, with an icon and a colour for how well it suits direct links.
func natSummary(r *transport.Report) (name string, icon look.Icon, tone color.NRGBA) {
	c := look.Colours()
	switch r.Type {
	case transport.NATOpen:
		return tr("Open internet"), look.Done, c.Good
	case transport.NATFirewalled:
		return tr("Behind a firewall"), look.Done, c.Good
	case transport.NATFullCone:
		return tr("Full-cone NAT"), look.Done, c.Good
	case transport.NATRestricted:
		return tr("Restricted NAT"), look.Done, c.Good
	case transport.NATPortRestricted:
		return tr("Port-restricted NAT"), look.Done, c.Good
	case transport.NATCone:
		return tr("Cone NAT"), look.Done, c.Good
	case transport.NATSymmetric:
		return tr("Symmetric NAT"), look.Warning, c.Warn
	case transport.NATUDPBlocked:
		return tr("No answer over UDP"), look.Failed, c.Bad
	default:
		if r.External.IsValid() || r.External6.IsValid() {
			return tr("NAT type unknown"), look.Help, c.Muted
		}
		return tr("Internet not confirmed"), look.Help, c.Muted
	}
}

// externalAddress leaves out the port, which was only the test's.
func externalAddress(r *transport.Report) string {
	switch {
	case r.External.IsValid():
		return r.External.Addr().String()
	case r.External6.IsValid():
		return r.External6.Addr().String()
	default:
		return ""
	}
}

// networkCard is the doctor's answer in brief.
func (w *Window) networkCard() kit.Node {
	n := w.view.Network
	if n.Firewall != nil {
		return w.firewallCard()
	}
	if n.Err != nil {
		return card(heading(tr("Your connection")), paragraph(sentence(n.Err.Error())))
	}
	if n.Report == nil {
		return card(kit.Row(kit.Icon(look.Clock, 17, look.Colours().Muted), heading(tr("Checking your connection…"))).Gap(8),
			paragraph(tr("You need not wait for this to host or join.")))
	}
	name, icon, tone := natSummary(n.Report)
	address := externalAddress(n.Report)
	return card(
		kit.Row(kit.Icon(icon, 17, tone), heading(name)).Gap(8),
		paragraph(n.Report.Meaning()),
		kit.If(address != "", kit.Row(kit.Note(tr("External address")), kit.Text(w.secret(address)).Size(12.5).Bold()).Gap(8).Flow()),
	).Gap(6)
}

// doctor is the page with everything that was measured.
func (w *Window) doctor() kit.Node {
	n := w.view.Network
	if n.Checking {
		return centred("checking", 420, message(w.spinner(44), tr("Checking your connection"),
			tr("This takes a few seconds. You can host or join meanwhile.")))
	}
	again := kit.Button{Label: tr("Check again"), Icon: look.Renew, OnPress: func() { w.engine.Doctor.Run(); w.engine.Doctor.RunCarriers() }}
	if n.Report == nil {
		var why string
		if n.Err != nil {
			why = sentence(n.Err.Error())
		}
		return empty(look.Pulse, tr("Your connection has not been checked"), why, again)
	}
	name, icon, tone := natSummary(n.Report)
	more := n.Carriers
	if n.Firewall != nil {
		more = append(slices.Clip(more), n.Firewall.Finding)
	}
	summary := card(kit.Row(
		emblem(icon, tone, 52),
		kit.Column(kit.Text(name).Size(18).Bold(), paragraph(n.Report.Meaning())).Grow(1),
		again,
		w.copyButton(kit.Button{Label: tr("Copy report")}, n.Report.Masked(more...)),
	).Gap(12))
	findings := card().Gap(9)
	for _, f := range slices.Concat(n.Carriers, n.Report.Findings()) {
		f.Result, f.Advice = w.discreet(f.Result), w.discreet(f.Advice)
		findings.Add(findingRow(f), rule())
	}
	findings.Add(kit.Note(tr("A copied report has its addresses masked, so it is safe to post.")).Wrap())
	var unreachable kit.Node
	if i := slices.IndexFunc(w.view.Games, func(g lobby.Listing) bool { return g.Unreachable }); i >= 0 {
		unreachable = card(heading(trf("“%s” cannot be reached", w.view.Games[i].Title)), firewallAdvice())
	}
	return page(900, kit.Column(summary, kit.Scroll{Name: "doctor", Content: kit.Column(w.firewallCard(), unreachable, findings).Gap(gap)}).Gap(gap))
}

func findingRow(f transport.Finding) kit.Node {
	return kit.Row(
		cell(124, kit.Text(f.Topic).Size(13).Muted()),
		kit.Column(
			kit.Row(kit.Text(f.Result).Size(13).Bold(), kit.If(f.Problem, badge(look.Warning, tr("Problem"), look.Colours().Warn))).Gap(8),
			kit.Note(f.Advice).Wrap(),
		).Grow(1),
	).Gap(10).Across(kit.Start)
}

// firewallAdvice lays out the library's steps for a game that is listed but unreachable.
func firewallAdvice() kit.Node {
	lines := strings.Split(strings.TrimSpace(lobby.FirewallAdvice), "\n")
	list := kit.Column(paragraph(lines[0])).Gap(10)
	for i, line := range lines[1:] {
		list.Add(step(i+1, kit.Text(strings.TrimLeft(line, "0123456789.- ")).Size(13).Wrap()))
	}
	return list
}
