package screen

import (
	"runtime"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"

	"github.com/muster/muster/icons"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// The welcomeScreen asks for a name on the first start, and says what will be sent to whom.
type welcomeScreen struct {
	w       *Window
	logo    *canvas.Image
	name    *kit.Entry
	err     error
	windows bool
}

func newLogo(size float32) *canvas.Image {
	logo := canvas.NewImageFromResource(fyne.NewStaticResource("muster.svg", icons.SVG))
	logo.SetMinSize(fyne.NewSquareSize(size))
	return logo
}

func newWelcomeScreen(w *Window) welcomeScreen {
	name := kit.NewEntry(tr("Your name"))
	name.OnChanged = func(string) { w.update() }
	name.OnSubmitted = func(string) { w.welcome.submit() }
	return welcomeScreen{w: w, logo: newLogo(60), name: name, windows: runtime.GOOS == "windows"}
}

func (s *welcomeScreen) submit() {
	settings := s.w.view.Settings
	if settings.Name = strings.TrimSpace(s.name.Text); settings.Name == "" {
		return
	}
	if s.err = s.w.engine.Profile.SaveSettings(settings); s.err == nil {
		s.w.begin()
	}
	s.w.sync()
}

func (s *welcomeScreen) build() kit.Node {
	next := kit.Button{Label: tr("Continue"), Weight: kit.Primary, OnPress: enabled(strings.TrimSpace(s.name.Text) != "", s.submit)}
	return centred("welcome", 520, kit.Column(
		kit.Column(
			kit.Object(s.logo),
			kit.Text(tr("Welcome to Muster")).Size(26).Bold(),
			kit.Text(tr("Get your friends into one game. No account needed.")).Muted(),
		).Gap(6).Across(kit.Middle),
		card(
			labelled(tr("What should other players call you?"), kit.Row(kit.Column(kit.Object(s.name)).Grow(1), next).Gap(8), ""),
			problem(s.err),
		).Pad(18, 16),
		kit.Column(
			privacyNote(s.w.view.Settings.Server),
			kit.If(s.windows, fact(look.Warning, tr("Windows will ask next whether Muster may use the network. Allow it, or other players cannot reach you."))),
		).Gap(8).Pad(18, 0),
	).Gap(18))
}

func privacyNote(server string) kit.Node {
	internet := tr("STUN servers (Google's and Cloudflare's, unless you choose others) see your address when Muster asks what it is. Your router is asked to open the game's port.")
	return kit.Column(
		caption(tr("What is sent, and to whom")),
		fact(look.People, tr("Players in your game get your name, chat and address, encrypted. Your local network sees the games that you host.")),
		fact(look.Globe, internet),
		kit.If(server != "", fact(look.Link, trf("The address server %s sees your address and the internet games that you host or join.", server))),
		fact(look.Lock, tr("Nothing goes to Muster's makers.")),
	).Gap(8)
}

func fact(icon look.Icon, text string) kit.Node {
	return kit.Row(kit.Column(kit.Icon(icon, 15, look.Colours().Muted)).Pad(0, 2), kit.Column(kit.Note(text).Wrap()).Grow(1)).Gap(10).Across(kit.Start)
}
