// Command state measures state replication against the project's targets, and compares the delay
// and traffic of all five modes. Networks are simulated, on a virtual clock.
package main

import (
	"flag"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/transport/simnet"
)

var length = flag.Duration("length", 30*time.Second, "time measured in each run")

// warmUp covers loading, the first whole world and the links' first estimates.
const warmUp = 10 * time.Second

func main() {
	// testing/synctest runs only inside a test. -test.run chooses among these.
	testing.Main(regexp.MatchString, []testing.InternalTest{
		{Name: "Accuracy", F: accuracy}, {Name: "Interest", F: interest}, {Name: "Modes", F: modes},
	}, nil, nil)
}

// linked returns peers that are a round trip apart, with a loss each way.
func linked(t *testing.T, peers int, roundTrip time.Duration, loss float64) *meshtest.Group {
	// A packet crosses two sites' links.
	return meshtest.Linked(t, peers, meshtest.Options{Seed: 1, Link: simnet.Link{Delay: roundTrip / 4, Loss: 1 - math.Sqrt(1-loss)}})
}

// report prints a title, and a table of tab-separated rows.
func report(t *testing.T, title string, rows []string) {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "\n%s\n%s\n", title, strings.Join(rows, "\n"))
	must(t, w.Flush())
}

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

var verdicts = map[bool]string{true: "met", false: "MISSED"}

func percentile[T float64 | time.Duration](samples []T, p int) T {
	slices.Sort(samples)
	return samples[(len(samples)-1)*p/100]
}
