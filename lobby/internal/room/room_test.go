package room

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"google.golang.org/protobuf/proto"
)

func keyOf(n int) [32]byte { return [32]byte{byte(n + 1)} }

func newcomer(n int) *Member {
	key := keyOf(n)
	return &Member{Key: key[:], Seat: -1, Name: fmt.Sprint("P", n%3)}
}

// roomOf returns a room of n players, the first of whom is its host.
func roomOf(n int) *Room {
	r := &Room{Lobby: bytes.Repeat([]byte{7}, keySize), Host: newcomer(0).Key, Ticket: []byte("12345678"), Seats: 8, Id: "ours", Title: "Ours"}
	for i := range n {
		r.Add(newcomer(i))
		r.Members[i].Ready = true
	}
	return r
}

func sampleEnvelope() *Envelope {
	r := roomOf(3)
	r.Settings = &Settings{Label: "Hills", Data: []byte{1}, JoinRunning: true}
	r.Start(42)
	r.Lose(r.Members[2])
	r.Ban(keyOf(9))
	r.Members[1].SetPresence(&Stance{Contact: []byte("contact"), Inbox: []byte("inbox"), Session: 5})
	return &Envelope{Body: &Envelope_Update{Update: &Update{
		Room: r, Grant: []byte("grant"), Lines: []*Line{{Id: 1, From: "P1", Colour: 1, Text: "hello"}},
		Results: []*Result{{Id: 2, Code: Code_FULL, Reason: "why"}},
	}}}
}

func TestAStartersSeatIsNeverGivenAway(t *testing.T) {
	r := roomOf(3)
	r.Settings = &Settings{JoinRunning: true}
	r.Start(1)
	r.Remove(keyOf(1))
	late, back := newcomer(5), newcomer(1)
	r.Add(late)
	r.Add(back)
	if late.Seat != 3 || back.Seat != 1 || !back.Playing {
		t.Errorf("the latecomer is %v and the starter %v", late, back)
	}
}

// A successor would seat the starter as well: two in one seat, and in a full room one too many.
func TestARoomThatGivesAwayAStartersSeatIsUnsound(t *testing.T) {
	r := roomOf(3)
	r.Start(1)
	r.Members[1].Key = newcomer(5).Key
	if r.Clean() == nil {
		t.Errorf("accepted %v", r)
	}
}

func TestAPlayerWhoMissedTheStartWatchesOnlyThatMatch(t *testing.T) {
	r := roomOf(2)
	back := r.Members[1]
	r.Lose(back)
	r.Start(1)
	if r.Readmit(back); !back.Spectator || back.Playing {
		t.Errorf("during the match: %v", back)
	}
	if r.Apply(r.Members[0], &Request{Action: &Request_Finish{Finish: 1}}); back.Spectator {
		t.Errorf("after the match: %v", back)
	}
}

func TestTheLastPlaceIsRefusedWithTheLimit(t *testing.T) {
	r := roomOf(MaxMembers)
	if refusal := r.Vacancy(keyOf(99), true); refusal == nil || refusal.Code != Code_FULL || !bytes.Contains([]byte(refusal.Reason), []byte("32")) {
		t.Errorf("got %v", refusal)
	}
}

func TestAMergeCannotBanWhoeverIsPresent(t *testing.T) {
	r, other := roomOf(2), roomOf(1)
	other.Ban(keyOf(1))
	other.Ban(keyOf(2))
	r.Absorb(other)
	if r.Banned(keyOf(1)) || !r.Banned(keyOf(2)) {
		t.Errorf("the bans are %x", r.Bans)
	}
}

// Whatever a host does to a room by the rules, its members must accept the result.
func TestEveryRoomThatTheRulesMakeIsSound(t *testing.T) {
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 0))
		rooms := [2]*Room{roomOf(3), roomOf(1 + rng.IntN(MaxMembers))}
		for range 120 {
			side, n := rng.IntN(2), 1+rng.IntN(45)
			r, key := rooms[side], keyOf(n)
			switch m, action := r.Member(key), rng.IntN(8); {
			case action == 0:
				r.Absorb(proto.CloneOf(rooms[1-side]))
			case action == 1:
				for _, m := range r.Members {
					m.Ready = true
				}
				r.Start(uint64(n%2 + 1))
			case m == nil && r.Known(key) != nil:
				r.Readmit(r.Known(key))
			case m == nil && !r.Banned(key) && r.Vacancy(key, action%2 == 0) == nil:
				m = newcomer(n)
				m.Spectator = action%2 == 0
				r.Add(m)
			case m == nil:
			case action == 2:
				r.Lose(m)
			case action == 3:
				r.Ban(key)
			case action == 4:
				r.Apply(m, &Request{Action: &Request_Spectator{Spectator: !m.Spectator}})
			default:
				r.Apply(m, &Request{Action: &Request_Finish{Finish: r.GetMatch().GetId()}})
			}
			clean := proto.CloneOf(r)
			if err := clean.Clean(); err != nil || !proto.Equal(clean, r) {
				t.Fatalf("seed %d: %v: %v", seed, err, r)
			}
		}
	}
}

// FuzzEnvelope runs the rules on any room that passes Clean.
func FuzzEnvelope(f *testing.F) {
	f.Add(Encode(sampleEnvelope()))
	f.Fuzz(func(t *testing.T, data []byte) {
		var e Envelope
		if proto.Unmarshal(data, &e) != nil || e.GetUpdate().GetRoom().Clean() != nil {
			return
		}
		theirs, ours := e.GetUpdate().Room, roomOf(4)
		theirs.ForClient()
		theirs.Readmit(newcomer(50))
		theirs.Start(1)
		theirs.EndIfFinished()
		ours.Absorb(theirs)
		if err := ours.Clean(); err != nil {
			t.Fatal(err)
		}
	})
}
