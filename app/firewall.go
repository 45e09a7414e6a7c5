package app

import (
	"context"
	"strings"

	"github.com/muster/muster/app/desktop"
	"github.com/muster/muster/transport"
)

// A FirewallBlock is a rule of this computer's firewall against Muster.
type FirewallBlock struct {
	transport.Finding
	// Mendable is set if Doctor.MendFirewall can lift it.
	Mendable bool
}

// CheckFirewall returns nil unless Windows Firewall keeps other players from reaching this program.
func (*Doctor) CheckFirewall() *FirewallBlock {
	b := desktop.FirewallBlock()
	if b == nil {
		return nil
	}
	advice := "Windows makes such a rule when its firewall's prompt is cancelled. Players on your LAN cannot see or join your games until it is changed."
	if b.Managed {
		advice = "The rule is your organisation's, so only its administrator can change it. Let another player host on this LAN."
	}
	return &FirewallBlock{Mendable: !b.Managed, Finding: transport.Finding{
		Topic: "Firewall", Result: "blocks Muster on " + strings.Join(b.Networks, " and ") + " networks", Advice: advice, Problem: true,
	}}
}

// LiftFirewallBlock allows Muster on the networks where it is blocked. Call it only with the player's consent;
// Windows asks for it too.
func (d *Doctor) LiftFirewallBlock(ctx context.Context) error {
	if b := d.CheckFirewall(); b == nil || !b.Mendable {
		return nil
	}
	return desktop.MendFirewall(ctx)
}

// MendFirewall is LiftFirewallBlock in the background, with its outcome in View.Network.
func (d *Doctor) MendFirewall() {
	d.board.background(func() {
		d.board.problem(d.LiftFirewallBlock(d.board.ctx))
		block := d.CheckFirewall()
		d.board.update(func(v *View) { v.Network.Firewall = block })
	})
}
