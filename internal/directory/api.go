// Package directory holds the types of the address server's HTTP API, and its client. It
// knows nothing of what the signals it carries mean. The API is described in
// server/openapi.json.
//
// A game is filed under its lobby's key, and its ID is an alias for that key. Signals travel between
// inboxes: each client holds one event stream open, and posts to the inboxes of others.
package directory

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// Limits of the API.
const (
	// MaxBody is the size of the largest request body.
	MaxBody = 8 << 10
	// MaxSignal is the size of the largest signal, which leaves room in a body for base64.
	MaxSignal = 4 << 10
	// MaxData is the size of the largest Game.Data.
	MaxData = 1 << 10
	// MaxText is the most characters in any text field.
	MaxText = 64
	// MaxID is the most bytes in a folded ID. Folding can lengthen a text, so it is not held to MaxText.
	MaxID = 1 << 10
	// MaxPage is the most games in one page of the public list.
	MaxPage = 100
	// maxCount bounds Game's numbers, far above what any lobby holds.
	maxCount = 1<<16 - 1
)

// Purposes of the proofs that requests carry, as "Authorization: Muster PROOF".
const (
	// PurposeRegister signs the body of a registration.
	PurposeRegister = "register"
	// PurposeRemove signs the revision, in decimal, that a removal names.
	PurposeRemove = "remove"
)

// A Game is what a host says about its lobby. It holds no addresses.
type Game struct {
	App string `json:"app"`
	// ID is folded by the caller, and compared byte for byte. Label is the ID as the host typed it.
	ID          string `json:"id"`
	Label       string `json:"label"`
	Title       string `json:"title"`
	Game        string `json:"game"`
	Host        string `json:"host"`
	Rules       string `json:"rules"`
	Protocol    int    `json:"protocol"`
	Players     int    `json:"players"`
	MaxPlayers  int    `json:"max_players"`
	Locked      bool   `json:"locked"`
	Running     bool   `json:"running"`
	JoinRunning bool   `json:"join_running"` // newcomers may take a seat in the running match
	Dedicated   bool   `json:"dedicated"`
	Public      bool   `json:"public"`
	// ServerRTT is the host's round trip to the server in milliseconds, or 0 if it is not known.
	// A [Registration] fills it in for a public game.
	ServerRTT uint16 `json:"server_rtt_ms,omitempty"`
	// Keys are the game's own, to filter on: see [CleanKeys].
	Keys string `json:"keys,omitempty"`
	// Data is for guests. The public list leaves it out.
	Data []byte `json:"data,omitempty"`
}

// Validate names the first field that is past a limit of the API.
func (g Game) Validate() error {
	switch {
	case g.App == "" || g.ID == "":
		return fmt.Errorf("a game needs an app and an id")
	case len(g.ID) > MaxID:
		return fmt.Errorf("id is over the limit of %d bytes", MaxID)
	case len(g.Data) > MaxData:
		return fmt.Errorf("data is over the limit of %d bytes", MaxData)
	case min(g.Protocol, g.Players, g.MaxPlayers) < 0 || max(g.Protocol, g.Players, g.MaxPlayers) > maxCount:
		return fmt.Errorf("protocol, players and max_players must be from 0 to %d", maxCount)
	}
	if len(g.Keys) > MaxKeys {
		return fmt.Errorf("keys is over the limit of %d bytes", MaxKeys)
	}
	for _, f := range [...]struct{ name, text string }{
		{"id", g.ID}, {"app", g.App}, {"label", g.Label}, {"title", g.Title},
		{"game", g.Game}, {"host", g.Host}, {"rules", g.Rules},
	} {
		if f.name != "id" && utf8.RuneCountInString(f.text) > MaxText {
			return fmt.Errorf("%s is over the limit of %d characters", f.name, MaxText)
		}
		for _, r := range f.text {
			if unicode.IsControl(r) {
				return fmt.Errorf("%s holds the control character %U", f.name, r)
			}
		}
	}
	return nil
}

// An Entry is a registered game.
type Entry struct {
	Game
	Lobby Key `json:"lobby"`
}

