package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/transport"
)

// verdict names the one thing that most needs mending: a missing link, then a
// slow computer, then the worst connection.
func verdict(all []Pair, laggards []Laggard) string {
	if len(all) == 0 {
		return "No one else is here yet."
	}
	worst := slices.MaxFunc(all, func(a, b Pair) int {
		return cmp.Or(cmp.Compare(a.Quality, b.Quality), cmp.Compare(a.Loss, b.Loss), cmp.Compare(a.RTT, b.RTT))
	})
	culprit := culprit(all, worst)
	switch {
	case worst.Quality == Down && culprit != "":
		return fmt.Sprintf("%s has no link to anyone right now.", culprit)
	case worst.Quality == Down:
		return fmt.Sprintf("%s and %s have no link to each other right now.", worst.AName, worst.BName)
	case len(laggards) > 0 && laggards[0].Computer:
		return fmt.Sprintf("%s's computer is not keeping up; the network is not the cause.", laggards[0].Name)
	case worst.Quality > Good && culprit != "":
		return fmt.Sprintf("%s's connection is the weak spot: %s.", culprit, symptoms(worst))
	case worst.Quality > Good:
		return fmt.Sprintf("The link between %s and %s is %s: %s.", worst.AName, worst.BName, worst.Quality, symptoms(worst))
	case len(laggards) > 0:
		return fmt.Sprintf("%s's inputs have been arriving late: their connection, not their computer.", laggards[0].Name)
	}
	return "Everyone is well connected."
}

// culprit names the end of the worst link whose every link is bad, while the
// other end has a better one. Two players alone cannot tell whose fault it is.
func culprit(all []Pair, worst Pair) string {
	best := func(k transport.Key) Quality {
		q := Down
		for _, p := range all {
			if p.A == k || p.B == k {
				q = min(q, p.Quality)
			}
		}
		return q
	}
	a, b := best(worst.A), best(worst.B)
	switch {
	case a == b, worst.Quality == Down && max(a, b) != Down:
		return ""
	case a > b:
		return worst.AName
	}
	return worst.BName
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
