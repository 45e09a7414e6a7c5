package room

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/transport"
)

// A bench joins nodes by perfect links, and jumps from one deadline to the next.
type bench struct {
	*testing.T
	now       time.Time
	nodes     []*Node
	silent    map[int]time.Time // since when a node has had no links
	outage    map[int]transport.Outage
	deadlines map[int]time.Time
	mail      map[Key][]transport.Message
}

func newBench(t *testing.T, n int) *bench {
	b := &bench{
		T: t, now: time.Unix(1e9, 0), silent: map[int]time.Time{}, outage: map[int]transport.Outage{},
		deadlines: map[int]time.Time{}, mail: map[Key][]transport.Message{},
	}
	r, authority := roomOf(1), directory.NewAuthority(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	lobby := authority.Lobby()
	r.Lobby = lobby[:]
	b.nodes = []*Node{NewHost(b.now, keyOf(0), r, authority)}
	for i := 1; i < n; i++ {
		if refusal := b.greet(&Guest{Self: keyOf(i)}, b.invited(), Applicant{}); refusal != nil {
			t.Fatal(refusal)
		}
		b.nodes = append(b.nodes, NewGuest(b.now, keyOf(i), keyOf(0), lobby))
		b.pass(time.Second)
	}
	return b
}

func (b *bench) invited() Callee {
	r := b.nodes[0].room
	return Callee{Key: keyOf(0), Lobby: directory.Key(r.Lobby), Tickets: [][]byte{r.Ticket}}
}

// greet says hello to the first host until it has an answer other than a challenge.
func (b *bench) greet(g *Guest, to Callee, a Applicant) (last *Refusal) {
	for a.Key = g.Self; ; {
		a.Hello = g.Hello(to, last)
		if last = b.nodes[0].Judge(a); last == nil || last.Code != Code_CHALLENGE {
			return last
		}
	}
}

func (b *bench) turn(i int) (busy bool) {
	n := b.nodes[i]
	s := Surroundings{Outage: b.outage[i], Contact: fmt.Append(nil, "address ", i)}
	for j := range b.nodes {
		link := transport.Peer{Key: keyOf(j), Epoch: 1, State: transport.Linked, Path: transport.PathDirect}
		for _, since := range []time.Time{b.silent[i], b.silent[j]} {
			if !since.IsZero() {
				link.State, link.Heard = transport.Searching, since
			}
		}
		s.Links = append(s.Links, link)
	}
	n.Observe(b.now, s)
	b.mail[n.self] = slices.DeleteFunc(b.mail[n.self], func(m transport.Message) bool {
		through := b.silent[i].IsZero() && b.silent[int(m.From[0])-1].IsZero()
		if through {
			n.Receive(m)
		}
		return through
	})
	n.Advance()
	send := func(to Key, data []byte) bool {
		b.mail[to], busy = append(b.mail[to], transport.Message{From: n.self, Epoch: 1, Data: data}), true
		return true
	}
	n.Drop(send)
	n.View()
	b.deadlines[i] = n.Flush(send)
	return busy
}

// pass gives the nodes turns now, and then only when they ask for one.
func (b *bench) pass(d time.Duration) {
	for end := b.now.Add(d); ; {
		busy := false
		for i := range b.nodes {
			busy = b.turn(i) || busy
		}
		if busy {
			continue
		} else if b.now.Equal(end) {
			return
		}
		next := end
		for _, deadline := range b.deadlines {
			if !deadline.IsZero() && deadline.Before(next) {
				next = deadline
			}
		}
		b.now = next
	}
}

// hosts checks whom each node's room names.
func (b *bench) hosts(want ...int) {
	b.Helper()
	var got []int
	for _, n := range b.nodes {
		got = append(got, int(n.room.Host[0])-1)
	}
	if !slices.Equal(got, want) {
		b.Fatalf("the hosts are %v, want %v", got, want)
	}
}

func (b *bench) answers(got *Refusal, want Code) {
	b.Helper()
	if got == nil && want != Code_OK || got != nil && got.Code != want {
		b.Errorf("the answer is %v, want %v", got, want)
	}
}

func TestAnIdleLobbyAsksForNoTurn(t *testing.T) {
	b := newBench(t, 4)
	for i, deadline := range b.deadlines {
		if !deadline.IsZero() || len(b.nodes[i].room.Members) != 4 {
			t.Errorf("node %d has %d members and wants a turn at %v", i, len(b.nodes[i].room.Members), deadline)
		}
	}
}

func TestTheLowestSeatSucceedsOnTheDeadlineAndTheOldHostYieldsOnItsReturn(t *testing.T) {
	b := newBench(t, 4)
	b.silent[0], b.outage[0] = b.now, transport.Outage{Start: b.now}
	b.pass(patience - time.Millisecond)
	b.hosts(0, 0, 0, 0)
	b.pass(time.Millisecond)
	b.hosts(0, 1, 1, 1)
	b.pass(time.Minute)
	if v := b.nodes[0].View(); !v.CutOff || v.Room.Present() != 4 || len(b.nodes[1].room.Missing) != 1 {
		t.Errorf("the old host has %+v", v)
	}
	b.outage[0], b.silent[0] = transport.Outage{Start: b.silent[0], End: b.now}, time.Time{}
	b.pass(time.Second)
	b.hosts(1, 1, 1, 1)
}

func TestAMemberFollowsTheHostThatItsOwnYieldedToThoughTheirLinkComesLate(t *testing.T) {
	b := newBench(t, 3)
	b.silent[0], b.outage[0] = b.now, transport.Outage{Start: b.now}
	b.pass(time.Minute)
	b.hosts(0, 1, 1)

	// The last room of a host who yields arrives before its new stance.
	last := proto.CloneOf(b.nodes[1].room)
	last.Host = b.nodes[0].room.Host
	b.nodes[2].onUpdate(&Update{Room: last})
	b.turn(2)
	b.nodes[2].peers[keyOf(1)].stance.Host = last.Host
	b.silent[0] = time.Time{}
	b.turn(2)
	if got := b.nodes[2].election; got.host != keyOf(0) || !got.lost.IsZero() {
		t.Errorf("the election stands at %+v", got)
	}
}

func TestAGuestWhoHearsNobodyTakesOverOnlyIfItsOwnNetworkIsSound(t *testing.T) {
	for host, ownOutage := range []bool{true, false} {
		b := newBench(t, 2)
		if b.silent[1] = b.now; ownOutage {
			b.outage[1] = transport.Outage{Start: b.now}
		}
		b.pass(10 * time.Minute)
		b.hosts(0, host)
	}
}

func TestARequestIsCarriedOutOnceThoughTheHostChanges(t *testing.T) {
	b, answers := newBench(t, 3), 0
	b.nodes[2].Ask(&Request{Action: &Request_Say{"hello"}}, func(*Refusal) { answers++ })
	for _, i := range []int{2, 0, 1} { // the line reaches the successor, and the answer does not reach its sender
		b.turn(i)
	}
	b.silent[0] = b.now
	b.pass(time.Minute)
	said := slices.DeleteFunc(slices.Clone(b.nodes[1].chat.lines), func(l ChatLine) bool { return l.Text != "hello" })
	if answers != 1 || len(said) != 1 {
		t.Errorf("%d answers, and the line was said %d times", answers, len(said))
	}
}

func TestAMemberCannotGiveTheHostsCommands(t *testing.T) {
	b := newBench(t, 3)
	victim := keyOf(2)
	b.nodes[1].requests.add(&Request{Action: &Request_Command{&Command{Action: &Command_Kick{victim[:]}}}}, func(r *Refusal) { b.answers(r, Code_NOT_HOST) })
	if b.pass(time.Second); len(b.nodes[0].room.Members) != 3 || len(b.nodes[1].requests.waiting) != 0 {
		t.Error("the kick was carried out, or never answered")
	}
}

func TestWhoeverPosesAsAHostGetsNothingToReplayOrToGuessAt(t *testing.T) {
	b, poser := newBench(t, 1), Key(keyOf(7))
	r := b.nodes[0].room
	r.SetPassword("secret")
	guest, to := &Guest{Self: keyOf(1), Password: "secret"}, b.invited()
	to.Key = poser
	first, hello := guest.Hello(to, nil), new(Hello)
	if err := proto.Unmarshal(first, hello); err != nil || hello.PasswordProof != nil || bytes.Contains(first, r.Ticket) {
		t.Fatalf("an unpinned host is told %v (%v)", hello, err)
	}
	b.answers(b.nodes[0].Judge(Applicant{Key: poser, Hello: first}), Code_EXPIRED)

	// It passes the real host's challenge on, and the guest's answer back.
	challenge := b.nodes[0].Judge(Applicant{Key: poser, Hello: Encode(&Hello{Version: Version, HasPassword: true})})
	b.answers(challenge, Code_CHALLENGE)
	to.Tickets = nil
	b.answers(b.nodes[0].Judge(Applicant{Key: poser, Hello: guest.Hello(to, challenge)}), Code_WRONG_PASSWORD)
	b.answers(b.greet(guest, b.invited(), Applicant{}), Code_OK)

	for guest.Hello(to, challenge) != nil {
		if guest.answers > maxAnswers {
			t.Fatal("the guest answers challenges without end")
		}
	}
}

func TestAPasswordThatWasShownIsNoUseOnceItHasChanged(t *testing.T) {
	b := newBench(t, 1)
	r, guest := b.nodes[0].room, &Guest{Self: keyOf(1), Password: "old"}
	r.SetPassword("old")
	r.Ban(keyOf(9))
	b.answers(b.greet(guest, Callee{Key: keyOf(0)}, Applicant{}), Code_KNOCKING)
	b.answers(b.nodes[0].host.gate.knocks.answer(b.now, b.nodes[0].View().Knocks[0].Ticket, Code_OK), Code_OK)
	r.SetPassword("new")
	b.answers(b.greet(guest, Callee{Key: keyOf(0)}, Applicant{}), Code_WRONG_PASSWORD)
}

func TestAForgedLocalAddressGetsNoSeat(t *testing.T) {
	b := newBench(t, 1)
	b.answers(b.greet(&Guest{Self: keyOf(1)}, Callee{Key: keyOf(0)}, Applicant{Local: true}), Code_OK)
	b.nodes = append(b.nodes, NewGuest(b.now, keyOf(1), keyOf(0), directory.Key{})) // the bench's links cross the internet
	if b.pass(2 * arrivalTime); b.nodes[1].room != nil || len(b.nodes[0].peers) != 0 {
		t.Errorf("the guest was sent %v", b.nodes[1].room)
	}
}

func TestNewKnocksArePacedHoweverManyComeAndGo(t *testing.T) {
	b, shown := newBench(t, 1), map[string]bool{}
	const seconds = 300
	for i := range seconds * 5 {
		from := Applicant{Addr: netip.AddrFrom4([4]byte{203, 0, byte(i >> 8), byte(i)})}
		b.answers(b.greet(&Guest{Self: Key{9, byte(i >> 8), byte(i)}}, Callee{Key: keyOf(0)}, from), Code_KNOCKING)
		for _, k := range b.nodes[0].View().Knocks {
			shown[k.Ticket] = true
		}
		b.pass(time.Second / 5)
	}
	if most := 2*maxKnocks + int(seconds*time.Second/knockInterval); len(shown) > most || len(shown) < most/2 {
		t.Errorf("%d knocks were shown, and the limit is %d", len(shown), most)
	}
}

func TestCopiesOfAGroupAgreeInAnyOrderOnAPassThatNoRemovedMemberHas(t *testing.T) {
	for seed := range uint64(200) {
		rng, first := rand.New(rand.NewPCG(seed, 0)), NewGroup("Friday")
		copies := []*Room{{Group: first}, {Group: proto.CloneOf(first)}, {Group: proto.CloneOf(first)}}
		held := map[Key][][]byte{} // the passes that each player was given
		for range 12 {
			r, who := copies[rng.IntN(3)], rng.IntN(5)
			switch rng.IntN(4) {
			case 0:
				r.Group.remove(keyOf(who))
			case 1:
				r.learn(copies[rng.IntN(3)].Group)
			default:
				r.Group.enrol(newcomer(who), rng.IntN(4) == 0)
			}
			for _, m := range r.Group.Members {
				if m.Belongs() {
					held[Key(m.Key)] = append(held[Key(m.Key)], r.Group.Passes...)
				}
			}
		}
		var outcomes []string
		for range 2 {
			order := rng.Perm(3)
			r := proto.CloneOf(copies[order[0]])
			r.learn(copies[order[1]].Group)
			r.learn(copies[order[2]].Group)
			outcome := fmt.Sprint(r.Group.Clean())
			for who := range 5 {
				m := r.Group.entry(keyOf(who))
				outcome += fmt.Sprint(m.Belongs(), m.GetRemoved())
				if m.GetRemoved() && slices.ContainsFunc(held[keyOf(who)], func(p []byte) bool { return bytes.Equal(p, r.Group.pass()) }) {
					t.Fatalf("seed %d: player %d was removed and holds the pass", seed, who)
				}
			}
			outcomes = append(outcomes, outcome)
		}
		if outcomes[0] != outcomes[1] {
			t.Fatalf("seed %d: %q", seed, outcomes)
		}
	}
}

// FuzzNode gives the same bytes to each of a node's parsers.
func FuzzNode(f *testing.F) {
	f.Add(Encode(sampleEnvelope()))
	f.Add(Encode(&Envelope{Body: &Envelope_Request{&Request{Id: 9, Action: &Request_Group{NewGroup("Friday")}}}}))
	f.Add((&Guest{Name: "Bob"}).Hello(Callee{Tickets: [][]byte{{1}}}, nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		b := newBench(t, 2)
		host := b.nodes[0]
		host.room.keep("Friday")
		host.Judge(Applicant{Key: keyOf(5), Hello: data})
		host.room.Group.Read(keyOf(5), data)
		host.Receive(transport.Message{From: keyOf(1), Epoch: 1, Data: data})
		b.nodes[1].Receive(transport.Message{From: keyOf(0), Epoch: 1, Data: data})
		if b.pass(time.Minute); host.room.Clean() != nil {
			t.Errorf("the host's room is unsound: %v", host.room)
		}
	})
}

func FuzzChallenge(f *testing.F) {
	r := roomOf(1)
	r.SetPassword("secret")
	f.Add((&lock{trials: map[Key]trial{}}).judge(time.Time{}, r, Applicant{}, &Hello{HasPassword: true}, source{}).Reason)
	f.Fuzz(func(t *testing.T, challenge string) {
		if hello := (&Guest{Password: "secret"}).Hello(Callee{}, &Refusal{Code_CHALLENGE, challenge}); len(hello) > transport.MaxHello {
			t.Errorf("the answer has %d bytes", len(hello))
		}
	})
}

func TestARemovedMemberLearnsNoAddressThroughAHostWhoHasNotHeard(t *testing.T) {
	b := newBench(t, 2)
	host, removed := b.nodes[0], b.nodes[1]
	b.answers(host.room.keep("Friday"), Code_OK)
	stored := proto.CloneOf(host.room.Group)
	stored.remove(removed.self)
	b.answers(b.greet(&Guest{Self: keyOf(2)}, b.invited(), Applicant{}), Code_OK)
	informed := NewGuest(b.now, keyOf(2), host.self, host.lobby)
	informed.Remember(stored)
	b.nodes = append(b.nodes, informed)
	for turn := range 30 {
		b.turn(turn % 3)
		if contact := removed.room.Member(informed.self).GetContact(); contact != nil {
			t.Fatalf("the removed member was told %q", contact)
		}
		if slices.ContainsFunc(informed.View().Links, func(m transport.Member) bool { return m.Key == removed.self }) {
			t.Fatal("the mesh is to link with the removed member")
		}
	}
	b.answers(removed.ended, Code_KICKED)
	if host.room.Member(informed.self).GetContact() == nil {
		t.Error("the address is still withheld")
	}
}
