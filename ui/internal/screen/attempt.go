package screen

import (
	"errors"
	"slices"

	"github.com/muster/muster/app"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// The attemptScreen covers the time from asking to host or join until that has worked or failed.
type attemptScreen struct {
	w        *Window
	password *kit.Entry
}

func newAttemptScreen(w *Window) attemptScreen {
	password := newPasswordEntry(tr("Password"))
	password.OnSubmitted = func(string) { w.attempt.offerPassword() }
	return attemptScreen{w, password}
}

func (s *attemptScreen) wantsPassword() bool {
	err := s.w.view.Attempt.Err
	return errors.Is(err, lobby.ErrPasswordNeeded) || errors.Is(err, lobby.ErrWrongPassword)
}

func (s *attemptScreen) failed() {
	if s.wantsPassword() {
		s.w.focus(s.password)
	}
}

func (s *attemptScreen) offerPassword() {
	join := s.w.view.Attempt.Join
	join.Password = s.password.Text
	s.password.SetText("")
	s.w.engine.Join(join)
}

func (s *attemptScreen) build() kit.Node {
	a := s.w.view.Attempt
	var content *kit.Box
	switch {
	case s.wantsPassword():
		content = s.askPassword(a)
	case a.Err != nil:
		content = s.failure(a)
	case a.Knocking:
		content = message(s.w.spinner(44), tr("Waiting for the host to let you in"),
			tr("They see your name, and choose. With a new invite from them, you would not have to ask."), s.actions(tr("Cancel")))
	case a.ReplyCode != "":
		content = s.replyCode(a)
	default:
		title := tr("Joining the game")
		if a.Hosting {
			title = tr("Opening your lobby")
		} else if a.Join.Title != "" {
			title = trf("Joining %s", a.Join.Title)
		}
		content = message(s.w.spinner(44), title, s.w.discreet(a.Step), s.actions(tr("Cancel")))
	}
	return centred("attempt", 520, card(content).Pad(28, 26))
}

// actions is a row of buttons, after the one that goes home.
func (s *attemptScreen) actions(back string, more ...kit.Node) kit.Node {
	return kit.Row(kit.Button{Label: back, OnPress: s.w.engine.Leave}).Add(more...).Gap(8).Pad(0, 4).Along(kit.Middle)
}

func (s *attemptScreen) askPassword(a app.Attempt) *kit.Box {
	title, tone := tr("This game has a password"), look.Colours().Link
	if errors.Is(a.Err, lobby.ErrWrongPassword) {
		title, tone = tr("That password is wrong"), look.Colours().Bad
	}
	return message(emblem(look.Lock, tone, 56), title, tr("Ask the host for it."),
		kit.Column(kit.Object(s.password)).Width(280),
		s.actions(tr("Cancel"), kit.Button{Label: tr("Join"), Weight: kit.Primary, OnPress: s.offerPassword}))
}

func (s *attemptScreen) failure(a app.Attempt) *kit.Box {
	w := s.w
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(a.Err, target) })
	}
	title := tr("Could not join the game")
	next := kit.Button{Label: tr("Try again"), Weight: kit.Primary, OnPress: func() { w.engine.Join(a.Join) }}
	if a.Group != "" {
		title, next.OnPress = tr("Could not enter the group"), func() { w.engine.EnterGroup(a.Group, a.Host) }
	}
	var check kit.Node
	switch {
	case is(lobby.ErrKicked):
		title, next.OnPress = tr("You were removed from the game"), nil
	case is(lobby.ErrDeclined):
		title, next.OnPress = tr("The host did not let you in"), nil
	case is(lobby.ErrUnanswered):
		title, next.Label = tr("The host did not answer"), tr("Ask again")
	case is(lobby.ErrEnded):
		title, next.OnPress = tr("That game has ended"), nil
	case is(lobby.ErrHostLost):
		title = tr("The game has closed")
	case a.Hosting:
		title, next.Label = tr("Could not host the game"), tr("Change options")
		next.OnPress = func() { w.home.hosting.reopen = true; w.engine.Leave() }
	case is(lobby.ErrFull, lobby.ErrRunning) && !a.Join.Spectate && a.Group == "":
		a.Join.Spectate, next.Label = true, tr("Watch instead")
	case is(lobby.ErrBadInvite, lobby.ErrBadTarget, lobby.ErrInviteExpired, lobby.ErrVersion, lobby.ErrOtherGame, lobby.ErrBanned):
		next.OnPress = nil
	case is(lobby.ErrUnreachable, lobby.ErrNoPath):
		check = kit.Button{Label: tr("Check my network"), OnPress: func() { w.engine.Leave(); w.home.open(networkPage) }}
	}
	return message(emblem(look.Warning, look.Colours().Bad, 56), title, w.discreet(sentence(a.Err.Error())),
		kit.If(w.view.OfferDHT(), w.offerDHT()),
		s.actions(tr("Back"), check, kit.If(next.OnPress != nil, next)))
}

func (s *attemptScreen) replyCode(a app.Attempt) *kit.Box {
	line := func(text string) kit.Node { return kit.Text(text).Size(13).Wrap() }
	return kit.Column(
		message(emblem(look.Link, look.Colours().Link, 48), tr("One more step: send the host a reply"),
			tr("The host cannot be reached until their Muster knows to expect you.")),
		step(1, line(tr("Copy this reply code.")), s.w.codeBox(a.ReplyCode)),
		step(2, line(tr("Send it to the host, the same way that the invite came."))),
		step(3, line(tr("The host chooses “Paste reply code” in the lobby, and you join by yourself. Keep this window open."))),
		caution(a.Warning),
		rule(),
		kit.Row(s.w.spinner(18), kit.Note(tr("Waiting for the host, for up to ten minutes…")), kit.Space(),
			kit.Button{Label: tr("Cancel"), OnPress: s.w.engine.Leave}).Gap(8),
	).Gap(14)
}

// codeBox shows the start of a reply code, beside the button that copies all of it.
func (w *Window) codeBox(code string) kit.Node {
	c := look.Colours()
	return kit.Row(
		kit.Row(kit.Note(w.secret(code))).Grow(1),
		w.copyButton(kit.Button{Label: tr("Copy reply code"), Weight: kit.Primary, Small: true}, code),
	).Gap(10).Pad(10, 8).Fill(c.Background, 8).Border(c.Line)
}
