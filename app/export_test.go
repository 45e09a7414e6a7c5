package app

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/muster/muster/app/health"
)

func TestTheExportHasTheAdviceAndTheTimeline(t *testing.T) {
	from := time.Date(2026, 3, 14, 20, 15, 0, 0, time.UTC)
	v := View{Room: &Room{Health: health.Health{
		Verdict:  health.Verdict{Text: "Bob's connection dropped.", Advice: "Wait."},
		Timeline: []health.Incident{{Kind: health.Dropped, Who: health.Member{Name: "Bob"}, From: from, To: from.Add(15 * time.Second)}},
	}}}
	var got struct {
		Verdict, Advice string
		Timeline        []struct {
			Kind, Player, From string
			Seconds            float64
		}
	}
	if err := json.Unmarshal(v.HealthJSON(), &got); err != nil || got.Verdict != "Bob's connection dropped." || got.Advice != "Wait." || len(got.Timeline) != 1 {
		t.Fatalf("got %+v, %v", got, err)
	}
	if i := got.Timeline[0]; i.Kind != "dropped" || i.Player != "Bob" || i.From != "2026-03-14T20:15:00Z" || i.Seconds != 15 {
		t.Errorf("got %+v", i)
	}
}
