package handshake

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

var (
	alice, bob = StaticFrom([32]byte{1: 1}), StaticFrom([32]byte{1: 2})
	largest    = Greeting{
		Serial: Serial{1, 2}, App: strings.Repeat("a", MaxName), Rules: strings.Repeat("r", MaxName),
		Data: bytes.Repeat([]byte{3}, MaxData), Offer: bytes.Repeat([]byte{4}, MaxOffer),
	}
)

// storedInitiation is from alice to bob, in version 1.
const storedInitiation = "c04d53545202f234ecb1a75e247ae245ace1390765b1085b7fca970ebe857503232dc58c686cc9a4aee4872a47aa0836" +
	"b5b4b354b24734790280503baeccefde8dc0cf3aad2202549d383baa61aa08d83436ece9c8555aeda2979313686ec31d" +
	"b5e920f5242124671bcc8b2f91465eb5276ff58e351cab648afe90af51b37f452119c2fc3757478cdf"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func begin(t testing.TB, r Request, reply Reply) (i *Initiator, responder *Session, response []byte) {
	t.Helper()
	i, err := Initiate(alice, bob.Public, r)
	must(t, err)
	_, err = Screen(bob.Public, i.Packet)
	must(t, err)
	read, err := Read(bob, i.Packet)
	must(t, err)
	if read.Peer != alice.Public || !bytes.Equal(read.Request.append(nil), r.append(nil)) || read.Request.Purpose != r.Purpose {
		t.Fatalf("read %+v", read)
	}
	responder, response, err = read.Respond(reply)
	must(t, err)
	return i, responder, response
}

func TestForgedResponseSpoilsNothingAndKeysAgree(t *testing.T) {
	want := Reply{Verdict: Refused, Code: 9, Greeting: largest}
	i, responder, response := begin(t, Request{Dial, largest}, want)
	lowOrder := append(bytes.Clone(response[:5]), make([]byte, len(response)-5)...)
	for _, forged := range [][]byte{lowOrder, response[:20], append(bytes.Clone(response), 0)} {
		if _, _, err := i.Finish(forged); !errors.Is(err, ErrUnauthentic) {
			t.Fatalf("a forgery got %v", err)
		}
	}
	initiator, reply, err := i.Finish(response)
	must(t, err)
	if !reflect.DeepEqual(reply, want) || initiator.SendKey != responder.ReceiveKey || initiator.ReceiveKey != responder.SendKey ||
		initiator.SendKey == initiator.ReceiveKey {
		t.Errorf("reply %+v, or the keys do not pair up", reply)
	}
	if _, _, err := i.Finish(response); err == nil {
		t.Error("a repeated response gave a second session with the same keys")
	}
}

func TestNoAnswerIsLargerThanItsQuestion(t *testing.T) {
	admitted := largest // a welcome does not repeat the application and rules
	admitted.App, admitted.Rules = "", ""
	_, _, welcome := begin(t, Request{}, Reply{Greeting: admitted})
	_, _, mismatch := begin(t, Request{}, Reply{Greeting: Greeting{App: largest.App, Rules: largest.Rules}})
	answer := Answer{App: largest.App, Rules: largest.Rules, Info: largest.Data}.Append(nil)
	if len(welcome) > KnockSize || len(mismatch) > KnockSize || len(answer) > len(AppendQuery(nil, Nonce{})) {
		t.Errorf("responses of %d and %d bytes, an answer of %d", len(welcome), len(mismatch), len(answer))
	}
}

func TestStoredInitiationStillReads(t *testing.T) {
	packet, _ := hex.DecodeString(storedInitiation)
	_, err := Screen(bob.Public, packet)
	must(t, err)
	r, err := Read(bob, packet)
	must(t, err)
	want := Request{Patient, Greeting{Serial{1, 2}, "app", "1", []byte("hello"), []byte("offer")}}
	if r.Peer != alice.Public || !reflect.DeepEqual(r.Request, want) {
		t.Errorf("read %+v", r.Request)
	}
}

