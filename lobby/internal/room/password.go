package room

// A guest who cannot be sure of the host's key shows the password by CPace. The host refuses its first hello with
//
//	challenge = salt (16) | session (16) | the host's share (32), in base64
//
// and the next hello holds the session, the guest's share, and a proof of the key that follows from both.

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"time"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"

	"github.com/muster/muster/lobby/internal/cpace"
)

const (
	saltSize, sessionSize = 16, 16
	// maxTrials outlasts several seconds of the most handshakes that the mesh lets through.
	maxTrials = 1024
)

// stretch turns a password into the key that members hold in its place.
// The cost is what OWASP recommends for Argon2id: two passes over 19 MiB.
func stretch(password string, salt []byte) []byte {
	return argon2.IDKey(norm.NFKC.Bytes([]byte(password)), salt, 2, 19<<10, 1, keySize)
}

// saltOf follows from a lobby's key, which an invite holds, and does not give that key away.
func saltOf(lobby []byte) []byte {
	sum := sha256.Sum256(append([]byte("muster password salt\x00"), lobby...))
	return sum[:saltSize]
}

// ForeignSalt returns the salt if it comes from another lobby, as that of a group's remembered password does.
// An invite must then carry it.
func (r *Room) ForeignSalt() []byte {
	if bytes.Equal(r.Salt, saltOf(r.Lobby)) {
		return nil
	}
	return r.Salt
}

// salt is what a proof with no exchange was made with. A foreign one is named in the session's place.
func (h *Hello) salt(lobby []byte) []byte {
	if len(h.Session) == saltSize {
		return h.Session
	}
	return saltOf(lobby)
}

// SetPassword locks the room, or with an empty password unlocks it. The salt stays, as invites may hold it.
func (r *Room) SetPassword(password string) {
	if r.Password, r.Locked = nil, password != ""; r.Locked {
		if len(r.Salt) == 0 {
			r.Salt = saltOf(r.Lobby)
		}
		r.Password = stretch(password, r.Salt)
	}
}

// HasPassword reports whether the room is locked with this one.
func (r *Room) HasPassword(password string) bool {
	return r.Locked && hmac.Equal(r.Password, stretch(password, r.Salt))
}

// answerChallenge completes a hello, and reports whether the challenge was sound.
func answerChallenge(hello *Hello, challenge, password string, guest, host Key) bool {
	b, err := base64.RawStdEncoding.DecodeString(challenge)
	if err != nil || len(b) < saltSize+sessionSize {
		return false
	}
	hello.Session = b[saltSize:][:sessionSize]
	exchange := cpace.Start(stretch(password, b[:saltSize]), slices.Concat(host[:], guest[:]), hello.Session, nil)
	key, err := exchange.Key(cpace.Message{Share: b[saltSize+sessionSize:]}, false)
	hello.Share, hello.PasswordProof = exchange.Message().Share, proof(key, guest, host)
	return err == nil
}

// A lock is the host's side of the password.
type lock struct {
	trials  map[Key]trial
	guesses guesses
}

// A trial is a challenge that is open, or with no exchange, a password that was shown.
type trial struct {
	password, session []byte
	exchange          *cpace.Exchange
}

// judge returns nil if the applicant has shown r's password, now or while knocking.
func (l *lock) judge(now time.Time, r *Room, a Applicant, hello *Hello, from source) *Refusal {
	host, t := Key(r.Host), l.trials[a.Key]
	current := t.password != nil && bytes.Equal(t.password, r.Password)
	var secret []byte
	switch {
	case !hello.HasPassword:
		return &Refusal{Code: Code_PASSWORD_NEEDED}
	case current && t.exchange != nil && bytes.Equal(hello.Session, t.session):
		secret, _ = t.exchange.Key(cpace.Message{Share: hello.Share}, true) // nil for a bad share
	case hello.Share == nil && hello.PasswordProof != nil && bytes.Equal(r.Salt, hello.salt(r.Lobby)):
		secret = r.Password
	case current && t.exchange == nil:
		return nil
	default:
		t = trial{password: r.Password, session: random(sessionSize)}
		t.exchange = cpace.Start(r.Password, slices.Concat(host[:], a.Key[:]), t.session, nil)
		l.keep(a.Key, t)
		return &Refusal{Code_CHALLENGE, base64.RawStdEncoding.EncodeToString(slices.Concat(r.Salt, t.session, t.exchange.Message().Share))}
	}
	delete(l.trials, a.Key)
	refusal := l.guesses.judge(from, secret != nil && hmac.Equal(hello.PasswordProof, proof(secret, a.Key, host)), now)
	if refusal == nil {
		l.keep(a.Key, trial{password: r.Password})
	}
	return refusal
}

func (l *lock) keep(key Key, t trial) {
	for other := range l.trials {
		if len(l.trials) < maxTrials {
			break
		}
		delete(l.trials, other) // its owner is challenged again
	}
	l.trials[key] = t
}
