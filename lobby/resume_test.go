package lobby

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// storedResume returns what version 1 stored for a guest in a match of three.
func storedResume(t testing.TB) Config {
	var c Config
	identity, err := os.ReadFile("testdata/identity-v1.txt")
	if err == nil {
		err = c.Transport.Identity.UnmarshalText(bytes.TrimSpace(identity))
	}
	if err == nil {
		c.Resume, err = os.ReadFile("testdata/resume-v1.bin")
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestVersion1ResumeStaysReadable(t *testing.T) {
	saved := parseResume(storedResume(t))
	if saved == nil || len(saved.Members) != 2 || saved.Server == "" {
		t.Fatalf("got %v", saved)
	}
	var contact transport.Contact
	if err := contact.UnmarshalBinary(saved.Members[0].Contact); err != nil || len(contact.Addrs) == 0 {
		t.Errorf("the first contact is %+v, %v", contact, err)
	}
	for typed, want := range map[string]bool{"OURS": true, "theirs": false} {
		if target, _ := parseTarget(typed); target.leadsTo(saved) != want {
			t.Errorf("%q leading to the stored match is not %v", typed, want)
		}
	}
}

func FuzzResume(f *testing.F) {
	stored := storedResume(f)
	f.Add(stored.Resume)
	f.Fuzz(func(t *testing.T, data []byte) {
		c := stored
		c.Resume = data
		if saved := parseResume(c); saved != nil && (len(saved.Lobby) != 32 || transport.Key(saved.Self) != c.Transport.Identity.Key()) {
			t.Fatalf("accepted %v", saved)
		}
	})
}

func TestAFounderWhoCrashesBetweenMatchesReturnsToTheSameLobby(t *testing.T) {
	for _, away := range []time.Duration{0, 3 * time.Second, time.Minute} {
		simulate(t, func(w *world) {
			all := w.lanParty(w.lan(), 3, HostOptions{ID: "ours"})
			all[0].crash()
			time.Sleep(away)
			all[0].host(HostOptions{ID: "OURS"})
			w.agree(all...)
		})
	}
}

func TestHostingUnderAnotherIDDoesNotResume(t *testing.T) {
	simulate(t, func(w *world) {
		all := w.lanParty(w.lan(), 2, HostOptions{ID: "ours"})
		w.start(all...)
		all[0].crash()
		equal(w, "the ID", all[0].host(HostOptions{ID: "new"}).now().ID, "new")
	})
}

func TestAnAddressThatIsAboutToHostIsAskedAgain(t *testing.T) {
	simulate(t, func(w *world) {
		lan := w.lan()
		ada, bob := w.player("Ada", lan.AddHost()), w.player("Bob", lan.AddHost())
		c, err := ada.c.checked()
		w.ok(err)
		early, err := open(w.Context(), c)
		w.ok(err)
		joined := make(chan error)
		go func() { joined <- bob.tryJoin(ada.computer.Addr().String(), JoinOptions{}) }()
		time.Sleep(350 * time.Millisecond)
		early.release()
		ada.host(HostOptions{})
		w.ok(<-joined)
	})
}

func TestHostingAgainAppliesWhatIsAskedOrSaysWhyNot(t *testing.T) {
	first := HostOptions{Title: "Ours", Seats: 4, Settings: Settings{Label: "Hills"}}
	for word, change := range map[string]func(*Config, *HostOptions){
		"password": func(c *Config, _ *HostOptions) { c.Password = "secret" },
		"LAN-only": func(c *Config, _ *HostOptions) { c.LANOnly = true },
		"title":    func(_ *Config, o *HostOptions) { o.Title = "Other" },
		"seats":    func(_ *Config, o *HostOptions) { o.Seats = 2 },
		"public":   func(_ *Config, o *HostOptions) { o.Public = true },
		"open":     func(_ *Config, o *HostOptions) { o.Open = true },
		"settings": func(_ *Config, o *HostOptions) { o.Settings.Label = "Sea" },
	} {
		for _, id := range []string{"", "ours"} {
			simulate(t, func(w *world) {
				site, o := w.net.AddSite(simnet.SiteOptions{Kind: simnet.PortRestricted, Link: wan}), first
				ada, bob := w.player("Ada", site.AddHost()), w.player("Bob", site.AddHost())
				ada.c.Server, o.ID = w.server().URL, id
				w.agree(ada.host(o), bob.join(ada.now().Invite))
				ada.crash()
				time.Sleep(7 * time.Second)
				change(&ada.c, &o)
				if id != "" {
					w.mentions(ada.tryHost(o), word)
					return
				}
				s := ada.host(o).now()
				if !s.IsHost() || s.Locked != (ada.c.Password != "") || s.LANOnly != ada.c.LANOnly || s.Title != o.Title ||
					s.Seats != o.Seats || s.Public != o.Public || s.Open != o.Open || s.Settings.Label != o.Settings.Label {
					w.Errorf("with another %s, got %+v", word, s)
				}
			})
		}
	}
}

func TestTheSameCallResumesThoughTheSettingsHaveChangedSince(t *testing.T) {
	simulate(t, func(w *world) {
		o := HostOptions{Settings: Settings{Label: "Hills"}}
		all := w.lanParty(w.lan(), 2, o)
		w.ok(all[0].SetSettings(w.Context(), Settings{Label: "Sea"}))
		w.ok(all[0].SetPassword(w.Context(), "secret"))
		time.Sleep(time.Second)
		all[0].crash()
		all[0].c.Password = "secret"
		all[0].host(o)
		w.agree(all...)
	})
}

func TestAGuestWhoReturnsGetsTheNameAndRoleThatTheyAskFor(t *testing.T) {
	simulate(t, func(w *world) {
		all := w.lanParty(w.lan(), 3, HostOptions{ID: "ours"})
		bob, cy := all[1], all[2]
		bob.crash()
		bob.c.Name = "Robert"
		w.ok(bob.tryJoin("ours", JoinOptions{Spectate: true}))
		if me := bob.now().Me(); me.Name != "Robert" || !me.Spectator {
			w.Errorf("came back as %+v", me)
		}
		w.start(all[0], cy)
		cy.crash()
		w.mentions(cy.tryJoin("ours", JoinOptions{Spectate: true}), "seat in the running match")
	})
}
