package invite

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"reflect"
	"strings"
	"testing"
)

var sample = Invite{
	Flags: Locked, App: TagOf("muster-skirmish"), Lobby: [32]byte{1, 2, 3}, Ticket: Ticket{9, 8, 7},
	Rules: "1", Contact: []byte("contact"), Server: "https://example.org",
}

// Codes that version 1 made. Every later version must read them.
const (
	sampleText = "muster:1OgVXiwTzCl00000000000000000000000000000000000000002TyR00000000KJT8XI58Bx3JXH8y0gFQDgsDn8i7fSRhFJR09ZECqkUUHNq"
	replyText  = "muster-reply:1NIhwrJ2xvo000004K0PWv"
)

func TestVersion1CodesStayReadable(t *testing.T) {
	if got, err := Parse(sampleText); err != nil || !reflect.DeepEqual(got, sample) {
		t.Errorf("got %+v, %v; today's is %s", got, err, sample)
	}
	if got, err := first(ParseReplies(replyText)); err != nil || string(got) != "signal" {
		t.Errorf("got %q, %v; today's is %s", got, err, FormatReply([]byte("signal")))
	}
}

func TestEveryLengthSurvivesTheRoundTrip(t *testing.T) {
	for n := range 40 {
		blob := bytes.Repeat([]byte{0xff}, n)
		if got, err := first(ParseReplies("see " + FormatReply(blob) + "thanks")); err != nil || !bytes.Equal(got, blob) {
			t.Errorf("%d bytes: got %x, %v", n, got, err)
		}
	}
}

func TestASoundInviteIsFoundAfterADamagedOne(t *testing.T) {
	if _, err := Parse(sampleText[:50] + " oops, again: Muster:" + sampleText[len(invitePrefix):]); err != nil {
		t.Error(err)
	}
}

func TestInvitesAndRepliesAreNotMistakenForEachOther(t *testing.T) {
	if _, err := Parse(replyText); !errors.Is(err, ErrAbsent) {
		t.Error(err)
	}
	if _, err := first(ParseReplies(sampleText)); !errors.Is(err, ErrAbsent) {
		t.Error(err)
	}
}

func TestALaterVersionIsNotCalledDamaged(t *testing.T) {
	frame := []byte{0x20, 0, 0, 0}
	n := binary.BigEndian.Uint64(binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame)))
	var text string
	for range blockChars {
		text, n = alphabet[n%62:][:1]+text, n/62
	}
	if _, err := Parse(invitePrefix + text); !errors.Is(err, ErrNewer) {
		t.Error(err)
	}
}

// FuzzParse also wraps its input, since a mutation all but never gets past the checksum.
func FuzzParse(f *testing.F) {
	f.Add(sampleText)
	f.Add(strings.Repeat("\x01", 60))
	f.Fuzz(func(t *testing.T, s string) {
		for _, text := range []string{s, wrap(invitePrefix, []byte(s[:min(len(s), maxBody)]))} {
			v, err := Parse(text)
			if err != nil {
				continue
			}
			if again, err := Parse(v.String()); err != nil || !reflect.DeepEqual(again, v) {
				t.Fatalf("%+v became %+v, %v", v, again, err)
			}
		}
	})
}

func TestAnInviteNamesItsTrackers(t *testing.T) {
	v := sample
	v.Trackers = []string{"wss://one.example", "ws://two.example:8000/announce"}
	if got, err := Parse(v.String()); err != nil || !reflect.DeepEqual(got, v) {
		t.Errorf("got %+v, %v", got, err)
	}
}
