package screen

import (
	"path/filepath"
	"strings"

	"github.com/muster/muster/app"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// replays is the page that lists recorded matches.
func (w *Window) replays() kit.Node {
	title := kit.Row(heading(tr("Replays"))).Pad(8, 4)
	if len(w.view.Replays) == 0 {
		return page(900, card(title, empty(look.Replay, tr("No replays yet"),
			tr("Matches in lockstep, bucket and rollback mode are recorded as you play, and appear here."))).Pad(8, 10))
	}
	list := kit.Column().Gap(2)
	for _, r := range w.view.Replays {
		list.Add(w.replayRow(r))
	}
	return page(900, card(title, kit.Scroll{Name: "replays", Content: list}).Pad(8, 10))
}

func (w *Window) replayRow(r app.ReplayInfo) kit.Node {
	c := look.Colours()
	if r.Err != nil {
		about := kit.Column(kit.Text(filepath.Base(r.Path)).Bold().Muted(), kit.Note(sentence(r.Err.Error())).Wrap())
		return kit.Row(emblem(look.Warning, c.Bad, 38), about.Grow(1)).Gap(10).Pad(8, 8)
	}
	watch := func() { w.engine.Replays.Watch(r.Path) }
	return kit.Pressable{Name: r.Path, Double: true, OnPress: watch, Radius: 10, Content: kit.Row(
		emblem(look.Replay, c.Link, 38),
		kit.Column(kit.Text(strings.Join(r.Players, ", ")).Bold(), kit.Note(dotted(formatDate(r.Started), modeName(r.Mode), when(!r.Complete, tr("cut short"))))).Grow(1),
		cell(70, kit.Icon(look.Clock, 14, c.Muted), kit.Text(formatClock(r.Length)).Size(13)),
		w.copyButton(kit.Button{Name: "copy " + r.Path, Label: tr("Copy path"), Weight: kit.Quiet, Small: true}, r.Path),
		kit.Button{Name: "watch " + r.Path, Label: tr("Watch"), Small: true, OnPress: watch},
	).Gap(10).Pad(8, 8)}
}
