package share

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/BurntSushi/toml"

	"github.com/muster/muster/app/internal/edited"
	"github.com/muster/muster/app/share/program"
	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/internal/text"
)

const (
	presetsVersion = 1
	// maxPresetsFile holds a thousand games.
	maxPresetsFile = 256 << 10
)

//go:embed presets.toml
var builtIn []byte

// Presets are the games that a player can pick from.
type Presets []Game

// LoadPresets returns the built-in games and those in the file at path, which may be missing. A game
// there replaces a built-in one with the same ID. With an error it still returns every game that is sound.
func LoadPresets(path string) (Presets, error) {
	all, err := parsePresets(builtIn)
	if err != nil {
		panic(err)
	}
	own, err := readPresets(path)
	for _, g := range own {
		if i := slices.IndexFunc(all, func(other Game) bool { return other.ID == g.ID }); i >= 0 {
			all[i] = g
		} else {
			all = append(all, g)
		}
	}
	if err != nil {
		return all, fmt.Errorf("the games in %s: %w", path, err)
	}
	return all, nil
}

func readPresets(path string) (Presets, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxPresetsFile+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxPresetsFile {
		return nil, fmt.Errorf("the file is larger than the limit of %d KiB", maxPresetsFile>>10)
	}
	return parsePresets(data)
}

// ByID returns a preset, or the zero Game.
func (ps Presets) ByID(id string) Game {
	if i := slices.IndexFunc(ps, func(g Game) bool { return g.ID == id }); i >= 0 {
		return ps[i]
	}
	return Game{}
}

// programSpec matches "program:NAME" and "pid:N", which the private ports to include may follow.
var programSpec = regexp.MustCompile(`(?is)^\s*(program|pid)\s*[:=]\s*([^,]*?)\s*(?:,(.*))?$`)

func parseProgram(kind, which, private string) (g Game, err error) {
	if g.Program.Name = strings.Trim(which, `"'`); strings.EqualFold(kind, "pid") {
		pid, _ := strconv.ParseUint(which, 10, 31)
		if g.Program = (program.Pick{PID: int32(pid)}); strconv.Itoa(int(pid)) != which {
			g.Program.PID = 0
		}
	}
	if g.Program == (program.Pick{}) {
		return g, fmt.Errorf("%q names no program: write program:NAME or pid:N, as `muster games --running` lists them", text.Title(kind+":"+which))
	}
	g.Ports, err = parsePorts(private)
	return g, err
}

// Parse reads what a player typed: a preset's ID or name, a running program, or a list of ports.
func (ps Presets) Parse(typed string) (Game, error) {
	if m := programSpec.FindStringSubmatch(typed); m != nil {
		return parseProgram(m[1], m[2], m[3])
	}
	folded := text.Fold(typed)
	if i := slices.IndexFunc(ps, func(g Game) bool { return g.ID == folded || text.Fold(g.Name) == folded }); i >= 0 {
		return ps[i], nil
	}
	ports, err := parsePorts(typed)
	if err != nil && !strings.ContainsFunc(typed, unicode.IsDigit) {
		ids := make([]string, len(ps))
		for i, g := range ps {
			ids[i] = g.ID
		}
		return Game{}, fmt.Errorf("%q is not a game that Muster knows: give a port such as 5029, program:NAME, or one of %s", text.Title(typed), strings.Join(ids, ", "))
	}
	if err = cmp.Or(err, checkPorts(ports)); err != nil {
		return Game{}, err
	}
	return Game{Name: listPorts(ports), Ports: ports}, nil
}

// A preset is a game as the file spells it.
type preset struct {
	ID, Name, LAN, Hint      string
	Ports                    portList
	AnnounceTo               string `toml:"announce_to"`
	AnnouncePort             string `toml:"announce_port"`
	SearchTo                 string `toml:"search_to"`
	Programs, Client, Launch []string
	Source                   string // where the facts were checked; only people read it
}

// A portList is written as a list or as one string. Whatever else it is, parsePorts says what is wrong.
type portList string

func (l *portList) UnmarshalTOML(value any) error {
	items, ok := value.([]any)
	if !ok {
		items = []any{value}
	}
	for _, item := range items {
		*l += portList(fmt.Sprint(item, ", "))
	}
	return nil
}

