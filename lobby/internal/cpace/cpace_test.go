package cpace

import (
	"bytes"
	"encoding/hex"
	"errors"
	"testing"

	"github.com/gtank/ristretto255"
)

// The values are those of draft-irtf-cfrg-cpace-21, appendix B.3.
func TestTheDraftsVectors(t *testing.T) {
	decode := func(s string) []byte {
		b, err := hex.DecodeString(s)
		if err != nil {
			t.Fatal(err)
		}
		return b
	}
	check := func(what string, got []byte, want string) {
		if !bytes.Equal(got, decode(want)) {
			t.Errorf("%s is %x, want %s", what, got, want)
		}
	}
	password, channel, session := []byte("Password"), []byte("\x0bA_initiator\x0bB_responder"), decode("7e4b4791d6a8ef019b936c79fb7f2c57")
	party := func(data, scalar string) *Exchange {
		y := ristretto255.NewScalar()
		if err := y.Decode(decode(scalar)); err != nil {
			t.Fatal(err)
		}
		return start(password, channel, session, []byte(data), y)
	}
	a := party("ADa", "da3d23700a9e5699258aef94dc060dfda5ebb61f02a5ea77fad53f4ff0976d08")
	b := party("ADb", "d2316b454718c35362d83d69df6320f38578ed5984651435e2949762d900b80d")
	check("g", generator(password, channel, session).Encode(nil), "222b6b195fe84b1652badb6f6a3ae3d24341e7306967f0b8115b40d5698c7e56")
	check("Ya", a.Message().Share, "d6bac480f2c386c394efc7c47adb9925dcd2630b64f240c50f8d0eec482b9157")
	check("Yb", b.Message().Share, "3ea7e0b19560d7c0b0f5734f63b955286dfa8232b5ebe63324e2d9e7433f7258")
	for own, other := range map[*Exchange]*Exchange{a: b, b: a} {
		key, err := own.Key(other.Message(), own == a)
		if err != nil {
			t.Fatal(err)
		}
		check("ISK", key, "b69effbf61b51d56401c0f65601abe428de8206feaaf0e32198896dcae7b35cd"+
			"2b38950a39dfd5d4a79164614c2984f7daa460b588c1e80c3fa2068af7900447")
	}
}

func TestKeysDifferUnlessPasswordChannelAndSessionAgree(t *testing.T) {
	for differing := range 4 {
		inputs := [4][]byte{}
		a := Start(inputs[0], inputs[1], inputs[2], nil)
		inputs[differing] = []byte("x")
		b := Start(inputs[0], inputs[1], inputs[2], nil)
		keyA, errA := a.Key(b.Message(), true)
		keyB, errB := b.Key(a.Message(), false)
		if errA != nil || errB != nil || bytes.Equal(keyA, keyB) != (differing == 3) {
			t.Errorf("with input %d changed: %x (%v) and %x (%v)", differing, keyA, errA, keyB, errB)
		}
	}
}

func TestAShareThatIsNoElementOrTheIdentityIsRefused(t *testing.T) {
	for _, share := range [][]byte{nil, make([]byte, 31), make([]byte, 32), bytes.Repeat([]byte{0xff}, 32), append([]byte{1}, make([]byte, 31)...)} {
		if _, err := Start(nil, nil, nil, nil).Key(Message{Share: share}, true); !errors.Is(err, ErrBadShare) {
			t.Errorf("%x: %v", share, err)
		}
	}
}
