package decode

import (
	"slices"
	"time"

	"resptap/capture"
	"resptap/decode/command"
)

// The bound on strays is exact if the server had no backlog at a reply that met it. Turns alone are
// weak signs of that: on a busy server, two threads that share a connection can stay a step ahead
// for a hundred turns, which looks just like one thread that waits.

const (
	// A stretch is paired once it has certainVotes. Fewer do if its turns are large, and fewer
	// still if the client is known to wait for its replies.
	certainVotes, manyVotes, votesIfWaiting = 1024, 64, 16
	muchHeld, muchHeldBytes                 = 1024, 1 << 20
	// A turn is one vote, or more if the server shows that it has no backlog. Idleness is certain if
	// the client has never been seen to stream.
	wroteAgainVotes, idleVotes = 16, certainVotes / 4

	// The server is idle once it has been silent for this many of its usual answer times, and minIdle.
	idleAnswerTimes, minIdle = 4, time.Millisecond
	// assumedAnswerTime stands until answers have been timed.
	assumedAnswerTime = 2 * time.Millisecond

	// Redis answers together all that it takes in one read of up to this size.
	redisReadSize = 16 << 10

	// Clients that wait for every other reply may still pipeline their set-up, within this many packets.
	setUpPackets = 20
)

// rhythm is how client and server take turns.
type rhythm struct {
	answerTime   time.Duration // a moving average
	askedAt      capture.Time  // the client's latest data, if the server has not spoken since
	answeredAt   capture.Time  // the server's latest data
	answeredUpTo int64
	// votes are cast when the client sends again after a reply that met the bound. They wrap round.
	votes uint16
	// holeVotes are those for the hole at the end, before a request has followed it.
	holeVotes uint16
	// steps counts how often single packets of requests have alternated with replies. No backlog
	// forms meanwhile, and a snap length does not hide it.
	steps uint16
	// wroteAgain says that the server has written twice, with no request arriving in between. Redis's
	// second write answers all that had arrived before the first; a proxy's need not.
	wroteAgain bool
	endedWrite [2]bool // each side's latest packet did
	// streaming says that the client has been seen to send while replies were due.
	streaming, serverSpoke bool
}

// onServerTurn follows the server's sending, before its acknowledgement is taken in.
func (s *session) onServerTurn(chunk *capture.Chunk) {
	if chunk.Acked == 0 {
		s.steps = 0
	} else if s.askedAt != 0 {
		s.answerTime = (s.answerTime + max(0, chunk.At.Time.Sub(s.askedAt))) / 2
	}
	s.wroteAgain, s.endedWrite[Server] = s.endedWrite[Server] && chunk.Acked == s.serverAck, endsWrite(chunk)
	s.askedAt, s.answeredAt, s.answeredUpTo, s.serverSpoke = 0, chunk.At.Time, chunk.End(), true
}

// onClientTurn follows the client's sending, before its new bytes are read.
func (s *session) onClientTurn(chunk *capture.Chunk) {
	if chunk.Acked == 0 {
		s.steps = 0
		return
	}
	hasAll := chunk.Acked >= s.answeredUpTo && !s.replies.InMessage()
	waited := hasAll && len(s.due()) == 0
	if !waited && !s.streaming && !s.subscribed {
		// The further packets of one pipeline do not count.
		sendsAnew := s.serverSpoke || s.endedWrite[Client] && commandAt(chunk.Bytes) != nil
		s.streaming = sendsAnew && !s.isSettingUp()
	}
	if hasAll && s.isAligning() {
		s.vote(chunk, waited && s.serverAck >= max(s.holeEnd, chunk.Position))
	}
	if !waited || chunk.End()-chunk.Position > redisReadSize {
		s.steps = 0
	} else if !s.isAligning() {
		s.steps = votesIfWaiting
	}
	s.askedAt, s.serverSpoke, s.endedWrite[Client] = chunk.At.Time, false, endsWrite(chunk)
}

