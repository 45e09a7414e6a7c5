package share

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"reflect"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/app/share/internal/offer"
	"github.com/muster/muster/app/share/internal/pipe"
	"github.com/muster/muster/app/share/program"
)

// Version 2 of the protocol, as sent.
var (
	sampleFrames = map[string]frame{
		"8100000001000000020f8b":     {kind: kindOpen, fromGuest: true, id: 1, share: 2, port: 3979, data: []byte{}},
		"02000000010000000209266869": {kind: kindDatagram, id: 1, share: 2, port: 2342, data: []byte("hi")},
		"03e000023c00000002115d6869": {kind: kindAnnouncement, id: 0xe000023c, share: 2, port: 4445, data: []byte("hi")},
		"8400000001ac026869":         {kind: kindData, fromGuest: true, id: 1, number: 300, data: []byte("hi")},
		"050000000103":               {kind: kindEnd, id: 1, number: 3, data: []byte{}},
		"060000000104":               {kind: kindAbort, id: 1, number: 4, data: []byte{}},
		"070000000180800800":         {kind: kindCredit, id: 1, number: pipe.FirstWindow, data: []byte{}},
		"090000000180800805":         {kind: kindResume, id: 1, number: pipe.FirstWindow, delivered: 5, data: []byte{}},
		"080000000101":               {kind: kindReset, id: 1, number: reasonNotRunning, data: []byte{}},
	}
	sampleOffers, _ = hex.DecodeString("0a190d020000001204446f6f6d1a01642207080110a61218012801")
)

func encodeOffers(mine ...*hosted) []byte {
	data, _ := proto.Marshal(&offer.List{Shares: offersOf(mine)})
	return data
}

func TestVersion2IsStillSpoken(t *testing.T) {
	for sample, want := range sampleFrames {
		sent := want.appendTo(nil)
		if got, ok := parseFrame(sent); !ok || hex.EncodeToString(sent) != sample || !reflect.DeepEqual(got, want) {
			t.Errorf("%s is now sent as %x, and read as %+v", sample, sent, got)
		}
	}
	s := &hosted{share: share{id: ID{Number: 2}, name: "Doom", preset: Game{ID: "d"}, broadcast: true}, routes: []route{{Port: Port{UDP, 2342}, open: true}}}
	offers, ok := parseOffers(sampleOffers)
	if sent := encodeOffers(s); !bytes.Equal(sent, sampleOffers) || !ok || !reflect.DeepEqual(portsOf(offers.Shares[0]), s.ports()) {
		t.Errorf("the offers are now sent as %x, and read as %v", sent, offers)
	}
}

func FuzzMessages(f *testing.F) {
	for _, sample := range sampleFrames {
		f.Add(sample.appendTo(nil))
	}
	f.Add(sampleOffers)
	f.Add([]byte("\x02host\x005556\x003.0\x00"))
	f.Add([]byte("[MOTD]x[/MOTD][AD]25565[/AD]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if first, ok := parseFrame(data); ok {
			if again, _ := parseFrame(first.appendTo(nil)); !reflect.DeepEqual(first, again) {
				t.Errorf("%+v came back as %+v", first, again)
			}
		}
		offers, _ := parseOffers(data)
		for _, o := range offers.GetShares() {
			if len(o.Ports) == 0 && !o.Follows || len(o.Ports) > MaxPorts {
				t.Errorf("took %v", o)
			}
		}
		for _, a := range []Announcement{{Before: "[AD]", After: "[/AD]"}, {BeforeHost: "\x02", Before: "\x00", After: "\x00"}} {
			if head, _, tail, ok := a.cut(data); ok {
				if _, port, _, _ := a.cut(fmt.Appendf(nil, "%s7%s", head, tail)); port != 7 {
					t.Errorf("rewriting %q gave port %d", data, port)
				}
			}
		}
	})
}

func FuzzPresets(f *testing.F) {
	f.Add(builtIn)
	f.Add([]byte("tcp:1-3, 9/udp"))
	f.Add([]byte("pid:12, 9"))
	f.Fuzz(func(t *testing.T, data []byte) {
		games, _ := parsePresets(data)
		if typed, err := games.Parse(string(data)); err == nil && typed.Program == (program.Pick{}) {
			games = append(games, typed)
		}
		for _, g := range games {
			if err := checkPorts(g.Ports); g.Name == "" || err != nil && (len(g.Ports) > 0 || g.Announcement.Before == "") {
				t.Errorf("took %+v: %v", g, err)
			}
		}
	})
}
