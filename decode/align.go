package decode

import (
	"resptap/decode/resp"
)

// After a hole in the requests, the next replies may answer requests that were never seen. How
// many do is worked out from acknowledgement numbers: if the server had k of the waiting requests
// when it began reply j, then at least j-k replies are strays. The bound is exact at any moment
// when the server has answered all it has, so replies are held until there is cause to believe
// that such a moment was seen. A further hole changes nothing for as long as the bound stays put.

const (
	// Types alone settle the matter on this many pairs, and are compared on at most so many.
	minTypedPairs, maxTypedPairs = 8, 256

	maxHeld, maxHeldBytes = 1 << 16, 16 << 20
)

// stretch is the requests from one hole to the next, as far as the server has them.
type stretch struct {
	requests int
	// votesBefore is where the session's votes stood when they began to count for this stretch.
	votesBefore uint16
}

type alignment struct {
	held      []reply
	stretches []stretch
	covered   int // the requests in them
	strays    int // the bound
	// tight says that the last held reply met the bound, and has not been voted for.
	tight bool
}

func (a *alignment) dropAlignment() { *a = alignment{held: a.held[:0], stretches: a.stretches[:0]} }

func (s *session) openHole(end int64) {
	s.holeAtEnd, s.holeEnd, s.holeVotes, s.fromStart = true, end, 0, false
}

// isAligning reports whether the next reply may be a stray.
func (s *session) isAligning() bool { return s.isHoleBefore(s.head) }

func (s *session) isHoleBefore(index int) bool {
	if index < len(s.waiting) {
		return s.waiting[index].afterHole
	}
	return s.holeAtEnd
}

// firstDue returns the index of the first waiting request that lacks a reply even if the bound is exact.
func (s *session) firstDue() int { return s.head + len(s.held) - s.strays }

func (s *session) due() []request { return s.waiting[s.firstDue():] }

func (s *session) hold(r *reply) {
	for ; s.head+s.covered < len(s.waiting) && s.covers(r, s.head+s.covered); s.covered++ {
		if request := &s.waiting[s.head+s.covered]; request.afterHole {
			s.stretches = append(s.stretches, stretch{votesBefore: s.votes - request.votes})
		}
		s.stretches[len(s.stretches)-1].requests++
	}
	s.held = append(s.held, reply{span: new(*r.span), began: r.began, at: r.at})
	if len(s.held)-s.covered > s.strays {
		s.raiseBound()
	}
	s.tight = len(s.held) > 0 && len(s.held)-s.covered == s.strays
}

// raiseBound takes in a stray. It could belong to any hole, so only the requests after the last
// keep a known place.
func (s *session) raiseBound() {
	keep := 1
	if s.isHoleBefore(s.head + s.covered) {
		keep = 0
	}
	for len(s.stretches) > keep {
		s.closeStretch(s.isLikely() || s.alignByTypes())
	}
	if len(s.stretches) == 0 {
		s.orphanHeld(len(s.held))
		s.dropAlignment()
		s.voidVotesForNextHole()
	} else if bound := len(s.held) - s.covered; bound > s.strays {
		s.streaming = s.streaming || s.stretchVotes() > 0
		s.strays, s.stretches[0].votesBefore = bound, s.votes
	}
}

// pause is why no more replies can be waited for.
type pause uint8

const (
	interrupted pause = iota // by a gap or a limit
	finished                 // by the end of the capture
	ended                    // by a FIN or a reset
	drained                  // the server has answered all that it will
)

// settle pairs the held replies as far as the bound can be trusted.
func (s *session) settle(why pause) {
	for len(s.stretches) > 0 {
		trusted := s.isLikely() || s.endsWell(why) || s.alignByTypes()
		// After a FIN more votes may come. The last stretch is for the caller to give up.
		if !trusted && (why == ended || len(s.stretches) == 1) {
			return
		}
		s.closeStretch(trusted)
	}
}

// closeStretch hands on the first stretch: paired if the bound is trusted and the types fit.
func (s *session) closeStretch(trusted bool) {
	if trusted && !s.fits(s.answers()) && !s.alignByTypes() {
		// The client only seemed to wait.
		s.streaming = true
		s.loseReplies(s.head + s.covered)
		return
	}
	requests, answers := s.stretches[0].requests, s.answers()
	s.orphanHeld(s.strays)
	s.strays, s.covered, s.stretches = 0, s.covered-requests, s.stretches[1:]
	if trusted {
		s.waiting[s.head].afterHole = false
		for i := range answers {
			s.pair(&answers[i])
		}
		s.held = s.held[len(answers):]
		s.trusted = s.trusted || !s.requestsLost && !s.isAligning()
	} else {
		s.orphanHeld(len(answers))
		s.unpair(s.head+requests, Unpaired)
		s.markHoleAtHead()
	}
	if len(s.held) == 0 {
		s.dropAlignment()
	}
}

// answers returns the held replies that the bound gives to the first stretch.
func (s *session) answers() []reply {
	return s.held[s.strays:min(len(s.held), s.strays+s.stretches[0].requests)]
}

// fits reports whether replies have the types that the oldest waiting requests call for.
func (s *session) fits(replies []reply) bool {
	for i, r := range replies {
		items, data := s.replies.Of(*r.span)
		if !s.waiting[s.head+i].spec.Fits(items[0].Type) && !isQueued(&items[0], data) {
			return false
		}
	}
	return true
}

// alignByTypes sets the number of strays, if the replies' types leave only one from the bound up.
func (s *session) alignByTypes() bool {
	replies := s.answers()
	replies = replies[:min(len(replies), maxTypedPairs)]
	found := -1
	for more := 0; more <= len(replies)/2; more++ {
		if !s.fits(replies[more:]) {
			continue
		}
		if found >= 0 || len(replies)-more < minTypedPairs {
			return false
		}
		found = more
	}
	s.strays += max(found, 0)
	return found >= 0
}

func isQueued(item *resp.Item, data []byte) bool {
	return item.Type == resp.Simple && string(item.In(data)) == "QUEUED"
}

// orphanHeld hands on the first n held replies as orphans.
func (s *session) orphanHeld(n int) {
	for i := range s.held[:n] {
		s.orphan(&s.held[i])
	}
	s.held = s.held[n:]
}

// markHoleAtHead notes that the next replies may answer requests that were given up.
func (s *session) markHoleAtHead() {
	if s.fromStart = false; s.head < len(s.waiting) {
		s.waiting[s.head].afterHole = true
	} else {
		s.holeAtEnd = true
	}
}
