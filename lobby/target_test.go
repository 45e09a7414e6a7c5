package lobby

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby/internal/invite"
	"github.com/muster/muster/transport"
)

func TestAddressesParse(t *testing.T) {
	for typed, want := range map[string]string{
		"host":               "host:49094",
		"host:2000":          "host:2000",
		" pc.example.org ":   "pc.example.org:49094",
		"192.168.1.2":        "192.168.1.2:49094",
		"<192.168.1.2:7>":    "192.168.1.2:7",
		"::1":                "[::1]:49094",
		"[::1]":              "[::1]:49094",
		"[::1]:49094":        "[::1]:49094",
		"fe80::1%eth0":       "[fe80::1%eth0]:49094",
		"[fe80::1%eth0]:200": "[fe80::1%eth0]:200",
		"7k3m-q9xd-42hf":     "",
		"Friday night":       "",
		"Muster: the game":   "",
	} {
		if got, err := parseTarget(typed); err != nil || got.address != want {
			t.Errorf("%q is the address %q (%v), want %q", typed, got.address, err, want)
		}
	}
}

func TestAnIDMayNameItsServer(t *testing.T) {
	got, err := parseTarget("ada@home@games.example.org/")
	if err != nil || got.server != "https://games.example.org" || !slices.Contains(got.ids, "ada@home") {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestNonsenseIsRefused(t *testing.T) {
	for _, typed := range []string{"", " \n", "---", "10.0.0.1:0", "10.0.0.1:70000", "[fe80::1%eth0]:70000", "[fe80::1%eth0]:", strings.Repeat("long ", 20), invite.FormatReply([]byte("x"))} {
		if _, err := parseTarget(typed); !errors.Is(err, ErrBadTarget) {
			t.Errorf("%q: got %v", typed, err)
		}
	}
}

func sampleInvite() string {
	contact := transport.Contact{Key: transport.Key{1}, Addrs: []netip.AddrPort{netip.MustParseAddrPort("192.0.2.1:49094")}}
	return invite.Invite{Lobby: [32]byte{2}, Rules: "1", Contact: encodeContact(contact), Server: "https://example.org"}.String()
}

func TestEveryCutOrChangedInviteIsCalledDamaged(t *testing.T) {
	whole := sampleInvite()
	var damaged []string
	for i := range whole {
		if i >= len("muster:") {
			damaged = append(damaged, whole[:i], whole[:i]+" see you there")
		}
		for _, c := range []string{"0", "z", "!", ""} {
			if changed := whole[:i] + c + whole[i+1:]; changed != whole {
				damaged = append(damaged, changed)
			}
		}
	}
	for _, typed := range append(damaged, whole[20:]) {
		// What follows a cut can happen to be the character that was cut off.
		if strings.HasPrefix(strings.ReplaceAll(typed, " ", ""), whole) || typed == "muster: see you there" {
			continue
		}
		if _, err := parseTarget(typed); !errors.Is(err, ErrBadInvite) {
			t.Errorf("%q: got %v", typed, err)
		}
	}
}

func TestAGeneratedIDHas58RandomBits(t *testing.T) {
	var seen [idLength]map[rune]bool
	for range 2000 {
		id := generateID()
		if got, err := parseTarget(id); err != nil || got.address != "" || got.code != id || text.Fold(id) != id {
			t.Fatalf("%q: %+v, %v", id, got, err)
		}
		for i, symbol := range strings.ReplaceAll(id, "-", "") {
			if seen[i] == nil {
				seen[i] = make(map[rune]bool)
			}
			seen[i][symbol] = true
		}
	}
	ids := 1
	for _, symbols := range seen {
		ids *= len(symbols)
	}
	if ids != 1<<58 {
		t.Errorf("there are %d IDs", ids)
	}
}

func TestAGeneratedIDIsTheSameHoweverItIsTyped(t *testing.T) {
	const id = "7k0m-q1xv-42hf"
	for _, typed := range []string{
		"7K0M-Q1XV-42HF", "7k0mq1xv42hf", " 7k0m q1xv\t42hf\r\n", "7 k 0 m q 1 x v 4 2 h f", "7kOm-qIxu-42hf", "7kom–qlxv—42hf", "7k0m_q1xv_42hf.",
		"７ｋ０ｍ－ｑ１ｘｖ－４２ｈｆ", "7КОМ-q1Хv-42Нf", "“7k0m-q1xv-42hf”", "`7k0m-q1xv-42hf`", "[20:15] Ada: it's on, come along and bring some friends; the code is **7k0m-q1xv-42hf**!",
	} {
		if got, err := parseTarget(typed); err != nil || got.code != id || got.address != "" {
			t.Errorf("%q: %+v, %v", typed, got, err)
		}
	}
	for _, chosen := range []string{"friday-gaming", "fridaygaming", "7k0m-q1xv-42h", "7k0m-q1xv-42hff", "203.10.11.125", "2001::a:b:c:1", "2nas.example"} {
		if got, err := parseTarget(chosen); err != nil || got.code != "" {
			t.Errorf("%q: %+v, %v", chosen, got, err)
		}
	}
}

func FuzzTarget(f *testing.F) {
	for _, s := range []string{sampleInvite(), "a@b:1", "[fe80::1%x]:1", "[fe80::1%a]b]:1", "a@fe80::1%é", "muster:", "Ada"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		got, err := parseTarget(s)
		if usable := got.invite != nil || len(got.ids) > 0 || got.address != ""; usable != (err == nil) {
			t.Fatalf("got %+v, %v", got, err)
		}
		// The finders rely on both.
		if _, _, err := net.SplitHostPort(got.address); got.address != "" && err != nil {
			t.Errorf("%q is the address %q: %v", s, got.address, err)
		}
		if _, err := ParseServer(got.server); got.server != "" && err != nil {
			t.Errorf("%q names the server %q: %v", s, got.server, err)
		}
	})
}
