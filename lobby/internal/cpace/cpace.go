// Package cpace is CPace (draft-irtf-cfrg-cpace) on ristretto255 and SHA-512: two parties who hold the same
// password derive the same key, and one who does not can test a single guess for each exchange that it takes
// part in. It knows nothing of how the messages travel, and leaves confirming the key to its caller.
package cpace

import (
	"crypto/rand"
	"crypto/sha512"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/gtank/ristretto255"
)

const domain = "CPaceRistretto255"

// ErrBadShare is returned for a share that is no element of the group, or is its identity.
var ErrBadShare = errors.New("the other party's share is not valid")

// A Message is what one party sends.
type Message struct {
	Share []byte
	// Data is authenticated along with the share, and may be empty.
	Data []byte
}

// An Exchange is one party's side of one run. Use it once.
type Exchange struct {
	session []byte
	scalar  *ristretto255.Scalar
	own     Message
}

// Start begins an exchange. Both parties must give the same password, channel (which names the two of them)
// and session.
func Start(password, channel, session, data []byte) *Exchange {
	var random [64]byte
	rand.Read(random[:])
	return start(password, channel, session, data, ristretto255.NewScalar().FromUniformBytes(random[:]))
}

func start(password, channel, session, data []byte, scalar *ristretto255.Scalar) *Exchange {
	share := ristretto255.NewElement().ScalarMult(scalar, generator(password, channel, session))
	return &Exchange{session, scalar, Message{share.Encode(nil), data}}
}

// generator pads the password to fill the hash's first block, so that no public input shares a block with it.
func generator(password, channel, session []byte) *ristretto255.Element {
	padding := make([]byte, max(0, sha512.BlockSize-1-len(prefixed([]byte(domain), password))))
	sum := sha512.Sum512(prefixed([]byte(domain), password, padding, channel, session))
	return ristretto255.NewElement().FromUniformBytes(sum[:])
}

// Message returns what to send to the other party.
func (e *Exchange) Message() Message { return e.own }

// Key returns the intermediate session key. The initiator is the party whose message went first.
func (e *Exchange) Key(theirs Message, initiator bool) ([]byte, error) {
	point := ristretto255.NewElement()
	if point.Decode(theirs.Share) != nil || point.ScalarMult(e.scalar, point).Equal(ristretto255.NewElement().Zero()) == 1 {
		return nil, ErrBadShare
	}
	first, second := theirs, e.own
	if initiator {
		first, second = second, first
	}
	key := sha512.Sum512(prefixed([]byte(domain+"_ISK"), e.session, point.Encode(nil), first.Share, first.Data, second.Share, second.Data))
	return key[:], nil
}

// prefixed is the draft's lv_cat: each field follows its length in LEB128.
func prefixed(fields ...[]byte) (b []byte) {
	for _, f := range fields {
		b = slices.Concat(binary.AppendUvarint(b, uint64(len(f))), f)
	}
	return b
}
