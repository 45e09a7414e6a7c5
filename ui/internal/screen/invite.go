package screen

import (
	"github.com/muster/muster/app"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// invite is the card that gets more people into the lobby. The code to send is the first thing in it.
func (s *roomScreen) invite() kit.Node {
	w, room := s.w, s.w.view.Room
	// Until STUN has answered, the invite lacks the address that a friend elsewhere needs.
	copyInvite := w.copyButton(kit.Button{Label: tr("Copy invite"), Weight: kit.Primary}, when(room.Settled, room.Invite))
	if !room.Settled {
		copyInvite.Label, copyInvite.Icon = tr("Preparing the invite…"), look.Clock
	}
	menu := s.hostMenu()
	if !room.LANOnly && !room.Dedicated {
		menu = append(menu, kit.Item{Label: tr("Paste reply code"), Action: w.askForReply})
	}
	return card(
		kit.Row(
			kit.Column(caption(tr("Game ID")), kit.Text(w.secret(room.ID)).Size(18).Bold()).Grow(1),
			w.copyButton(kit.Button{Name: "copy ID"}, room.ID), copyInvite,
			kit.If(len(menu) > 0, kit.Button{Name: "lobby options", Icon: look.More, Menu: menu}),
		).Gap(8),
		kit.Note(describeReach(room)).Wrap(),
	).Gap(4).Pad(16, 10)
}

func describeReach(room *app.Room) string {
	switch {
	case room.LANOnly:
		return tr("Only players on this network can join. They see the game in their list.")
	case room.Reach == lobby.ReachRegistered:
		return tr("The ID works for anyone who uses your address server. The invite works for everyone.")
	case room.Reach == lobby.ReachRegistering:
		return tr("Registering the ID with the address server…")
	case room.Reach == lobby.ReachOffline:
		return tr("The address server is not answering, so for now the ID works only on this LAN. Send friends elsewhere the invite.")
	default:
		return tr("The ID works only on this LAN. Send friends elsewhere the invite.")
	}
}

func (s *roomScreen) hostMenu() []kit.Item {
	w, room := s.w, s.w.view.Room
	if !room.IsHost() {
		return nil
	}
	menu := []kit.Item{
		{Label: tr("Renew the invite…"), Action: func() {
			w.confirm(tr("Renew the invite?"), tr("Invites that you have sent stop working, and a made-up game ID changes. Everyone here stays."),
				tr("Renew"), w.engine.Room.RenewInvite)
		}},
		{Label: tr("Set a password…"), Action: func() {
			w.ask(tr("Set a password"), tr("Newcomers must give it. Leave it empty for no password."), tr("Set"),
				newPasswordEntry(tr("Password")), w.engine.Room.SetPassword)
		}},
	}
	if room.Server != "" && !room.LANOnly {
		menu = append(menu, kit.Item{Label: tr("List publicly"), Checked: room.Public, Action: func() { w.engine.Room.SetPublic(!room.Public) }})
	}
	return menu
}

func (w *Window) askForReply() {
	entry := kit.NewEntry(tr("Reply code"))
	w.readClipboard()
	entry.SetText(w.room.reply)
	w.room.reply = ""
	w.ask(tr("Paste a reply code"),
		tr("A friend who cannot reach you gets a reply code to send back. Paste it here, and they join within seconds. A code lasts ten minutes."),
		tr("Let them in"), entry, w.engine.Room.PasteReply)
}
