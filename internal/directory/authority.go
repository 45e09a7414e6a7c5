package directory

// A chain is a sequence of grants, each signed by the holder before it, the first by the lobby's key:
//
//	grant = heir (32) | term (8) | signature (64)
//	proof = version (1) | term (8) | signature (64) | chain
//
// Numbers are big-endian. Every signature is Ed25519 over
//
//	"muster authority 1" | 0 | purpose | 0 | lobby (32) | SHA-256 of the chain so far | term (8) | message
//
// where a grant has an empty purpose and the heir's key for its message.

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	proofVersion = 1
	termSize     = 8
	grantSize    = len(Key{}) + termSize + ed25519.SignatureSize
	proofHeader  = 1 + termSize + ed25519.SignatureSize
	// maxGrants lets each member of a full lobby be host in turn.
	maxGrants = 32
	// heirs is the number of places in the line of succession. The terms just above a holder's own
	// belong to them.
	heirs = 256
)

var errForged = errors.New("the proof is not signed on behalf of this lobby")

// A Key is an Ed25519 public key.
type Key [ed25519.PublicKeySize]byte

// KeyOf returns the public half of private.
func KeyOf(private ed25519.PrivateKey) Key { return Key(private[ed25519.SeedSize:]) }

func (k Key) String() string { return encoding.EncodeToString(k[:]) }

// MarshalText implements encoding.TextMarshaler.
func (k Key) MarshalText() ([]byte, error) { return encoding.AppendEncode(nil, k[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Key) UnmarshalText(text []byte) error { return decodeFixed(k[:], text, "a lobby key") }

// A Rank orders those who can speak for one lobby: the greater by slices.Compare has the better claim.
// It is the terms of a chain's grants followed by the holder's own, so a successor outranks the host that
// named it until that host starts a new term. Comparing needs no memory of who was kicked.
type Rank []uint64

// A Chain leads from a lobby's key to a holder's. The empty chain is held by the lobby's key itself.
type Chain []byte

// Holder checks every grant and returns the key that the last one names.
func (c Chain) Holder(lobby Key) (Key, error) {
	holder, _, err := c.walk(lobby)
	return holder, err
}

// Line names the chain's heirs in order. A holder's line is a prefix of the lines of all who derive from it.
func (c Chain) Line() (line string) {
	for grant := range slices.Chunk(c, grantSize) {
		sum := sha256.Sum256(grant[:len(Key{})])
		line += hex.EncodeToString(sum[:16])
	}
	return line
}

func (c Chain) walk(lobby Key) (Key, Rank, error) {
	if len(c)%grantSize != 0 {
		return Key{}, nil, errForged
	}
	if len(c) > maxGrants*grantSize {
		return Key{}, nil, fmt.Errorf("the lobby has changed hosts more than %d times", maxGrants)
	}
	holder, rank := lobby, make(Rank, 0, len(c)/grantSize+1)
	for at := 0; at < len(c); at += grantSize {
		heir, rest := Key(c[at:]), c[at+len(Key{}):at+grantSize]
		term := binary.BigEndian.Uint64(rest)
		if !ed25519.Verify(holder[:], statement(lobby, c[:at], term, "", heir[:]), rest[termSize:]) {
			return Key{}, nil, errForged
		}
		holder, rank = heir, append(rank, term)
	}
	return holder, rank, nil
}

func statement(lobby Key, chain Chain, term uint64, purpose string, msg []byte) []byte {
	sum := sha256.Sum256(chain)
	return slices.Concat([]byte("muster authority 1\x00"+purpose+"\x00"), lobby[:], sum[:],
		binary.BigEndian.AppendUint64(nil, term), msg)
}

// An Authority is the right to speak for a lobby. It is an immutable value.
type Authority struct {
	lobby Key
	chain Chain
	key   ed25519.PrivateKey
	term  uint64
}

// NewAuthority is the authority of the first host, who alone ever has the lobby's private key.
func NewAuthority(lobbyKey ed25519.PrivateKey) Authority {
	return Authority{lobby: KeyOf(lobbyKey), key: lobbyKey}.Revoke()
}

// Inherit is the authority of a successor, given the grant that names its own key.
func Inherit(lobby Key, grant Chain, own ed25519.PrivateKey) (Authority, error) {
	holder, err := grant.Holder(lobby)
	if err != nil {
		return Authority{}, err
	}
	if holder != KeyOf(own) {
		return Authority{}, errors.New("the grant names another player")
	}
	return Authority{lobby: lobby, chain: slices.Clone(grant), key: own}.Revoke(), nil
}

// Lobby is the key of the lobby that a speaks for.
func (a Authority) Lobby() Key { return a.lobby }

// Grant names an heir, who is first in line if order is 0. An earlier heir outranks a later one.
func (a Authority) Grant(heir Key, order int) Chain {
	term := a.term + heirs - uint64(min(max(order, 0), heirs-1))
	signature := ed25519.Sign(a.key, statement(a.lobby, a.chain, term, "", heir[:]))
	return slices.Concat(a.chain, heir[:], binary.BigEndian.AppendUint64(nil, term), signature)
}

// Revoke starts a new term, which outranks every grant made so far and all that derives from them.
// Terms follow the clock, so that this also holds for a host who restarts with a stored key.
func (a Authority) Revoke() Authority {
	a.term = max(a.term+2*heirs, uint64(max(time.Now().UnixMilli(), 0))*2*heirs)
	return a
}

// Sign vouches for msg. The purpose keeps a proof from serving another; it must not be empty.
func (a Authority) Sign(purpose string, msg []byte) Proof {
	if purpose == "" {
		panic("directory: a proof needs a purpose")
	}
	return Proof{a.chain, a.term, ed25519.Sign(a.key, statement(a.lobby, a.chain, a.term, purpose, msg))}
}

// A Proof shows that a message comes from someone who can speak for a lobby.
type Proof struct {
	Chain     Chain
	Term      uint64
	Signature []byte
}

// Verify checks the proof and returns the rank of its signer.
func (p Proof) Verify(lobby Key, purpose string, msg []byte) (Rank, error) {
	holder, rank, err := p.Chain.walk(lobby)
	if err != nil {
		return nil, err
	}
	if !ed25519.Verify(holder[:], statement(lobby, p.Chain, p.Term, purpose, msg), p.Signature) {
		return nil, errForged
	}
	return append(rank, p.Term), nil
}

// MarshalBinary implements encoding.BinaryMarshaler. It never fails.
func (p Proof) MarshalBinary() ([]byte, error) { return p.bytes(), nil }

func (p Proof) bytes() []byte {
	return slices.Concat(binary.BigEndian.AppendUint64([]byte{proofVersion}, p.Term), p.Signature, p.Chain)
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (p *Proof) UnmarshalBinary(b []byte) error {
	if len(b) < proofHeader {
		return errors.New("the proof is cut short")
	}
	if b[0] != proofVersion {
		return fmt.Errorf("the proof has version %d, and this program knows version %d", b[0], proofVersion)
	}
	b = slices.Clone(b)
	*p = Proof{Chain: b[proofHeader:], Term: binary.BigEndian.Uint64(b[1:]), Signature: b[1+termSize : proofHeader]}
	return nil
}

// String is the proof as it stands in an Authorization header.
func (p Proof) String() string { return encoding.EncodeToString(p.bytes()) }

// ParseProof is the inverse of Proof.String.
func ParseProof(s string) (Proof, error) {
	b, err := encoding.DecodeString(s)
	if err != nil {
		return Proof{}, errors.New("the proof is not unpadded base64url")
	}
	var p Proof
	err = p.UnmarshalBinary(b)
	return p, err
}
