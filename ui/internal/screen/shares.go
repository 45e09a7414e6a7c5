package screen

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	files "fyne.io/fyne/v2/dialog"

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
	id := fmt.Sprint(game.ID.Owner.Short(), game.ID.Number)
	by, details := tr("Shared by you"), kit.Column().Gap(8)
	var actions []kit.Node
	if game.Mine {
		actions = s.sharerActions(game, id)
		details.Add(s.shareUsers(game), kit.Note(dotted(portList(game.Ports), shareTraffic(game.Traffic))).Wrap())
	} else {
		owner, known := s.w.view.Room.Member(game.ID.Owner)
		by, actions = when(known, trf("Shared by %s", owner.Name)), s.guestActions(game, id)
		details.Add(kit.If(game.Accepted, s.howToJoin(game, id)))
	}
	return kit.Column(
		kit.Row(emblem(look.Share, look.Colours().Link, 36), kit.Column(kit.Text(game.Name).Bold(), kit.Note(by)).Grow(1), listening(game)).Add(actions...).Gap(8),
		kit.If(!details.Empty(), details),
		kit.If(game.Problem != "", banner(look.Warning, look.Colours().Warn, sentence(game.Problem))),
	).Gap(8)
}

func (s *roomScreen) sharerActions(game share.Share, id string) []kit.Node {
	w := s.w
	rename := func() {
		name := kit.NewEntry(game.Name)
		w.ask(tr("Rename"), tr("Members see this name, and so do lists of games."), tr("Save"), name, func(name string) { w.engine.Shares.Rename(game.ID, name) })
	}
	unshare := func() { w.engine.Shares.Unshare(game.ID) }
	stop := unshare
	if game.InUse() {
		stop = func() {
			w.confirm(trf("Stop sharing %s?", game.Name), trf("This disconnects %s from the game.", names(s.userNames(game, true))), tr("Stop sharing"), unshare)
		}
	}
	return []kit.Node{
		kit.Button{Name: "rename " + id, Label: tr("Rename"), Weight: kit.Quiet, Small: true, OnPress: rename},
		kit.Button{Name: "share " + id, Label: tr("Stop sharing"), Small: true, OnPress: stop},
	}
}

func (s *roomScreen) userNames(game share.Share, connected bool) (all []string) {
	for _, m := range s.w.view.Room.Members {
		if slices.Contains(game.Users, share.User{Key: m.Key, Connected: connected}) {
			all = append(all, m.Name)
		}
	}
	return all
}

func (s *roomScreen) shareUsers(game share.Share) kit.Node {
	users, c := kit.Row().Gap(6), look.Colours()
	for _, name := range s.userNames(game, true) {
		users.Add(badge(look.Check, trf("%s is connected", name), c.Good))
	}
	for _, name := range s.userNames(game, false) {
		users.Add(badge(look.Clock, trf("%s has accepted", name), c.Link))
	}
	if users.Empty() {
		return paragraph(tr("Nobody has accepted yet."))
	}
	return users.Flow()
}

// guestActions name the game to be started by this player's own preset, never by what the sharer calls it.
func (s *roomScreen) guestActions(game share.Share, id string) []kit.Node {
	shares, preset := s.w.engine.Shares, s.w.view.Presets.ByID(game.Preset)
	seated := !s.w.view.Room.Me().Spectator
	accept := kit.Button{Name: "share " + id, Small: true, Label: tr("Accept"), Weight: kit.Primary, OnPress: enabled(seated, func() { shares.Accept(game.ID) })}
	if game.Accepted {
		accept.Label, accept.Weight, accept.OnPress = tr("Disconnect"), kit.Plain, func() { shares.Decline(game.ID) }
	}
	if !s.w.view.Programs.Installed[preset.ID] {
		return []kit.Node{accept}
	}
	accept.Weight = kit.Plain
	return []kit.Node{accept, kit.Button{
		Name: "play " + id, Label: when(game.Name == preset.Name, tr("Play")) + when(game.Name != preset.Name, trf("Start %s", preset.Name)),
		Icon: look.Play, Weight: kit.Primary, Small: true, OnPress: enabled(seated && game.Running(), func() { shares.Play(game.ID) }),
	}}
}

