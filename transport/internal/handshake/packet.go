// Package handshake authenticates two players to each other and derives the keys of their link. It also
// holds the codecs of every packet that is not link data. It owns no socket and no clock, and does not
// know what a path is.
//
// The first byte says what a packet is. Integers are big-endian.
//
//	C0 initiation  "MSTR" version:1 | Noise IK message 1 | mac:8
//	C1 response    session:4 | Noise IK message 2
//	C2 notice      kind:1 version:1 echo:8 cookie:8
//	C3 knock       cookie:8 length:2 | initiation | zeros up to KnockSize
//	C4 control     session:4 counter:4 | sealed message
//	C5 query       "MSTR" version:1 nonce:8 | zeros up to QuerySize
//	C6 answer      "MSTR" version:1 nonce:8 key:32 app:1+n rules:1+n info:2+n
//
// Notices, knocks, queries, answers, and the first six and last eight bytes of an initiation keep their
// layout in every version, so that a mismatch can always be reported.
package handshake

import (
	"bytes"
	"encoding/binary"
	"errors"

	"golang.org/x/crypto/cryptobyte"
)

// Version is the version of the wire protocol.
const Version = 2

// The first byte of each kind of packet.
const (
	TypeInitiation = 0xC0 + iota
	TypeResponse
	TypeNotice
	TypeKnock
	TypeControl
	TypeQuery
	TypeAnswer
)

const protocolID = "MSTR"

const (
	// KnockSize is the least size of a knock. It pays for the largest response, and still fits a path
	// that drops datagrams over 900 bytes.
	KnockSize = 800
	// QuerySize is the size of a query, which pays for the largest answer.
	QuerySize = 600
	// MaxName bounds the application ID and the rules version.
	MaxName = 64
	// MaxData bounds a hello, a welcome, and the information in an answer.
	MaxData = 400
	// MaxOffer bounds the offer in a handshake.
	MaxOffer = 224
)

// Why a packet is dropped.
var (
	ErrMalformed   = errors.New("malformed packet")
	ErrUnauthentic = errors.New("unauthentic packet")
	ErrReplayed    = errors.New("replayed packet")
	ErrWrongKey    = errors.New("initiation for another key")
)

// A Cookie proves that a sender receives packets at its address.
type Cookie [8]byte

// AppendKnock wraps an initiation for an address that has not heard of its sender.
func AppendKnock(dst []byte, cookie Cookie, initiation []byte) []byte {
	start := len(dst)
	dst = append(append(dst, TypeKnock), cookie[:]...)
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(initiation)))
	return pad(append(dst, initiation...), start+KnockSize)
}

// ParseKnock is the inverse of AppendKnock.
func ParseKnock(packet []byte) (cookie Cookie, initiation []byte, err error) {
	s := cryptobyte.String(packet)
	if len(packet) < KnockSize || !s.Skip(1) || !s.CopyBytes(cookie[:]) ||
		!s.ReadUint16LengthPrefixed((*cryptobyte.String)(&initiation)) {
		return Cookie{}, nil, ErrMalformed
	}
	return cookie, initiation, nil
}

// NoticeKind is why an initiation was not read.
type NoticeKind uint8

const (
	NoticeVersion  NoticeKind = iota // the responder speaks Notice.Version
	NoticeWrongKey                   // someone else lives at this address
	NoticeCookie                     // the responder is busy: knock again with Notice.Cookie
)

// A Notice is the unauthenticated answer to an initiation that was not read. Only someone who saw the
// initiation can make one.
type Notice struct {
	Kind    NoticeKind
	Version uint8
	Echo    Mac
	Cookie  Cookie
}

// Append encodes n.
func (n Notice) Append(dst []byte) []byte {
	return append(append(append(dst, TypeNotice, byte(n.Kind), n.Version), n.Echo[:]...), n.Cookie[:]...)
}

// ParseNotice is the inverse of Notice.Append.
func ParseNotice(packet []byte) (Notice, error) {
	if len(packet) != 19 {
		return Notice{}, ErrMalformed
	}
	return Notice{NoticeKind(packet[1]), packet[2], Mac(packet[3:11]), Cookie(packet[11:])}, nil
}

// A Nonce ties an answer to its query.
type Nonce [8]byte

// AppendQuery asks who listens at an address.
func AppendQuery(dst []byte, nonce Nonce) []byte {
	return pad(append(appendHeader(dst, TypeQuery), nonce[:]...), len(dst)+QuerySize)
}

// ParseQuery accepts a query of any version.
func ParseQuery(packet []byte) (Nonce, error) {
	if len(packet) < QuerySize || !hasHeader(packet, TypeQuery) {
		return Nonce{}, ErrMalformed
	}
	return Nonce(packet[headerSize:]), nil
}

// An Answer says who listens. Nothing in it is authenticated.
type Answer struct {
	Version    uint8 // filled in by ParseAnswer
	Nonce      Nonce
	Key        [32]byte
	App, Rules string
	Info       []byte
}

// Append encodes a.
func (a Answer) Append(dst []byte) []byte {
	dst = append(append(appendHeader(dst, TypeAnswer), a.Nonce[:]...), a.Key[:]...)
	return appendData(appendName(appendName(dst, a.App), a.Rules), a.Info)
}

// ParseAnswer accepts an answer of any version.
func ParseAnswer(packet []byte) (a Answer, err error) {
	s := cryptobyte.String(packet)
	if !hasHeader(packet, TypeAnswer) || !s.Skip(headerSize) || !s.CopyBytes(a.Nonce[:]) || !s.CopyBytes(a.Key[:]) ||
		!readName(&s, &a.App) || !readName(&s, &a.Rules) || !readData(&s, &a.Info) {
		return Answer{}, ErrMalformed
	}
	a.Version = packet[headerSize-1]
	return a, nil
}

const headerSize = 1 + len(protocolID) + 1

func appendHeader(dst []byte, kind byte) []byte {
	return append(append(append(dst, kind), protocolID...), Version)
}

func hasHeader(packet []byte, kind byte) bool {
	return len(packet) >= headerSize && packet[0] == kind && string(packet[1:headerSize-1]) == protocolID
}

func pad(b []byte, size int) []byte {
	return append(b, make([]byte, max(0, size-len(b)))...)
}

func appendName(dst []byte, name string) []byte {
	return append(append(dst, byte(len(name))), name...)
}

func readName(s *cryptobyte.String, name *string) bool {
	var b cryptobyte.String
	ok := s.ReadUint8LengthPrefixed(&b) && len(b) <= MaxName
	*name = string(b)
	return ok
}

func appendData(dst, data []byte) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(data))), data...)
}

func readData(s *cryptobyte.String, data *[]byte) bool {
	var b cryptobyte.String
	ok := s.ReadUint16LengthPrefixed(&b) && len(b) <= MaxData
	*data = bytes.Clone(b)
	return ok
}
