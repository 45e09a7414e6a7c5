package health

import (
	"bytes"
	"testing"
	"time"

	"github.com/muster/muster/transport"
)

// triangle pairs Ada, Bob and Cy by links that are good but for the given ones.
func triangle(links map[string]entry) []Pair {
	members := []Member{{transport.Key{'A'}, 0, "Ada"}, {transport.Key{'B'}, 1, "Bob"}, {transport.Key{'C'}, 2, "Cy"}}
	return pairs(members, func(k transport.Key) (entries []entry) {
		for _, m := range members {
			e, ok := links[string([]byte{k[0], m.Key[0]})]
			if !ok {
				e = entry{path: transport.PathDirect, rtt: 20 * time.Millisecond}
			}
			e.seat = m.Seat
			entries = append(entries, e)
		}
		return entries
	})
}

func TestTheVerdictNamesWhoAndWhy(t *testing.T) {
	lossy := entry{path: transport.PathDirect, loss: 0.12}
	far := entry{path: transport.PathServerRelay, rtt: 180 * time.Millisecond}
	for _, c := range []struct {
		pairs    []Pair
		laggards []Laggard
		want     string
	}{
		{nil, nil, "No one else is here yet."},
		{triangle(nil), nil, "Everyone is well connected."},
		{triangle(map[string]entry{"AC": lossy, "BC": lossy}), []Laggard{{Name: "Cy"}}, "Cy's connection is the weak spot: 12% loss."},
		{triangle(map[string]entry{"CB": far}), nil, "The link between Bob and Cy is fair: 180 ms round trip, relayed."},
		{triangle(map[string]entry{"AB": lossy})[:1], nil, "The link between Ada and Bob is poor: 12% loss."},
		{triangle(nil), []Laggard{{"Bob", true}}, "Bob's computer is not keeping up; the network is not the cause."},
		{triangle(nil), []Laggard{{"Bob", false}}, "Bob's inputs have been arriving late: their connection, not their computer."},
		{triangle(map[string]entry{"AB": {}, "CB": {}}), []Laggard{{"Bob", true}}, "Bob has no link to anyone right now."},
		{triangle(map[string]entry{"AB": {}, "CB": far}), nil, "Ada and Bob have no link to each other right now."},
	} {
		if got := verdict(c.pairs, c.laggards); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

// This sample is never edited: peers of every later version send the same bytes.
var reportV1 = []byte{3, 2, 0x01, 0x2C, 7, 10}

func TestAVersion1ReportIsRead(t *testing.T) {
	want := entry{3, transport.PathDirect, 300 * time.Millisecond, 7 * time.Millisecond, 0.05}
	if got, ok := parseReport(reportV1); !ok || len(got) != 1 || got[0] != want {
		t.Errorf("got %+v", got)
	}
}

func FuzzReport(f *testing.F) {
	f.Add(reportV1)
	f.Add([]byte{0, 9, 0, 0, 0, 255})
	f.Fuzz(func(t *testing.T, data []byte) {
		if entries, ok := parseReport(data); ok && !bytes.Equal(appendReport(nil, entries), data) {
			t.Errorf("%x was read as %+v", data, entries)
		}
	})
}
