package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/transport"
)

// aftermath is how long a drop goes on spoiling the figures: loss covers ten seconds, and a match's
// memory of who was late takes fifteen to fade.
const aftermath = 25 * time.Second

// A Verdict is the one thing that most needs mending, as told to this player.
type Verdict struct {
	Text    string
	Advice  string        // what to do; empty if all is well
	Quality Quality       // how bad it is
	Culprit transport.Key // whom it blames; zero if nobody, or if the evidence does not say
	Graphs  transport.Key // the peer whose graphs show it; zero if any do, or none
}

const troubleshoot = "If it lasts, look at the Network page at both ends."

// verdict puts a dropped connection first, then a missing link, a slow computer, and the worst connection.
func (j *judge) verdict(s survey) Verdict {
	drop, dropped := j.latestDrop()
	var lag Laggard
	if len(j.match.Laggards) > 0 {
		lag = j.match.Laggards[0]
	}
	var laggard Member
	if i := slices.IndexFunc(s.members, func(m Member) bool { return m.Name == lag.Name }); i >= 0 {
		laggard = s.members[i]
	}
	switch {
	case len(s.pairs) == 0:
		return Verdict{Text: "No one else is here yet."}
	case dropped && s.member(drop.Who.Key) != Member{}:
		return j.afterDrop(drop)
	case s.worst().Quality == Down:
		return j.aboutLink(s.worst(), "There is no link between %s right now.", troubleshoot)
	case dropped: // whoever it was has left, and the figures still show them
		if s.worst().Quality > Good {
			return j.weakLink(s)
		}
	case lag.Computer && laggard != Member{}:
		return j.blame(laggard, Poor, "%s computer is not keeping up with the match.", "close other programs; or the host can pick smaller armies or a lower tick rate")
	case s.worst().Quality > Good:
		return j.weakLink(s)
	case lag.Name != "":
		return Verdict{Text: "Inputs have been arriving late, although every link looks good.", Advice: modeAdvice, Quality: Fair, Graphs: j.peerKey(laggard.Key)}
	}
	return Verdict{Text: "Everyone is well connected."}
}

const modeAdvice = "The host can pick bucket or rollback mode, under Advanced, so that nobody waits for a late input."

// latestDrop returns the drop that best explains the present: this player's own, or else one that is not over.
func (j *judge) latestDrop() (Incident, bool) {
	recent := slices.DeleteFunc(slices.Clone(j.timeline), func(i Incident) bool {
		return i.Kind != Dropped && i.Kind != LinkDown || j.now.Sub(i.To) > aftermath
	})
	if len(recent) == 0 {
		return Incident{}, false
	}
	rank := func(i Incident) int {
		return slices.Index([]bool{i.Who.Key == j.self, i.Kind == Dropped && i.Ongoing, i.Kind == Dropped, i.Ongoing, true}, true)
	}
	return slices.MinFunc(recent, func(a, b Incident) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), b.To.Compare(a.To)) }), true
}

func (j *judge) afterDrop(drop Incident) Verdict {
	lasted := fmt.Sprintf("for %.0f s", max(drop.Lasted(), time.Second).Seconds())
	link := Pair{A: j.self, B: drop.Who.Key, BName: drop.Who.Name, Quality: Down}
	switch own := drop.Who.Key == j.self; {
	case drop.Kind == LinkDown && drop.Ongoing:
		return j.aboutLink(link, "There is no link between %s right now.", "Muster keeps trying. "+troubleshoot)
	case drop.Kind == LinkDown:
		link.Quality = Fair
		return j.aboutLink(link, "The link between %s was down "+lasted+", and is back.", "If it happens again, "+cable+", at both ends.")
	case drop.Ongoing && own:
		return j.blame(drop.Who, Down, "%s connection dropped.", "check the cable or Wi-Fi; Muster reconnects by itself")
	case drop.Ongoing:
		return j.blame(drop.Who, Down, "%s connection dropped.", "check their cable or Wi-Fi, and that Muster is running; it reconnects by itself")
	case drop.asleep:
		return j.blame(drop.Who, Fair, "%s connection dropped "+lasted+", while this computer was asleep or frozen.", "keep it awake while you play")
	default:
		return j.blame(drop.Who, Fair, "%s connection dropped "+lasted+", and is back.", cable+", if it happens again")
	}
}

const cable = "use a cable instead of Wi-Fi"

// weakLink describes the worst link, which works but is not Good.
func (j *judge) weakLink(s survey) Verdict {
	worst := s.worst()
	remedy := cable + ", and stop uploads and streams on that network"
	if worst.Loss < fairLoss && worst.Jitter < fairJitter {
		remedy = "stop uploads and any VPN; if it is the distance, bucket or rollback mode hides it best"
	}
	figures := strings.ReplaceAll(symptoms(worst), "%", "%%")
	if m := s.weakSpot(worst, j.last); m != (Member{}) {
		return j.blame(m, worst.Quality, "%s connection is the weak spot: "+figures+".", remedy)
	}
	return j.aboutLink(worst, "The link between %s is "+worst.Quality.String()+": "+figures+".", "At both ends, "+remedy+".")
}

// blame fills format with "Your" or a name's possessive, and addresses the remedy to the one who can apply it.
func (j *judge) blame(m Member, q Quality, format, remedy string) Verdict {
	whose, advice := m.Name+"'s", "Ask them to "+remedy+"."
	if m.Key == j.self {
		whose, advice = "Your", strings.ToUpper(remedy[:1])+remedy[1:]+"."
	}
	return Verdict{Text: fmt.Sprintf(format, whose), Advice: advice, Quality: q, Culprit: m.Key, Graphs: j.peerKey(m.Key)}
}

// aboutLink fills format with a link's two ends, and blames neither.
func (j *judge) aboutLink(p Pair, format, advice string) Verdict {
	v, ends := Verdict{Advice: advice, Quality: p.Quality}, p.AName+" and "+p.BName
	switch j.self {
	case p.A:
		ends, v.Graphs = "you and "+p.BName, p.B
	case p.B:
		ends, v.Graphs = "you and "+p.AName, p.A
	}
	v.Text = fmt.Sprintf(format, ends)
	return v
}

func (j *judge) peerKey(k transport.Key) transport.Key {
	if k == j.self {
		return transport.Key{}
	}
	return k
}

func symptoms(p Pair) string {
	var found []string
	if p.Loss >= fairLoss {
		found = append(found, fmt.Sprintf("%.0f%% loss", 100*p.Loss))
	}
	if p.RTT >= fairRTT {
		found = append(found, fmt.Sprintf("%d ms round trip", p.RTT.Milliseconds()))
	}
	if p.Jitter >= fairJitter {
		found = append(found, fmt.Sprintf("%d ms jitter", p.Jitter.Milliseconds()))
	}
	if p.Path == transport.PathPlayerRelay || p.Path == transport.PathServerRelay {
		found = append(found, "relayed")
	}
	return strings.Join(found, ", ")
}