// vote counts a turn of a client that has all replies so far. The server has caught up if it has
// acknowledged all requests, and the bound leaves none without a reply.
func (s *session) vote(chunk *capture.Chunk, caughtUp bool) {
	isIdle := caughtUp && s.isIdleAt(chunk.At.Time)
	switch {
	case isIdle:
		s.steps = votesIfWaiting
	case caughtUp && s.serverSpoke:
		s.steps = min(s.steps+1, votesIfWaiting)
	default:
		s.steps = 0
	}
	if s.requests.InMessage() {
		return
	}
	worth := s.turnWorth(isIdle)
	if caughtUp && s.holeAtEnd {
		s.holeVotes = worth
	}
	if s.tight {
		s.votes, s.tight = s.votes+worth, false
	}
	for len(s.stretches) > 0 && s.isLikely() && s.hasHeldEnough(chunk.At.Time) {
		s.closeStretch(true)
	}
}

func (r *rhythm) isIdleAt(now capture.Time) bool {
	return now.Sub(r.answeredAt) >= max(minIdle, idleAnswerTimes*r.answerTime)
}

func (s *session) turnWorth(isIdle bool) uint16 {
	switch {
	case isIdle && s.streaming:
		return idleVotes
	case isIdle:
		return certainVotes
	case s.wroteAgain && s.streaming:
		return wroteAgainVotes
	case s.steps == votesIfWaiting && s.isKnownToWait():
		return votesIfWaiting
	}
	return 1
}

// hasHeldEnough reports whether a stray has had its chance to refute a stretch's votes.
func (s *session) hasHeldEnough(now capture.Time) bool {
	return s.stretchVotes() >= certainVotes || s.holdsMuch() || now.Sub(s.held[0].at.Time) >= capture.QuietAfter
}

func (s *session) holdsMuch() bool {
	return len(s.held) >= muchHeld || len(s.replies.Data) >= muchHeldBytes
}

func (s *session) isSettingUp() bool {
	return s.tcp.Handshake && s.tcp.Packets() <= setUpPackets && !slices.ContainsFunc(s.waiting[s.head:], func(r request) bool {
		return r.spec.Flags&command.Setup == 0 && !r.spec.HasSubcommands() && r.spec != info
	})
}

// stretchVotes returns the votes for the first stretch.
func (s *session) stretchVotes() uint16 { return s.votes - s.stretches[0].votesBefore }

// isLikely reports whether the first stretch has the votes to be paired.
func (s *session) isLikely() bool {
	votes := s.stretchVotes()
	return votes >= certainVotes || votes >= manyVotes && s.holdsMuch() || votes >= votesIfWaiting && s.isKnownToWait()
}

// isKnownToWait reports whether the client has never been seen to stream, though watched from its
// start or for longer than it could stay a step ahead.
func (s *session) isKnownToWait() bool {
	return !s.streaming && (s.tcp.Handshake || s.tcp.Packets() >= 2*certainVotes || s.answeredAt.Sub(s.tcp.Opened.Time) >= capture.QuietAfter)
}

// voidVotesForNextHole follows a stray, which shows that the server had not caught up.
func (s *session) voidVotesForNextHole() {
	if s.head < len(s.waiting) {
		s.waiting[s.head].votes = 0
	} else {
		s.holeVotes = 0
	}
}

// endsWell reports whether the way in which the wait for votes ends bears the bound out.
func (s *session) endsWell(why pause) bool {
	votes, hasAll := s.stretchVotes(), !s.streaming && len(s.due()) == 0
	switch {
	case why == interrupted:
		return false
	case why == drained, hasAll && (why == ended || s.isIdleAt(s.now)):
		return true
	}
	lacksOnlyStart := s.holeEnd == 0 && !s.tcp.Handshake
	return lacksOnlyStart && (votes >= manyVotes || !s.streaming && votes > 0 || hasAll && s.strays == 0)
}
