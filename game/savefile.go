package game

// A save file, which is also what crosses the network to a player who lacks it:
//
//	"muster save 1\n" | a header in JSON | "\n" | the match's content | the engine's checkpoint | SHA-256 of all before

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
)

const (
	saveMagic   = "muster save "
	saveVersion = "1"
	// maxHeader is twice what a full lobby needs. A longer one from a peer could take thirty times its size to decode.
	maxHeader = 64 << 10
)

var errDamaged = errors.New("the save is damaged")

type saveHeader struct {
	ID          lobby.MatchID `json:"id"`                // the match as it first began
	Running     lobby.MatchID `json:"running,omitempty"` // set in place of a checkpoint, while it is being played
	Crashed     bool          `json:"crashed,omitempty"`
	App         string        `json:"app"`
	Rules       string        `json:"rules"`
	Label       string        `json:"label"`
	Keys        string        `json:"keys,omitempty"`
	JoinRunning bool          `json:"join_running,omitempty"`
	Data        []byte        `json:"data"`
	Players     []savedPlayer `json:"players"`
	ContentSize int           `json:"content_size"`
}

type savedPlayer struct {
	Key    transport.Key  `json:"key"`
	Seat   transport.Seat `json:"seat"`
	Name   string         `json:"name"`
	Colour int            `json:"colour"`
	Team   int            `json:"team"`
	Data   []byte         `json:"data,omitempty"`
}

type saveFile struct {
	saveHeader
	content, checkpoint []byte
}

func (f saveFile) encode() []byte {
	f.ContentSize = len(f.content)
	header, _ := json.Marshal(f.saveHeader) // it holds nothing that JSON cannot
	data := slices.Concat([]byte(saveMagic+saveVersion+"\n"), header, []byte("\n"), f.content, f.checkpoint)
	sum := sha256.Sum256(data)
	return append(data, sum[:]...)
}

// parseSave says why data cannot be resumed by the game that c describes.
func parseSave(data []byte, c lobby.Config) (saveFile, error) {
	f, err := decodeSave(data)
	if err == nil && (f.App != c.App || f.Rules != c.Rules) {
		err = fmt.Errorf("the save is from %s with the rules %q, and this is %s with %q: resume it in that version",
			text.Title(f.App), text.Title(f.Rules), c.App, c.Rules)
	}
	return f, err
}

func decodeSave(data []byte) (f saveFile, err error) {
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	version, ours := bytes.CutPrefix(first, []byte(saveMagic))
	if ours && string(version) != saveVersion && len(version) < 4 {
		return f, fmt.Errorf("the save has format %q, and this version reads %s: update the game", version, saveVersion)
	}
	if len(rest) < sha256.Size || !ours || sha256.Sum256(data[:len(data)-sha256.Size]) != [sha256.Size]byte(rest[len(rest)-sha256.Size:]) {
		return f, errDamaged
	}
	header, body, _ := bytes.Cut(rest[:len(rest)-sha256.Size], []byte("\n"))
	if len(header) > maxHeader || json.Unmarshal(header, &f.saveHeader) != nil ||
		f.ContentSize < 0 || f.ContentSize > len(body) || len(f.Data) > lobby.MaxSettings || !f.seated() {
		return saveFile{}, errDamaged
	}
	f.content, f.checkpoint = body[:f.ContentSize], body[f.ContentSize:]
	return f, nil
}

func (h saveHeader) seated() bool {
	last := transport.NoSeat
	for _, p := range h.Players {
		if p.Seat <= last || p.Seat >= lobby.MaxMembers || p.Colour < 0 || p.Colour >= lobby.Colours || p.Team < 0 || p.Team > lobby.MaxPlayers ||
			len(p.Data) > lobby.MaxData {
			return false
		}
		last = p.Seat
	}
	return len(h.Players) > 0 && len(h.Players) <= lobby.MaxPlayers
}

func (h saveHeader) settings() lobby.Settings {
	return lobby.Settings{Label: text.Title(h.Label), Keys: h.Keys, Data: h.Data, JoinRunning: h.JoinRunning}
}

func (h saveHeader) players() (players []lobby.Member) {
	for _, p := range h.Players {
		players = append(players, lobby.Member{
			Key: p.Key, Seat: p.Seat, Name: text.Name(p.Name), Colour: p.Colour, Team: p.Team, Data: string(p.Data), Playing: true,
		})
	}
	return players
}

// saveOf describes a match that has just begun.
func saveOf(m *Match) saveFile {
	c := m.config.Lobby
	f := saveFile{content: m.Content, saveHeader: saveHeader{
		ID: m.ID, Running: m.agreed.ID, App: c.App, Rules: c.Rules,
		Label: m.Settings.Label, Keys: m.Settings.Keys, JoinRunning: m.Settings.JoinRunning, Data: m.Settings.Data,
	}}
	for _, p := range m.Players {
		f.Players = append(f.Players, savedPlayer{p.Key, p.Seat, p.Name, p.Colour, p.Team, []byte(p.Data)})
	}
	return f
}