func TestAnotherVersionIsKnownOnlyByItsAddressee(t *testing.T) {
	body := append([]byte("\xc0MSTR\x09"), make([]byte, 40)...)
	mac := macOf(bob.Public, body)
	if got, err := Screen(bob.Public, append(body, mac[:]...)); !errors.Is(err, VersionError(9)) || got != mac {
		t.Errorf("bob got %v", err)
	}
	if _, err := Screen(alice.Public, append(body, mac[:]...)); !errors.Is(err, ErrWrongKey) {
		t.Errorf("alice got %v", err)
	}
}

func TestControlPacketOpensOnceAndOnlyAtThePeer(t *testing.T) {
	i, responder, response := begin(t, Request{}, Reply{})
	initiator, _, err := i.Finish(response)
	must(t, err)
	packet := initiator.Seal(nil, []byte("probe"))
	_, _, reflected := initiator.Open(nil, packet)
	message, _, first := responder.Open(nil, packet)
	_, _, second := responder.Open(nil, packet)
	if !errors.Is(reflected, ErrUnauthentic) || first != nil || string(message) != "probe" || !errors.Is(second, ErrReplayed) {
		t.Errorf("reflected: %v; first: %q, %v; second: %v", reflected, message, first, second)
	}
}

func TestReplayWindowAgreesWithASet(t *testing.T) {
	rng, s, seen := rand.New(rand.NewPCG(1, 1)), new(Session), map[uint32]bool{}
	newest := uint32(0)
	for range 20_000 {
		spread := []int{3, 100, 2 * window}[rng.IntN(3)]
		n := uint32(max(1, int(newest)+rng.IntN(spread)-spread*3/4))
		newest = max(newest, n)
		if want := !seen[n] && newest-n < window; s.fresh(n) != want {
			t.Fatalf("counter %d after %d: fresh should be %t", n, newest, want)
		}
		seen[n] = true
	}
}

func FuzzPacket(f *testing.F) {
	stored, _ := hex.DecodeString(storedInitiation)
	i, session, response := begin(f, Request{}, Reply{})
	for _, seed := range [][]byte{
		stored, response, AppendKnock(nil, Cookie{1}, stored), Notice{Kind: NoticeCookie}.Append(nil), AppendQuery(nil, Nonce{1}),
		Answer{App: "app", Info: []byte("info")}.Append(nil), session.Seal(nil, []byte("probe")),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		_, _, _ = ParseKnock(b)
		_, _ = ParseNotice(b)
		_, _ = ParseQuery(b)
		_, _, _ = i.Finish(b)
		if _, _, err := session.Open(nil, b); err == nil {
			t.Error("a packet opened that the peer never sealed")
		}
		if a, err := ParseAnswer(b); err == nil && !bytes.HasPrefix(b[headerSize:], a.Append(nil)[headerSize:]) {
			t.Errorf("%+v does not encode as it was read", a)
		}
		// Anyone can make the mac, so give the input a true one.
		mac := macOf(bob.Public, b)
		packet := append(bytes.Clone(b), mac[:]...)
		if _, err := Screen(bob.Public, packet); err == nil {
			_, _ = Read(bob, packet)
		}
	})
}

func FuzzPayload(f *testing.F) {
	f.Add(largest.append([]byte{byte(Dial)}))
	f.Add(Greeting{}.append([]byte{byte(Refused), 7}))
	f.Fuzz(func(t *testing.T, b []byte) {
		if r, err := parseRequest(b); err == nil && !bytes.Equal(r.append([]byte{byte(r.Purpose)}), b) {
			t.Errorf("%+v does not encode as it was read", r)
		}
		if r, err := parseReply(b); err == nil && !bytes.Equal(r.append([]byte{byte(r.Verdict), r.Code}), b) {
			t.Errorf("%+v does not encode as it was read", r)
		}
	})
}
