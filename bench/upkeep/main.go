// Command upkeep measures what faults cost a mesh, and what it spends while nothing happens, against the
// project's targets. Networks are simulated, on a virtual clock.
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

	"github.com/muster/muster/transport/simnet"
)

var (
	cuts  = flag.Uint64("cuts", 20, "matches for each row of cut paths")
	joins = flag.Uint64("joins", 100, "joins at each rate of loss")
)

// wan puts two sites 50 ms of round trip apart.
var wan = simnet.Link{Delay: 12500 * time.Microsecond}

func main() {
	// The virtual clock of testing/synctest needs a test to run in. -test.run chooses among these.
	testing.Main(regexp.MatchString, []testing.InternalTest{
		{Name: "Cuts", F: cutPaths},
		{Name: "Standby", F: standby},
		{Name: "Idle", F: idle},
		{Name: "Absent", F: absent},
		{Name: "Joins", F: lossyJoins},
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