// howToJoin shows the address for the game. Without a preset, nothing says which of several ports that is.
func (s *roomScreen) howToJoin(game share.Share, id string) kit.Node {
	w, c, preset := s.w, look.Colours(), s.w.view.Presets.ByID(game.Preset)
	addresses := kit.Row().Gap(6)
	var shown []netip.AddrPort
	for _, p := range game.Ports {
		if p.Local.IsValid() && !slices.Contains(shown, p.Local) && (preset.ID == "" || len(shown) == 0) {
			shown = append(shown, p.Local)
			addresses.Add(kit.Row(
				kit.Text(p.Local.String()).Size(13).Bold(),
				w.copyButton(kit.Button{Name: fmt.Sprint("copy ", id, p.Port), Weight: kit.Quiet, Small: true}, p.Local.String()),
			).Gap(7).Pad(9, 2).Fill(c.Background, 8).Border(c.Line))
		}
	}
	aside := func(text string, action kit.Button) kit.Node {
		action.Weight, action.Small = kit.Quiet, true
		return kit.Row(kit.Column(kit.Note(text).Wrap()).Grow(1), action).Gap(8)
	}
	return kit.Column(
		kit.If(!addresses.Empty(), addresses.Flow()),
		paragraph(cmp.Or(game.Hint, tr("Look in the game's LAN list, or give it this address."))),
		kit.If(len(preset.Launch.Args) > 0 && !w.view.Programs.Installed[preset.ID], aside(trf("Muster can start %s for you, once it knows where that is.", preset.Name),
			kit.Button{Name: "locate " + id, Label: tr("Find the game"), OnPress: func() { w.locate(preset) }})),
		kit.If(game.HoldsPorts, aside(tr("If the game says that its port is in use, that is Muster holding it."),
			kit.Button{Name: "free " + id, Label: tr("Free the port"), OnPress: func() { w.engine.Shares.FreePorts(game.ID) }})),
		kit.Note(shareTraffic(game.Traffic)),
	).Gap(6)
}

// locate asks where a game's executable is.
func (w *Window) locate(preset share.Game) {
	path := kit.NewEntry(strings.Join(preset.Launch.Client, ", "))
	var err error
	path.OnSubmitted = func(file string) {
		if err = w.engine.Shares.Locate(preset.ID, file); err == nil {
			w.closeDialog()
		}
		w.update()
	}
	browse := func() {
		files.ShowFileOpen(func(file fyne.URIReadCloser, _ error) {
			if file != nil {
				file.Close()
				path.SetText(file.URI().Path())
			}
		}, w.Window)
	}
	w.openDialog(trf("Where is %s?", preset.Name), func() (kit.Node, []kit.Node) {
		return kit.Column(
			paragraph(tr("Choose the program that starts the game. Muster remembers it.")),
			kit.Row(kit.Column(kit.Object(path)).Grow(1), kit.Button{Label: tr("Browse"), OnPress: browse}).Gap(8), problem(err),
		).Gap(12), []kit.Node{kit.Button{Label: tr("Save"), Weight: kit.Primary, OnPress: func() { path.OnSubmitted(path.Text) }}}
	})
	w.focus(path)
}

func listening(game share.Share) kit.Node {
	if game.Running() {
		return badge(look.Check, tr("Running"), look.Colours().Good)
	}
	return badge(look.Warning, tr("Not running"), look.Colours().Warn)
}

func shareTraffic(t share.Traffic) string {
	return dotted(trn("%d connection", "%d connections", t.Connections), trf("%s in, %s out", formatBytes(float64(t.Received)), formatBytes(float64(t.Sent))))
}

func (s *roomScreen) chooseShare() {
	w := s.w
	w.pickGame(tr("Share a game"), tr("Share"), func(p pick) {
		w.amongStrangers(w.view.Room != nil && w.view.Room.OpenToAll(), func() { w.engine.Shares.Share(p.game) })
	})
}
