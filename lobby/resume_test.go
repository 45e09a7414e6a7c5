package lobby

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/muster/muster/transport"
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
