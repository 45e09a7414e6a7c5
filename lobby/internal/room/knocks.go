package room

import (
	"encoding/hex"
	"slices"
	"time"

	"golang.org/x/time/rate"
)

const (
	// A host is shown at most this many knocks by strangers, and as many by those who have the ID or an earlier
	// invite, so that the former cannot crowd out the latter. One address gets half of them. Whoever finds no
	// place goes on knocking, and is shown when there is one.
	maxKnocks = 4
	// knockInterval paces new knocks of either kind, after the first few.
	knockInterval = 10 * time.Second
	// knockLife is how long a knock stands after it was last repeated: several lost tries.
	knockLife = 10 * time.Second
	// answerLife is how long the host's answer stands. It bounds their number too, by way of knockInterval.
	answerLife = 10 * time.Minute
)

// A Knock is a newcomer who waits for the host's answer.
type Knock struct {
	Ticket, Name string
	Spectate     bool
}

type knock struct {
	Knock
	key    Key
	from   source
	at     time.Time // of its last repetition, or of the answer
	answer Code      // KNOCKING, OK or DECLINED
}

// knocks are a host's, oldest first.
type knocks struct {
	all  []*knock
	pace map[bool]*rate.Limiter // by source.invited
}

func newKnocks() knocks {
	limiter := func() *rate.Limiter { return rate.NewLimiter(rate.Every(knockInterval), 2*maxKnocks) }
	return knocks{pace: map[bool]*rate.Limiter{false: limiter(), true: limiter()}}
}

// knock records a knock or its repetition, and returns the host's answer so far.
func (ks *knocks) knock(now time.Time, key Key, from source, hello *Hello) Code {
	ofKind, fromThere := 0, 0
	for _, k := range ks.all {
		switch {
		case k.key == key:
			if k.answer == Code_KNOCKING {
				k.at = now
			}
			return k.answer
		case k.answer == Code_KNOCKING && k.from.invited == from.invited:
			if ofKind++; k.from == from && from.network.IsValid() {
				fromThere++
			}
		}
	}
	if ofKind < maxKnocks && fromThere < maxKnocks/2 && ks.pace[from.invited].AllowN(now, 1) {
		ks.all = append(ks.all, &knock{Knock{hex.EncodeToString(random(4)), Name(hello.Name), hello.Spectate}, key, from, now, Code_KNOCKING})
	}
	return Code_KNOCKING
}

// answer settles the knock with the given ticket.
func (ks *knocks) answer(now time.Time, ticket string, code Code) *Refusal {
	i := slices.IndexFunc(ks.all, func(k *knock) bool { return k.Ticket == ticket })
	if i < 0 {
		return Refuse(Code_INVALID, "nobody is knocking with that ticket: they may have given up")
	}
	ks.all[i].answer, ks.all[i].at = code, now
	return nil
}

func (ks *knocks) expire(t *timer) {
	ks.all = slices.DeleteFunc(ks.all, func(k *knock) bool {
		if k.answer == Code_KNOCKING {
			return t.elapsed(k.at, knockLife)
		}
		return t.elapsed(k.at, answerLife)
	})
}

func (ks *knocks) waiting() (list []Knock) {
	for _, k := range ks.all {
		if k.answer == Code_KNOCKING {
			list = append(list, k.Knock)
		}
	}
	return list
}
