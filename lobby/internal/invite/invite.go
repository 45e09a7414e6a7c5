// Package invite turns invites and reply codes into text that survives chat and mail, and finds them
// again in whatever was pasted. It does not know what their keys and addresses mean.
//
// A code is a prefix and then a frame in base 62, eleven characters for each eight bytes:
//
//	frame:  version (4 bits) | body length (12 bits) | body | zeros up to a multiple of 8 | CRC-32
//	invite: flags (1) | application tag (2) | lobby key (32) | ticket (8) | rules | contact | server | trackers | salt
//
// The last five fields each have a varint length, and the trackers' URLs have spaces between them. Empty ones after
// the server are left off.
// A reply code's body is the transport's own blob.
package invite

import (
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"slices"
	"strings"
)

const (
	invitePrefix = "muster:"
	replyPrefix  = "muster-reply:"
	neededFields = 3
)

// Flags say what a guest should expect.
type Flags uint8

const (
	// Locked is set if the lobby had a password when the invite was made.
	Locked Flags = 1 << iota
	// NoReply is set where a reply code could not help: the host is on the guest's own LAN, or unknown to them.
	NoReply
	// Listed is set if the invite was made from a listing, so that nobody vouches for the host's key.
	Listed
	// Published is set if the game was on its trackers. If it is not there later, it has ended.
	Published
)

// An AppTag tells one game's invites from another's. The handshake compares the full names.
type AppTag [2]byte

// TagOf returns the tag of an application ID.
func TagOf(app string) AppTag {
	sum := sha256.Sum256([]byte(app))
	return AppTag(sum[:])
}

// A Ticket shows the host that a guest holds a current invite or knows the game's ID.
type Ticket [8]byte

// An Invite is all that a guest needs to find a lobby and ask for a seat.
type Invite struct {
	Flags    Flags
	App      AppTag
	Lobby    [32]byte
	Ticket   Ticket
	Rules    string
	Contact  []byte // the host's key and addresses, as the transport encodes them; may be empty
	Server   string // the address server's URL; may be empty
	Trackers []string
	Salt     []byte // the password's, if it does not follow from Lobby
}

// String returns the invite as one word of text.
func (v Invite) String() string {
	body := append([]byte{byte(v.Flags)}, v.App[:]...)
	body = append(append(body, v.Lobby[:]...), v.Ticket[:]...)
	fields := []string{v.Rules, string(v.Contact), v.Server, strings.Join(v.Trackers, " "), string(v.Salt)}
	for len(fields) > neededFields && fields[len(fields)-1] == "" {
		fields = fields[:len(fields)-1]
	}
	for _, field := range fields {
		body = append(binary.AppendUvarint(body, uint64(len(field))), field...)
	}
	return wrap(invitePrefix, body)
}

// Parse finds an invite anywhere in text. Bytes after the known fields are left for later versions.
func Parse(text string) (Invite, error) {
	body, err := first(unwrap(invitePrefix, text))
	if err != nil {
		return Invite{}, err
	}
	const fixed = 1 + 2 + 32 + 8
	if len(body) < fixed {
		return Invite{}, ErrDamaged
	}
	v := Invite{Flags: Flags(body[0]), App: AppTag(body[1:]), Lobby: [32]byte(body[3:]), Ticket: Ticket(body[35:])}
	body = body[fixed:]
	var fields [5][]byte
	for i := range fields {
		if i >= neededFields && len(body) == 0 {
			break
		}
		length, n := binary.Uvarint(body)
		if n <= 0 || length > uint64(len(body)-n) {
			return Invite{}, ErrDamaged
		}
		fields[i], body = body[n:n+int(length)], body[n+int(length):]
	}
	v.Rules, v.Contact, v.Server = string(fields[0]), fields[1], string(fields[2])
	v.Trackers, v.Salt = slices.Collect(strings.FieldsSeq(string(fields[3]))), append([]byte(nil), fields[4]...)
	return v, nil
}

// FormatReply returns a signal as a reply code.
func FormatReply(blob []byte) string { return wrap(replyPrefix, blob) }

// ParseReplies yields the signal of each reply code anywhere in text, or why it cannot be read.
func ParseReplies(text string) iter.Seq2[[]byte, error] { return unwrap(replyPrefix, text) }
