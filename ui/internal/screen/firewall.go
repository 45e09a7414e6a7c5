package screen

import (
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// firewallCard shows a rule against Muster, if there is one. Windows asks for consent again after the button.
func (w *Window) firewallCard() kit.Node {
	block := w.view.Network.Firewall
	if block == nil {
		return nil
	}
	return card(
		kit.Row(kit.Icon(look.Warning, 17, look.Colours().Warn), heading(tr("The firewall blocks Muster"))).Gap(8),
		paragraph(trf("A rule %s.", block.Result)+" "+block.Advice),
		kit.If(block.Mendable, kit.Row(kit.Button{Label: tr("Allow it on those networks"), OnPress: w.engine.Doctor.MendFirewall})),
	).Gap(6)
}