func parsePresets(data []byte) (games Presets, err error) {
	var file struct {
		Version int
		Game    []preset
	}
	meta, err := toml.Decode(strings.ReplaceAll(edited.Text(data), "\u00a0", " "), &file)
	if file.Version > presetsVersion {
		return nil, fmt.Errorf("the file is of version %d and this Muster reads version %d: update Muster", file.Version, presetsVersion)
	}
	if err != nil {
		return nil, fmt.Errorf(`%s (start each game with a line [[game]], and put text in straight quotes: name = "My game")`,
			text.Chat(strings.TrimPrefix(err.Error(), "toml: ")))
	}
	if unknown := meta.Undecoded(); len(unknown) > 0 {
		return nil, fmt.Errorf("%q is not a setting: after a line [[game]] come id, name, ports, lan, search_to, announce_to, announce_port, hint, programs, client, launch and source",
			text.Title(unknown[0].String()))
	}
	var problems []error
	for i, p := range file.Game {
		g, err := p.game()
		if err == nil && slices.ContainsFunc(games, func(other Game) bool { return other.ID == g.ID }) {
			err = fmt.Errorf("the ID %q is used twice: give each game its own", g.ID)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("game %d (%s): %w", i+1, cmp.Or(g.Name, "no name"), err))
			continue
		}
		games = append(games, g)
	}
	return games, errors.Join(problems...)
}

func (p preset) game() (g Game, err error) {
	g = Game{Name: text.Title(cmp.Or(p.Name, p.ID)), Hint: text.Chat(p.Hint), LAN: Discovery(text.Fold(p.LAN))}
	if g.ID = text.Fold(cmp.Or(text.Title(p.ID), g.Name)); g.Name == "" {
		return g, errors.New(`it needs a line such as name = "My game"`)
	}
	if g.Ports, err = parsePorts(string(p.Ports)); err != nil {
		return g, err
	}
	g.Programs, g.Launch = p.Programs, Launch{p.Client, p.Launch}
	if len(p.Launch)+len(p.Client) > 0 && !slices.ContainsFunc(p.Launch, func(arg string) bool { return strings.Contains(arg, "{host}") || strings.Contains(arg, "{address}") }) {
		return g, errors.New(`launch must list the game's arguments, with {address} or {host} in one, as in ["-connect", "{address}"]`)
	}
	if p.SearchTo != "" {
		g.Search, _ = netip.ParseAddrPort(strings.TrimSpace(p.SearchTo))
		if to := g.Search.Addr(); !to.Is4() || !to.IsMulticast() || !slices.Contains(g.Ports, Port{UDP, g.Search.Port()}) {
			return g, errors.New(`search_to must be an IPv4 multicast address with one of the game's UDP ports, as in "225.1.1.1:4555"`)
		}
	}
	if p.AnnounceTo+p.AnnouncePort != "" {
		g.LAN = cmp.Or(g.LAN, ByAnnounce)
		if g.LAN != ByAnnounce {
			return g, errors.New(`announce_to and announce_port go with lan = "announce"`)
		}
	}
	switch g.LAN {
	case "", ByAddress:
	case ByBroadcast:
		if !slices.ContainsFunc(g.Ports, func(p Port) bool { return p.Protocol == UDP }) {
			return g, errors.New(`lan = "broadcast" needs a UDP port, the one that clients broadcast to`)
		}
	case ByAnnounce:
		if g.Announcement, err = p.announcement(); err != nil || g.Announcement.Before != "" {
			return g, err
		}
	default:
		return g, fmt.Errorf(`lan is %q, and must be "broadcast", "announce" or "none"`, text.Title(p.LAN))
	}
	return g, checkPorts(g.Ports)
}

func (p preset) announcement() (a Announcement, err error) {
	a.To, _ = netip.ParseAddrPort(strings.TrimSpace(p.AnnounceTo))
	if to := a.To.Addr(); !to.Is4() || a.To.Port() == 0 || !to.IsMulticast() && to != netio.LimitedBroadcast {
		return a, errors.New(`announce_to must be an IPv4 multicast address or 255.255.255.255, with a port, as in "224.0.2.60:4445"`)
	}
	var found bool
	if a.Before, a.After, found = strings.Cut(p.AnnouncePort, "{port}"); p.AnnouncePort != "" && (!found || a.Before == "") {
		return a, errors.New(`announce_port must be {port} with the text that comes before it, as in "[AD]{port}[/AD]"`)
	}
	if start, between, found := strings.Cut(a.Before, "{host}"); found {
		if a.BeforeHost, a.Before = start, between; start == "" || between == "" {
			return a, errors.New(`{host} in announce_port must have text on both sides, as in "server={host}:{port};"`)
		}
	}
	return a, nil
}
