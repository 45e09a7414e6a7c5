package server

// A ticket says since when a lobby has held an ID. Times are Unix milliseconds, big-endian:
//
//	version (1) | since (8) | issued (8) | HMAC-SHA-256 of those, the lobby, the app and the ID (16)

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"time"

	"github.com/muster/muster/internal/directory"
)

const (
	ticketVersion = 1
	ticketHead    = 1 + 8 + 8
	ticketTag     = 16
	// ticketLife covers a reboot of the store's machine. It is also how long a host that has left can
	// come back for its ID.
	ticketLife = 5 * time.Minute
)

func issueTicket(secret string, e directory.Entry, since int64, now time.Time) string {
	head := binary.BigEndian.AppendUint64([]byte{ticketVersion}, uint64(since))
	head = binary.BigEndian.AppendUint64(head, uint64(now.UnixMilli()))
	return base64.RawURLEncoding.EncodeToString(append(head, tagTicket(secret, e, head)...))
}

// readTicket returns the time that a good ticket names, and otherwise now.
func readTicket(secret string, e directory.Entry, ticket string, now time.Time) (since int64) {
	b, err := base64.RawURLEncoding.DecodeString(ticket)
	if err != nil || len(b) != ticketHead+ticketTag || !hmac.Equal(b[ticketHead:], tagTicket(secret, e, b[:ticketHead])) {
		return now.UnixMilli()
	}
	if issued := time.UnixMilli(int64(binary.BigEndian.Uint64(b[9:]))); now.Sub(issued) > ticketLife {
		return now.UnixMilli()
	}
	return int64(binary.BigEndian.Uint64(b[1:]))
}

func tagTicket(secret string, e directory.Entry, head []byte) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(slices.Concat(head, e.Lobby[:], []byte(e.App+"\x00"+e.ID)))
	return mac.Sum(nil)[:ticketTag]
}
