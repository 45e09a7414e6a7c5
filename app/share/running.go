package share

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/app/share/program"
)

// A Running program listens for players, or may.
type Running struct {
	PID int32
	// Name is the program's own, and Title what its share would be called.
	Name, Title string
	// Ports are open to other computers. Private ones are open to this computer alone, and are shared only if asked for.
	Ports, Private []Port
	// Likely says that it has a preset, or is installed where games are.
	Likely bool

	byName bool // no other goes by its name
}

// gameFolder matches where stores and distributions install games.
var gameFolder = regexp.MustCompile(`(?i)[/\\](steamapps|[\w ]*games|gog galaxy|itch|lutris|heroic|\.?minecraft)[/\\]`)

// Running returns this user's programs that have a port open, with likely games first.
func (ps Presets) Running(table program.Table) ([]Running, error) {
	programs, err := program.Listening(table)
	var all []Running
	for _, p := range programs {
		g := ps.recognise(p)
		r := Running{PID: p.PID, Name: p.Name, Title: g.Name, Likely: g.ID != "" || gameFolder.MatchString(p.Path)}
		r.byName = !strings.Contains(p.Name, ",") && !slices.ContainsFunc(programs, func(other program.Program) bool { return other.PID != p.PID && other.Is(p.Name) })
		for _, s := range p.Sockets {
			if port := portOf(s.UDP, s.Addr.Port()); s.Addr.Addr().IsLoopback() {
				r.Private = append(r.Private, port)
			} else if !ps.hearsAt(port) {
				r.Ports = append(r.Ports, port)
			}
		}
		slices.SortFunc(r.Ports, g.comparePorts)
		slices.SortFunc(r.Private, g.comparePorts)
		r.Ports = slices.Compact(r.Ports)
		r.Private = slices.DeleteFunc(slices.Compact(r.Private), func(p Port) bool { return slices.Contains(r.Ports, p) })
		if len(r.Ports)+len(r.Private) > 0 {
			all = append(all, r)
		}
	}
	slices.SortStableFunc(all, func(a, b Running) int { return cmp.Compare(a.rank(), b.rank()) })
	return all, err
}

func (r Running) rank() (rank int) {
	if !r.Likely {
		rank += 2
	}
	if len(r.Ports) == 0 {
		rank++
	}
	return rank
}

// Pick returns what [Presets.Parse] reads as this program, with those of its private ports. Where it can,
// it gives the name, which still means the same game after a restart.
func (r Running) Pick(private []Port) string {
	pick := fmt.Sprint("pid:", r.PID)
	if r.byName {
		pick = "program:" + r.Name
	}
	return withPorts(pick, private)
}

func withPorts(pick string, private []Port) string {
	return strings.TrimSuffix(pick+", "+listPorts(private), ", ")
}

// recognise returns a program's preset, or else a game that has only its name.
func (ps Presets) recognise(p program.Program) Game {
	for _, g := range slices.Backward(ps) { // The user's own come last, and win.
		if slices.ContainsFunc(g.Programs, p.Is) {
			return g
		}
	}
	return Game{Name: p.Name}
}