// Services are what a server offers beside the directory.
type Services struct {
	// STUN servers, as host:port.
	STUN []string `json:"stun,omitempty"`
	// Relay is offered only to those who register or find a game.
	Relay *Relay `json:"relay,omitempty"`
}

// RelayPath is where a server carries TURN on its HTTP port.
const RelayPath = "/v1/relay"

// A Relay is a set of TURN servers with short-lived credentials.
type Relay struct {
	// URLs are as in RFC 7065, such as turn:example.org:3478?transport=udp.
	URLs []string `json:"urls"`
	// Web is RelayPath if the server also relays there. A Client makes a whole URL of it.
	Web      string `json:"web,omitempty"`
	Username string `json:"username"`
	Password string `json:"password"`
	// TTL is how many seconds the credentials had left when they were handed out.
	TTL int `json:"ttl"`
}

// Found is the answer to a look-up.
type Found struct {
	Entry    Entry    `json:"entry"`
	Services Services `json:"services"`
}

// A Claim is the body of a registration, and of every heartbeat after it.
type Claim struct {
	Game Game `json:"game"`
	// Inbox is where signals for the host go.
	Inbox Address `json:"inbox"`
	// Revision rises with each request, so that a late or replayed one changes nothing.
	Revision uint64 `json:"revision"`
	// Ticket is from the last Lease, if there was one.
	Ticket string `json:"ticket,omitempty"`
}

// A Lease is the answer to a Claim.
type Lease struct {
	// Renew is the number of seconds after which the claim should be repeated.
	Renew int `json:"renew"`
	// Ticket shows since when the lobby has held its ID. It wins the ID back from anyone who took it
	// while the server had lost its store.
	Ticket   string   `json:"ticket"`
	Services Services `json:"services"`
}

// A Sort is an order of the public list.
type Sort string

// The orders of the public list.
const (
	SortPlayers Sort = "players" // most first; the default
	SortTitle   Sort = "title"
	SortNewest  Sort = "newest"
)

// A Query selects a page of the public list. The zero Query is the first page of every application.
type Query struct {
	App string
	// Search holds words that must all be in the title, game, host or ID, in any case.
	Search string
	// Game must be in the entry's game, in any case.
	Game string
	// Keys must all be among the entry's.
	Keys string
	// FreeSeat and NoPassword leave out the games that are full, and those that are locked.
	FreeSeat, NoPassword bool
	Sort                 Sort
	Offset, Limit        int
}

// A Page is part of the public list.
type Page struct {
	Games []Entry `json:"games"`
	// Total counts the matches on all pages.
	Total int `json:"total"`
}

// A Signal is a sealed blob. The server does not vouch for From.
type Signal struct {
	From Address `json:"from"`
	Data []byte  `json:"data"`
}

// A Secret opens an inbox, as "Authorization: Bearer SECRET".
type Secret [32]byte

// Address is the address of the inbox that s opens.
func (s Secret) Address() Address {
	sum := sha256.Sum256(s[:])
	return Address(sum[:len(Address{})])
}

// MarshalText implements encoding.TextMarshaler.
func (s Secret) MarshalText() ([]byte, error) { return encoding.AppendEncode(nil, s[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Secret) UnmarshalText(text []byte) error { return decodeFixed(s[:], text, "an inbox secret") }

// An Address names an inbox. Whoever knows it can post there.
type Address [16]byte

func (a Address) String() string { return encoding.EncodeToString(a[:]) }

// MarshalText implements encoding.TextMarshaler.
func (a Address) MarshalText() ([]byte, error) { return encoding.AppendEncode(nil, a[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Address) UnmarshalText(text []byte) error {
	return decodeFixed(a[:], text, "an inbox address")
}

// encoding is for everything that may stand in a URL or a header.
var encoding = base64.RawURLEncoding.Strict()

func decodeFixed(dst, text []byte, what string) error {
	if len(text) == encoding.EncodedLen(len(dst)) {
		if n, err := encoding.Decode(dst, text); err == nil && n == len(dst) {
			return nil
		}
	}
	return fmt.Errorf("%s must be %d bytes in unpadded base64url", what, len(dst))
}
