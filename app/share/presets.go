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
	"slices"
	"strings"
	"unicode"

	"github.com/BurntSushi/toml"

	"github.com/muster/muster/app/internal/edited"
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

// Parse reads what a player typed: a preset's ID or name, or a list of ports.
func (ps Presets) Parse(typed string) (Game, error) {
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
		return Game{}, fmt.Errorf("%q is not a game that Muster knows: give a port such as tcp:3979, or one of %s", text.Title(typed), strings.Join(ids, ", "))
	}
	if err = cmp.Or(err, checkPorts(ports)); err != nil {
		return Game{}, err
	}
	return Game{Name: listPorts(ports), Ports: ports}, nil
}

// A preset is a game as the file spells it.
type preset struct {
	ID, Name, LAN, Hint string
	Ports               portList
	AnnounceTo          string `toml:"announce_to"`
	AnnouncePort        string `toml:"announce_port"`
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
		return nil, fmt.Errorf("%q is not a setting: after a line [[game]] come id, name, ports, lan, announce_to, announce_port and hint",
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
	return a, nil
}
