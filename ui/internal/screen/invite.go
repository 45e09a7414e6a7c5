package screen

import (
	"cmp"
	"image/color"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/home"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// invite is the card that gets more people into the lobby. The code to send is the first thing in it; the long
// invite and reply codes come out only when the code is not enough.
func (s *roomScreen) invite() kit.Node {
	w, room := s.w, s.w.view.Room
	reach := describeReach(w.view)
	copyCode := kit.Button{Label: tr("Copy code"), Weight: kit.Primary}
	menu := s.hostMenu()
	var fallback kit.Node
	if reach.needsInvite {
		// Until STUN has answered, the invite lacks the address that a friend elsewhere needs.
		copyInvite := kit.Button{Label: tr("Copy invite"), Small: true}
		if room.Reach != lobby.ReachRegistered {
			copyCode.Weight, copyInvite.Weight = kit.Plain, kit.Primary
		}
		fallback = kit.Row(
			w.copyButton(copyInvite, when(room.Settled, room.Invite)),
			kit.If(room.Reach != lobby.ReachRegistered && !room.Dedicated, kit.Button{Label: tr("Paste reply code"), Icon: look.Link, Small: true, OnPress: w.askForReply}),
		).Gap(8)
	} else if room.Settled {
		menu = append(menu, kit.Item{Label: tr("Copy invite link"), Action: func() { w.copy(room.Invite) }})
	}
	return card(
		kit.Row(
			kit.Text(w.secret(room.Code)).Size(22).Bold(), w.copyButton(copyCode, room.Code), kit.Space(),
			kit.If(len(menu) > 0, kit.Button{Name: "lobby options", Icon: look.More, Small: true, Menu: menu}),
		).Gap(10),
		kit.Row(kit.Icon(reach.icon, 14, reach.tone), kit.Column(kit.Note(w.discreet(reach.text)).Wrap()).Grow(1), s.groupButton()).Gap(6),
		fallback,
	).Gap(6).Pad(16, 10)
}

// A reach says from where the code works just now.
type reach struct {
	icon        look.Icon
	tone        color.NRGBA
	text        string
	needsInvite bool // some friends would not get straight in by the code
}

func describeReach(v app.View) reach {
	room, c := v.Room, look.Colours()
	r := reach{look.Done, c.Good, tr("This code works from the internet right now."), false}
	switch {
	case room.LANOnly:
		r = reach{look.LAN, c.Muted, tr("Only players on this network can join. They see the game in their list."), false}
	case room.CutOff, room.ReplyCode != "":
		r = reach{look.Clock, c.Muted, tr("Whether this code works shows again once you are back."), false}
	case room.Reach == lobby.ReachRegistering:
		r = reach{look.Clock, c.Muted, tr("Finding out whether this code works from the internet…"), false}
	case room.Reach != lobby.ReachRegistered:
		r = reach{look.Warning, c.Warn, tr("Right now this code works only on your network. Send friends elsewhere the invite."), true}
		if room.InviteErr != nil {
			r.text = tr("Right now this code works only on your network.") + " " + sentence(room.InviteErr.Error())
		}
	case room.Untracked, v.Settings.Trackers == home.None || v.Settings.Trackers == "" && v.Settings.STUN == home.None:
		r.text, r.needsInvite = tr("This code works from the internet for friends who use your address server or the DHT as you do. Send the others the invite."), true
	case v.Settings.Trackers != "" && v.Settings.Trackers != app.PublicTracker:
		r.text, r.needsInvite = tr("This code works from the internet for friends who use your trackers. Send the others the invite."), true
	}
	if room.Guarded {
		r.text, r.needsInvite = r.text+" "+tr("Since someone was removed, newcomers with the code knock first."), true
	}
	if room.ID != room.Code {
		r.text += " " + trf("On this network “%s” works too.", cmp.Or(when(v.Preferences.Streaming, hiddenText), room.ID))
	}
	return r
}

// offerDHT is the question, asked once, whether to meet through the DHT.
func (w *Window) offerDHT() kit.Node {
	return bannerOf(look.Globe, look.Colours().Link, kit.Text(app.DHTOffer).Size(12.5).Wrap(), kit.Column(
		kit.Button{Label: tr("Use the DHT"), Weight: kit.Primary, Small: true, OnPress: func() { w.engine.AnswerDHT(true) }},
		kit.Button{Label: tr("No thanks"), Weight: kit.Quiet, Small: true, OnPress: func() { w.engine.AnswerDHT(false) }},
	).Gap(2))
}

func (s *roomScreen) hostMenu() []kit.Item {
	w, room := s.w, s.w.view.Room
	if !room.IsHost() {
		return nil
	}
	menu := []kit.Item{
		{Label: tr("Renew the code and invite…"), Action: func() {
			w.confirm(tr("Renew the code and invite?"), tr("Those that you have sent stop working. Everyone here stays."),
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
