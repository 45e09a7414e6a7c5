package screen

import (
	"slices"
	"time"

	"github.com/muster/muster/app/health"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// timeline lists incidents, the latest first.
func timeline(incidents []health.Incident) kit.Node {
	if len(incidents) == 0 {
		return paragraph(tr("No drop, stall or change of path in the last ten minutes."))
	}
	c, list := look.Colours(), kit.Column().Gap(7)
	for _, i := range slices.Backward(incidents) {
		icon, tone := look.Warning, c.Warn
		switch i.Kind {
		case health.Dropped, health.LinkDown:
			icon, tone = look.Failed, c.Bad
		case health.PathChanged:
			icon, tone = look.Renew, c.Link
		case health.Stalled:
			icon = look.Clock
		case health.PoorLink:
		}
		var lasted string
		if i.Ongoing {
			lasted = tr("now")
		} else if i.Kind != health.PathChanged {
			lasted = formatSpan(i.Lasted())
		}
		list.Add(kit.Row(
			kit.Column(kit.Icon(icon, 14, tone)).Pad(0, 2),
			kit.Column(kit.Text(i.Text).Size(12.5).Wrap(), kit.Note(dotted(i.From.Local().Format(time.TimeOnly), lasted)).Size(11.5)).Grow(1),
		).Gap(8).Across(kit.Start))
	}
	return list
}

func formatSpan(d time.Duration) string {
	switch {
	case d == 0: // seen in one sample only
		return tr("about a second")
	case d < 10*time.Second:
		return trf("%.1f s", d.Seconds())
	default:
		return trf("%.0f s", d.Seconds())
	}
}
