package screen

import (
	"cmp"
	"strings"

	"github.com/muster/muster/transport"
	"github.com/muster/muster/ui/internal/kit"
)

// A turnForm edits the TURN setting in three fields. A password that is stored or pasted is in none of them.
type turnForm struct {
	server, user, password *kit.Entry
	kept                   string // the password, unless another is typed
}

func newTURNForm(setting string, entry func(value, placeholder string) *kit.Entry) *turnForm {
	f := &turnForm{server: entry("", "turn:HOST:PORT"), user: entry("", ""), password: entry("", "")}
	f.password.Password = true
	changed := f.server.OnChanged
	f.server.OnChanged = func(text string) {
		if _, err := transport.ParseTURN(text); err == nil { // pasted whole
			f.show(text)
		}
		changed(text)
	}
	f.show(setting)
	return f
}

func (f *turnForm) show(setting string) {
	login, _ := transport.ParseTURN(setting)
	scheme, _, _ := strings.Cut(strings.TrimSpace(setting), ":")
	f.kept = login.Password
	f.server.Text = when(setting != "", scheme+":"+setting[strings.LastIndex(setting, "@")+1:])
	f.user.Text, f.password.Text, f.password.PlaceHolder = login.Username, "", when(f.kept != "", tr("Saved"))
	for _, e := range []*kit.Entry{f.server, f.user, f.password} {
		e.Refresh()
	}
}

func (f *turnForm) setting() string {
	server := strings.TrimSpace(f.server.Text)
	scheme, address, _ := strings.Cut(server, ":")
	if !strings.EqualFold(scheme, "turn") && !strings.EqualFold(scheme, "turns") {
		scheme, address = "turn", server
	}
	return when(server != "", scheme+":"+strings.TrimSpace(f.user.Text)+":"+cmp.Or(f.password.Text, f.kept)+"@"+address)
}

func (f *turnForm) build() kit.Node {
	return kit.Row(
		labelled(tr("TURN relay"), kit.Object(f.server), tr("For when no direct path exists.")).Grow(2),
		labelled(tr("User"), kit.Object(f.user), "").Grow(1),
		labelled(tr("Password"), kit.Object(f.password), "").Grow(1),
	).Gap(10).Across(kit.Start)
}
