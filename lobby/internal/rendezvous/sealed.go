package rendezvous

// What goes through a medium is a frame, sealed with AES-256-GCM under a random nonce. The key and the
// topic both come from a secret that the medium does not have. Numbers are big-endian.
//
//	frame = kind (1) | session (8) | counter (4) | for session (8) | reply to (16) | length (2) | body | zeros
//	card  = protocol (2) | lobby (32) | host (32) | app | rules | note | proof, each after a length (2)
//
// Zeros pad a frame to a multiple of 64 bytes.

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"

	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/cryptobyte"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/lobby/internal/medium"
	"github.com/muster/muster/transport"
)

// A secret names a topic and opens what is sent there.
type secret [16]byte

func randomSecret() (s secret) {
	rand.Read(s[:])
	return s
}

func derive(from []byte, purpose string) [32]byte {
	mac := hmac.New(sha256.New, from)
	mac.Write([]byte("muster rendezvous 1 " + purpose))
	return [32]byte(mac.Sum(nil))
}

func secretOf(from []byte, purpose string) secret {
	sum := derive(from, purpose)
	return secret(sum[:])
}

// codeSecret makes each guess at a generated ID cost two passes over 19 MiB, OWASP's figure for Argon2id.
func codeSecret(code string) secret {
	return secret(argon2.IDKey([]byte(code), []byte("muster rendezvous 1 code"), 2, 19<<10, 1, uint32(len(secret{}))))
}

// lobbySecret is where those who hold an invite ask for the host.
func lobbySecret(lobby directory.Key) secret { return secretOf(lobby[:], "lobby") }

// inboxSecret is where a member gets signals. It differs from one lobby to the next.
func inboxSecret(lobby directory.Key, member transport.Key) secret {
	return secretOf(lobby[:], "inbox "+string(member[:]))
}

// A Group is a lasting secret under which any number of hosts publish. The zero Group is none.
type Group [32]byte

// hosts is where a group's hosts are asked for, and watchers is where they say that it is worth asking again.
func (g Group) hosts() secret    { return secretOf(g[:], "group") }
func (g Group) watchers() secret { return secretOf(g[:], "group watchers") }

func (s secret) topic() medium.Topic { return derive(s[:], "topic") }

func (s secret) aead() cipher.AEAD {
	key := derive(s[:], "key")
	block, _ := aes.NewCipher(key[:]) // neither fails with this size of key
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

func (s secret) seal(plain []byte) []byte { return s.aead().Seal(nil, nil, plain, nil) }

func (s secret) open(sealed []byte) (plain []byte, ok bool) {
	plain, err := s.aead().Open(nil, nil, sealed, nil)
	return plain, err == nil
}

// The kinds of frame.
const (
	kindAsk    = iota + 1 // who hosts here?
	kindCard              // the answer
	kindNews              // a group's hosts have changed
	kindSignal            // the body is the mesh's
)

// An address is where frames go.
type address struct {
	secret
	// session is the run of the program that they are meant for, or zero for any.
	session uint64
}

type frame struct {
	kind       uint8
	from       address
	counter    uint32
	forSession uint64
	body       []byte
}

const framePadding = 64

func (f frame) encode() []byte {
	var b cryptobyte.Builder
	b.AddUint8(f.kind)
	b.AddUint64(f.from.session)
	b.AddUint32(f.counter)
	b.AddUint64(f.forSession)
	b.AddBytes(f.from.secret[:])
	addField(&b, f.body)
	data := b.BytesOrPanic()
	return append(data, make([]byte, -len(data)&(framePadding-1))...)
}

func parseFrame(data []byte) (f frame, ok bool) {
	s := cryptobyte.String(data)
	ok = s.ReadUint8(&f.kind) && s.ReadUint64(&f.from.session) && s.ReadUint32(&f.counter) && s.ReadUint64(&f.forSession) &&
		s.CopyBytes(f.from.secret[:]) && readField(&s, &f.body)
	return f, ok
}

func addField(b *cryptobyte.Builder, field []byte) {
	b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(field) })
}

func readField(s *cryptobyte.String, field *[]byte) bool {
	return s.ReadUint16LengthPrefixed((*cryptobyte.String)(field))
}

// purposeCard is what a host's authority signs its own key for.
const purposeCard = "card"

// card says who hosts, and holds no address, ID, name or title. proof may be nil.
func (a *Advert) card(note, proof []byte) []byte {
	var b cryptobyte.Builder
	b.AddUint16(uint16(a.TransportVersion))
	b.AddBytes(a.Lobby)
	b.AddBytes(a.Host)
	for _, field := range [][]byte{[]byte(a.App), []byte(a.Rules), note, proof} {
		addField(&b, field)
	}
	return b.BytesOrPanic()
}

// parseCard returns a nil rank unless the card proves that the lobby's key vouches for the host.
func parseCard(data []byte) (lead Lead, rank directory.Rank, ok bool) {
	var protocol uint16
	var app, rules, encoded []byte
	s := cryptobyte.String(data)
	if !s.ReadUint16(&protocol) || !s.CopyBytes(lead.Lobby[:]) || !s.CopyBytes(lead.Contact.Key[:]) ||
		!readField(&s, &app) || !readField(&s, &rules) || !readField(&s, &lead.Note) || !readField(&s, &encoded) {
		return Lead{}, nil, false
	}
	lead.Protocol, lead.App, lead.Rules, lead.Signaled = int(protocol), string(app), string(rules), true
	if proof := new(directory.Proof); proof.UnmarshalBinary(encoded) == nil {
		rank, _ = proof.Verify(lead.Lobby, purposeCard, lead.Contact.Key[:]) // nil on failure
	}
	return lead, rank, true
}

// maxSenders is far more than one lobby meets. Only a holder of a secret can add one.
const maxSenders = 4096

// replays lets each frame through once, by whichever medium it comes first. It needs no clock.
type replays map[uint64]*[64]uint32 // by session: the highest counter of each remainder

func (r replays) fresh(f frame) bool {
	if r[f.from.session] == nil {
		for other := range r {
			if len(r) < maxSenders {
				break
			}
			delete(r, other)
		}
		r[f.from.session] = new([64]uint32)
	}
	seen := r[f.from.session]
	highest := &seen[int(f.counter)%len(seen)]
	fresh := f.counter > *highest
	*highest = max(*highest, f.counter)
	return fresh
}
