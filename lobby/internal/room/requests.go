package room

import (
	"cmp"
	"slices"
)

// maxRequests is how many requests may wait for the host. More are refused.
const maxRequests = 64

// requests are a member's own, until they are answered. Each is sent again to a new host, which knows from the
// room whether it has been carried out.
type requests struct {
	waiting  []request
	last     uint64 // the latest one's ID
	finished uint64 // the last match that this member finished
}

type request struct {
	*Request
	answer func(*Refusal)
}

func (q *requests) add(r *Request, answer func(*Refusal)) {
	if len(q.waiting) == maxRequests {
		answer(&Refusal{Code: Code_THROTTLED})
		return
	}
	q.last++
	r.Id, q.finished = q.last, cmp.Or(r.GetFinish(), q.finished)
	q.waiting = append(q.waiting, request{r, answer})
}

// finishAgain repeats a Finish that this side of a merge never saw. The match would wait for it for ever.
func (q *requests) finishAgain(r *Room, self Key) {
	if len(q.waiting) == 0 && r.Member(self).GetPlaying() && r.GetMatch().GetId() == q.finished {
		q.add(&Request{Action: &Request_Finish{q.finished}}, func(*Refusal) {})
	}
}

func (q *requests) send(host *peer) {
	for _, r := range q.waiting {
		if r.Id > host.asked {
			host.asked = r.Id
			host.send(&Envelope_Request{r.Request})
		}
	}
}

func (q *requests) settle(id uint64, result *Refusal) {
	if i := slices.IndexFunc(q.waiting, func(r request) bool { return r.Id == id }); i >= 0 {
		q.waiting[i].answer(result)
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
}

// serve answers all of them here, for a member who is the host.
func (q *requests) serve(serve func(*Request) *Refusal) {
	for _, r := range q.waiting {
		r.answer(serve(r.Request))
	}
	q.waiting = nil
}

// excuseFinish answers a Finish that cannot be delivered now. It is still sent when it can be.
func (q *requests) excuseFinish() {
	for i, r := range q.waiting {
		if r.GetFinish() != 0 {
			r.answer(nil)
			q.waiting[i].answer = func(*Refusal) {}
		}
	}
}
