package health

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/transport"
)

var trio = []Member{{Key: transport.Key{'A'}, Name: "Ada"}, {Key: transport.Key{'B'}, Seat: 1, Name: "Bob"}, {Key: transport.Key{'C'}, Seat: 2, Name: "Cy"}}

// triangle pairs Ada, Bob and Cy by links that are good but for the given ones.
func triangle(links map[string]entry) survey {
	s := survey{members: trio, pairs: pairs(trio, func(k transport.Key) (entries []entry) {
		for _, m := range trio {
			e, ok := links[string([]byte{k[0], m.Key[0]})]
			if !ok {
				e, ok = links[string([]byte{m.Key[0], k[0]})]
			}
			if !ok {
				e = entry{path: transport.PathDirect, rtt: 20 * time.Millisecond}
			}
			e.seat = m.Seat
			entries = append(entries, e)
		}
		return entries
	})}
	for _, p := range s.linksOf(trio[0].Key) {
		s.peers = append(s.peers, Peer{Peer: transport.Peer{Key: p.B, Path: p.Path}, Quality: p.Quality})
	}
	return s
}

func TestTheVerdictNamesWhoAndWhyAndWhatToDo(t *testing.T) {
	type links = map[string]entry
	lossy := entry{path: transport.PathDirect, loss: 0.12}
	far := entry{path: transport.PathServerRelay, rtt: 180 * time.Millisecond}
	lan, viaBob := entry{path: transport.PathLAN}, entry{path: transport.PathPlayerRelay}
	for _, c := range []struct {
		before, now  links
		laggards     []Laggard
		outage       bool
		text, advice string
		graphs       byte
	}{
		{text: "Everyone is well connected."},
		{now: links{"AC": lossy, "BC": lossy}, laggards: []Laggard{{Name: "Cy"}}, text: "Cy's connection is the weak spot: 12% loss.", advice: "Ask them to use a cable", graphs: 'C'},
		{now: links{"AB": lossy, "AC": lossy}, text: "Your connection is the weak spot: 12% loss.", advice: "Use a cable"},
		{now: links{"CB": far}, text: "The link between Bob and Cy is fair: 180 ms round trip, relayed.", advice: "distance"},
		{now: links{"AC": lossy, "BC": far}, text: "The link between you and Cy is poor: 12% loss.", advice: "At both ends", graphs: 'C'},
		// Ada and Bob share a home, so either line may be at fault.
		{before: links{"AB": lan}, now: links{"AB": lan, "AC": lossy, "BC": lossy}, text: "The link between you and Cy is poor: 12% loss.", advice: "At both ends", graphs: 'C'},
		{before: links{"AB": lan}, now: links{"AB": lan, "AC": {}, "BC": {}}, text: "There is no link between you and Cy right now.", advice: "keeps trying", graphs: 'C'},
		{before: links{"BC": lan}, now: links{"AB": {}, "AC": {}, "BC": lan}, text: "There is no link between you and Bob right now.", advice: "keeps trying", graphs: 'B'},
		// Bob relays for Cy, and takes that link with him.
		{before: links{"AC": viaBob}, now: links{"AB": {}, "AC": {}, "BC": {}}, text: "There is no link between you and Bob right now.", advice: "keeps trying", graphs: 'B'},
		{laggards: []Laggard{{"Bob", true}}, text: "Bob's computer is not keeping up with the match.", advice: "Ask them to close", graphs: 'B'},
		{laggards: []Laggard{{"Ada", true}}, text: "Your computer is not keeping up with the match.", advice: "Close other programs"},
		{laggards: []Laggard{{"Bob", false}}, text: "Inputs have been arriving late, although every link looks good.", advice: "bucket", graphs: 'B'},
		{now: links{"AB": {}, "CB": {}}, laggards: []Laggard{{"Cy", true}}, text: "Bob's connection dropped.", advice: "reconnects", graphs: 'B'},
		{now: links{"AB": {}, "AC": {}}, outage: true, laggards: []Laggard{{"Cy", true}}, text: "Your connection dropped.", advice: "Check the cable"},
		{now: links{"CB": {}}, text: "There is no link between Bob and Cy right now.", advice: "Network page"},
	} {
		j, start := judge{self: trio[0].Key}, time.Now()
		j.observe(start, triangle(c.before), Match{})
		now := triangle(c.now)
		if c.outage {
			now.outage.Start = start
		}
		j.observe(start.Add(Interval), now, Match{Laggards: c.laggards})
		if got := j.verdict(now); got.Text != c.text || !strings.Contains(got.Advice, c.advice) || got.Graphs != (transport.Key{c.graphs}) {
			t.Errorf("got  %s %s (graphs %c)\nwant %s %s (graphs %c)", got.Text, got.Advice, got.Graphs[0], c.text, c.advice, c.graphs)
		}
	}
}

func TestTheTimelineKeepsEachIncidentOnceForTenMinutes(t *testing.T) {
	j, now := judge{self: trio[0].Key}, time.Now()
	var match Match
	pass := func(seconds int, links map[string]entry, stall time.Duration) {
		for range seconds {
			now, match.Stalled = now.Add(Interval), match.Stalled+stall
			j.observe(now, triangle(links), match)
		}
	}
	lossy, relayed := entry{path: transport.PathDirect, loss: 0.2}, entry{path: transport.PathServerRelay}
	pass(5, nil, noticeable/2)
	pass(1, map[string]entry{"AC": {}}, 0)
	pass(8, map[string]entry{"AC": {}, "BC": {}}, 0)
	pass(40, nil, 0)
	pass(3, nil, Interval)
	pass(6, map[string]entry{"AB": lossy, "BC": lossy}, 0)
	pass(1, map[string]entry{"AB": relayed}, 0)
	var got []string
	for _, i := range j.timeline {
		got = append(got, fmt.Sprint(i.Text, " ", i.Lasted(), " ", i.Ongoing))
	}
	want := []string{
		"Cy's connection dropped. 7s false", "The match was held up. 3s false",
		"Bob's connection is the weak spot: 20% loss. 5s false", "Your link to Bob now runs through a server. 0s false",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if pass(int(timelineSpan/Interval), map[string]entry{"AB": relayed}, 0); len(j.timeline) != 1 {
		t.Errorf("ten minutes later it has %+v, want the last incident alone", j.timeline)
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
