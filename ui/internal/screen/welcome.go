package screen

import (
	"cmp"
	"runtime"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/home"
	"github.com/muster/muster/icons"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// noteEdition is raised whenever someone new sees something under the default settings, so that every player
// reads the note once more before anything is sent.
const noteEdition = 1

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
	name.Text = w.view.Settings.Name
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
		s.w.prefer(func(p *home.Preferences) { p.NoteSeen = noteEdition })
		s.w.begin()
	}
	s.w.sync()
}

func (s *welcomeScreen) build() kit.Node {
	next := kit.Button{Label: tr("Continue"), Weight: kit.Primary, OnPress: enabled(strings.TrimSpace(s.name.Text) != "", s.submit)}
	title, text := tr("Welcome to Muster"), tr("Get your friends into one game. No account needed.")
	if s.w.view.Settings.Name != "" {
		title, text = tr("One code is now enough"), tr("Muster now meets friends through a tracker. Please read who sees what.")
	}
	return centred("welcome", 620, kit.Column(
		kit.Column(
			kit.Object(s.logo),
			kit.Text(title).Size(26).Bold(),
			kit.Text(text).Muted(),
		).Gap(6).Across(kit.Middle),
		card(
			labelled(tr("What should other players call you?"), kit.Row(kit.Column(kit.Object(s.name)).Grow(1), next).Gap(8), ""),
			problem(s.err),
		).Pad(18, 16),
		kit.Column(
			privacyNote(s.w.view.Settings),
			kit.If(s.windows, fact(look.Warning, tr("Windows will ask next whether Muster may use the network. Allow it, or other players cannot reach you."))),
		).Gap(8).Pad(18, 0),
	).Gap(18))
}

func privacyNote(s home.Settings) kit.Node {
	trackers := cmp.Or(s.Trackers, when(s.STUN != home.None, app.PublicTracker), home.None)
	return kit.Column(
		caption(tr("What is sent, and to whom")),
		fact(look.People, tr("Whoever has your code or invite can join. Players in your game get your name, chat and address, encrypted. Your local network sees the games that you host.")),
		kit.If(trackers != home.None, fact(look.Link, trf("The tracker %s sees your address, when you host, join or look for your groups, and which addresses meet. It never sees a code, name, title or game.", trackers))),
		kit.If(s.Server != "", fact(look.Link, trf("The address server %s sees your address and the internet games that you host or join.", s.Server))),
		kit.If(s.DHT == home.Yes, fact(look.Link, tr("Strangers' computers in the BitTorrent DHT see your address, but not your game."))),
		fact(look.Globe, tr("STUN servers (Google's and Cloudflare's, unless you choose others) see your address when Muster asks what it is. Your router is asked to open the game's port.")),
		fact(look.Lock, tr("Nothing goes to Muster's makers. Settings can turn each of these servers off, and a LAN-only game uses none.")),
	).Gap(8)
}

func fact(icon look.Icon, text string) kit.Node {
	return kit.Row(kit.Column(kit.Icon(icon, 15, look.Colours().Muted)).Pad(0, 2), kit.Column(kit.Note(text).Wrap()).Grow(1)).Gap(10).Across(kit.Start)
}
