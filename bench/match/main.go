// Command match measures lockstep matches of Skirmish against the project's targets:
// order size, traffic, the time from a click to its tick, crashes, stalled time, tick cost and catching up.
//
// Networks are simulated, on a virtual clock. Tick cost, and the computing in a rejoin, take real time.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

var (
	seeds  = flag.Int("seeds", 5, "matches for each row of stalled time")
	length = flag.Duration("length", time.Minute, "length of each of those matches")
)

func main() {
	// The virtual clock of testing/synctest needs a test to run in. -test.run chooses among these.
	testing.Main(regexp.MatchString, []testing.InternalTest{
		{Name: "Orders", F: orders},
		{Name: "Traffic", F: traffic},
		{Name: "Clicks", F: clicks},
		{Name: "Crashes", F: crashes},
		{Name: "Stalls", F: stalls},
		{Name: "Uplink", F: uplink},
		{Name: "Ticks", F: ticks},
		{Name: "Rejoin", F: rejoin},
	}, nil, nil)
}

// table prints a title and the heads of the columns. Flush it when its rows are written.
func table(title string, columns ...string) *tabwriter.Writer {
	fmt.Printf("\n%s\n", title)
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.Join(columns, "\t"))
	return w
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
