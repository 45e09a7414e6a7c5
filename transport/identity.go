package transport

import (
	"bytes"
	"encoding/base64"
	"errors"
	"log/slog"
	"strings"

	"github.com/muster/muster/transport/internal/handshake"
)

// A Key names a player. It is the public half of an [Identity]: an X25519 public key.
type Key [32]byte

var keyEncoding = base64.RawURLEncoding.Strict()

// ParseKey is the inverse of [Key.String].
func ParseKey(s string) (Key, error) {
	b, err := keyEncoding.DecodeString(s)
	if err != nil || len(b) != len(Key{}) {
		return Key{}, errors.New("this is not a player's key, which is 43 characters of base64url")
	}
	return Key(b), nil
}

// String returns the key as 43 characters of base64url.
func (k Key) String() string { return keyEncoding.EncodeToString(k[:]) }

// Short returns the first eight characters of [Key.String], for logs.
func (k Key) Short() string { return keyEncoding.EncodeToString(k[:6]) }

// IsZero reports whether k names nobody.
func (k Key) IsZero() bool { return k == Key{} }

// Compare orders keys by their bytes.
func (k Key) Compare(other Key) int { return bytes.Compare(k[:], other[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *Key) UnmarshalText(text []byte) error {
	parsed, err := ParseKey(string(text))
	if err == nil {
		*k = parsed
	}
	return err
}

// An Identity is a player's secret key. Store it to be the same player after a restart.
// The zero Identity is no one: [Listen] replaces it with a fresh one.
type Identity struct {
	secret [32]byte
	key    Key
}

const identityPrefix = "muster-identity-1:"

// NewIdentity returns a random identity.
func NewIdentity() Identity { return identityOf(handshake.NewStatic()) }

func identityOf(s handshake.Static) Identity { return Identity{s.Secret, s.Public} }

// Key returns the public half.
func (id Identity) Key() Key { return id.key }

// IsZero reports whether id is the zero Identity.
func (id Identity) IsZero() bool { return id.key.IsZero() }

// Derive returns a secret that follows from the identity and the label, and reveals neither the identity
// nor the secret of any other label.
func (id Identity) Derive(label string) [32]byte {
	return handshake.Derive(id.secret, "application "+label)
}

// String names the identity without revealing its secret.
func (id Identity) String() string { return "identity of " + id.key.Short() }

// LogValue keeps the secret out of logs, where slog would otherwise use [Identity.MarshalText].
func (id Identity) LogValue() slog.Value { return slog.StringValue(id.String()) }

// MarshalText returns one line that holds the secret, followed by the public key as a check.
func (id Identity) MarshalText() ([]byte, error) {
	if id.IsZero() {
		return nil, errors.New("the zero identity cannot be stored: make one with NewIdentity")
	}
	return []byte(identityPrefix + keyEncoding.EncodeToString(append(id.secret[:], id.key[:]...))), nil
}

// UnmarshalText reads what [Identity.MarshalText] wrote. It ignores surrounding white space.
func (id *Identity) UnmarshalText(text []byte) error {
	encoded, ok := strings.CutPrefix(strings.TrimSpace(string(text)), identityPrefix)
	if !ok {
		return errors.New("this is not a stored identity, or it comes from a newer version of Muster")
	}
	if b, err := keyEncoding.DecodeString(encoded); err == nil && len(b) == 64 {
		if parsed := identityOf(handshake.StaticFrom([32]byte(b[:32]))); parsed.key == Key(b[32:]) {
			*id = parsed
			return nil
		}
	}
	return errors.New("the stored identity is damaged: delete it to play as a new player")
}
