package screen

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/muster/muster/app/share"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// shares is the card of other games that members offer over the mesh.
func (s *roomScreen) shares() kit.Node {
	room := s.w.view.Room
	share := kit.Button{Label: tr("Share a game"), Icon: look.Share, Small: true, OnPress: s.chooseShare}
	if len(room.Shares) == 0 {
		share.Weight, share.Small = kit.Primary, false
		return card(empty(look.Share, tr("Bring your own game"),
			tr("Play a LAN game with this lobby, wherever everyone is. One of you starts its server as usual, and shares it."), share)).Pad(0, 0).Grow(3)
	}
	list := kit.Column().Gap(10)
	for _, share := range room.Shares {
		list.Add(kit.If(!list.Empty(), rule()), s.shareRow(share))
	}
	return card(
		kit.Row(heading(tr("Shared games")), kit.Space(), share).Height(30),
		kit.Scroll{Name: "shares", Content: list},
	).Pad(16, 10).Grow(3)
}

// shareTotals is the traffic of each share that this player uses, for the health page.
func shareTotals(shares []share.Share) kit.Node {
	list := kit.Column()
	for _, s := range shares {
		if s.Mine || s.Accepted {
			list.Add(kit.Row(kit.Text(s.Name).Size(12).Bold(), kit.Space(), kit.Note(shareTraffic(s.Traffic)).Size(12)).Gap(4))
		}
	}
	const shown = 54 // three lines
	return kit.If(!list.Empty(), kit.Column(rule(), kit.Scroll{Name: "share totals", Content: list}).Gap(6).Height(7+min(shown, 18*float32(len(shares)))))
}

func (s *roomScreen) shareRow(game share.Share) kit.Node {
	engine, c := s.w.engine, look.Colours()
	id := fmt.Sprint(game.ID.Owner.Short(), game.ID.Number)
	owner, _ := s.w.view.Room.Member(game.ID.Owner)
	by := trf("Shared by %s", owner.Name)
	action := kit.Button{Name: "share " + id, Small: true, Label: tr("Accept"), Weight: kit.Primary, OnPress: func() { engine.Shares.Accept(game.ID) }}
	switch {
	case game.Mine:
		by, action.Label, action.Weight, action.OnPress = tr("Shared by you"), tr("Stop sharing"), kit.Plain, func() { engine.Shares.Unshare(game.ID) }
	case game.Accepted:
		action.Label, action.Weight, action.OnPress = tr("Disconnect"), kit.Plain, func() { engine.Shares.Decline(game.ID) }
	}
	row := kit.Column(kit.Row(
		emblem(look.Share, c.Link, 36), kit.Column(kit.Text(game.Name).Bold(), kit.Note(by)).Grow(1), listening(game), action,
	).Gap(10)).Gap(8)
	if game.Mine || game.Accepted {
		addresses := kit.Row().Gap(6)
		for _, p := range game.Ports {
			if !game.Mine && p.Local.IsValid() {
				addresses.Add(kit.Row(
					caption(strings.ToUpper(string(p.Protocol))), kit.Text(p.Local.String()).Size(13).Bold(),
					s.w.copyButton(kit.Button{Name: fmt.Sprint("copy ", id, p.Port), Weight: kit.Quiet, Small: true}, p.Local.String()),
				).Gap(7).Pad(9, 2).Fill(c.Background, 8).Border(c.Line))
			}
		}
		row.Add(
			kit.If(!addresses.Empty(), addresses.Flow()),
			kit.If(!game.Mine, paragraph(cmp.Or(game.Hint, tr("Give the game this address, as if its server were on your computer.")))),
			kit.Note(dotted(when(game.Mine, portList(game.Ports)), shareTraffic(game.Traffic))).Wrap(),
		)
	}
	return row.Add(kit.If(game.Problem != "", banner(look.Warning, c.Warn, sentence(game.Problem))))
}

func portList(ports []share.SharedPort) string {
	list := make([]string, len(ports))
	for i, p := range ports {
		list[i] = p.String()
	}
	return strings.Join(list, ", ")
}

// listening says whether the game's server is running. Only a TCP port can prove that it is not.
func listening(game share.Share) kit.Node {
	var state kit.Node
	for _, p := range game.Ports {
		if p.Listening {
			return badge(look.Check, tr("Running"), look.Colours().Good)
		}
		if p.Protocol == share.TCP {
			state = badge(look.Warning, tr("Not running"), look.Colours().Warn)
		}
	}
	return state
}

func shareTraffic(t share.Traffic) string {
	return dotted(trn("%d connection", "%d connections", t.Connections), trf("%s in, %s out", formatBytes(float64(t.Received)), formatBytes(float64(t.Sent))))
}

func (s *roomScreen) chooseShare() {
	w := s.w
	ports := kit.NewEntry("tcp:7777, udp:7000-7003")
	var err error
	submit := func(text string) {
		if _, err = w.view.Presets.Parse(text); err == nil {
			w.closing(func() { s.share(text) })()
		}
		w.update()
	}
	ports.OnSubmitted = submit
	w.openDialog(tr("Share a game"), func() (kit.Node, []kit.Node) {
		games := kit.Row().Gap(6)
		for _, g := range w.view.Presets {
			games.Add(kit.Button{Label: g.Name, OnPress: func() { submit(g.ID) }})
		}
		return kit.Column(
			paragraph(tr("Start the game's server on this computer, then choose it here. Members of this lobby can reach its ports, and nothing else.")),
			games.Flow(),
			labelled(tr("Or type its ports"), kit.Object(ports), ""),
			problem(err),
		).Gap(14), []kit.Node{kit.Button{Label: tr("Share"), Weight: kit.Primary, OnPress: func() { submit(ports.Text) }}}
	})
	w.focus(ports)
}

// share asks first when strangers could walk in.
func (s *roomScreen) share(game string) {
	w := s.w
	if !w.view.Room.OpenToAll() {
		w.engine.Shares.Share(game)
		return
	}
	w.confirm(tr("Share with strangers?"),
		tr("This lobby is listed publicly and has no password, so anyone can join it and reach that game on your computer."),
		tr("Share anyway"), func() { w.engine.Shares.Share(game) })
}
