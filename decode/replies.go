package decode

import (
	"resptap/capture"
	"resptap/decode/resp"
)

// replyStart is the packet in which a reply began.
type replyStart struct {
	at       capture.Time
	position int64
	acked    int64 // how much of the client's stream the server had then
}

// reply is a parsed message from the server.
type reply struct {
	span  *resp.Span
	began replyStart
	at    capture.Stamp
}

func (s *session) onReplyData(chunk *capture.Chunk) {
	if s.missedFirstReplies(chunk.Position) {
		s.loseReplies(len(s.waiting))
	}
	s.acknowledge(chunk.Acked, chunk.At.Time)
	s.onServerTurn(chunk)
	s.serverAck = max(s.serverAck, chunk.Acked)
	p := &s.replies
	data := chunk.Bytes
	if s.repliesLost && !s.opaqueReplies {
		data = s.findReplies(chunk)
	}
	if !p.InMessage() {
		p.Position = chunk.Position + int64(len(chunk.Bytes)-len(data))
		began := &s.message.began
		began.at, began.position, began.acked = chunk.At.Time, chunk.Position, chunk.Acked
	}
	for len(data) > 0 && !s.repliesLost {
		data = p.Push(data)
		s.parseReplies(chunk)
	}
	if s.repliesLost {
		s.opaque(Server, chunk.Bytes, chunk)
		s.loseReplies(s.unacked)
	}
	if chunk.Missing > 0 {
		s.onReplyGap(chunk)
	}
	if s.tear != nil && s.tear.Replied.Frame != 0 && !s.tear.isRefused() {
		s.closeTear()
	}
	s.batch.store.commit()
	s.releaseReplies()
	s.releaseRequests()
}

// missedFirstReplies reports whether the server's stream has reached a position, since the last
// request, without any of it being seen. No gap is reported before a direction's first packet.
func (s *session) missedFirstReplies(position int64) bool {
	return s.answeredUpTo == 0 && s.clientAck != 0 && position > s.clientAck
}

func (s *session) releaseReplies() {
	p := &s.replies
	if len(s.held) == 0 {
		p.Release(nil)
		return
	}
	if data, items := p.Release(s.held[0].span); data > 0 {
		for _, r := range s.held {
			shift(r.span, data, items)
		}
	}
	if len(s.held) > maxHeld || len(p.Data) > maxHeldBytes {
		s.settle(interrupted)
		s.loseReplies(s.head + s.covered)
	}
}

func (s *session) parseReplies(chunk *capture.Chunk) {
	p := &s.replies
	r := &s.message
	r.at = chunk.At
	for !s.repliesLost {
		if !p.InMessage() {
			return
		}
		switch status := p.Next(); status {
		case resp.Incomplete:
			return
		case resp.Complete:
			if p.Clipped {
				s.counts.Clipped++
			}
			s.onMessage(&p.Message)
			r.began.at, r.began.position, r.began.acked = chunk.At.Time, p.Parsed(), chunk.Acked
		default:
			if status != resp.Invalid {
				s.counts.SetAside++
				s.opaqueReplies = true
			}
			s.repliesLost = true
		}
	}
	s.settle(interrupted)
	p.Abandon()
}

// onMessage takes a message from the server for a push, a reply, or the reaction to a tear.
func (s *session) onMessage(message *resp.Span) {
	if message.Count == 0 {
		return
	}
	r := &s.message
	r.span = message
	whole := &s.replies.Items[r.span.First]
	if whole.Type.IsError() {
		s.counts.ErrorReplies++
	} else if (whole.Type == resp.Push || whole.Type == resp.Array && whole.Size-3 <= 1 || whole.Size > minMonitorLine) && s.takeAsPush(r) {
		return
	}
	switch {
	case s.head < len(s.waiting) && !s.waiting[s.head].afterHole && (s.fromStart || s.covers(r, s.head)):
		s.pair(r)
	case s.tear != nil && r.began.acked >= s.tear.position:
		s.settle(drained)
		s.onTearReply(r)
	case s.isAligning():
		s.hold(r)
	default:
		// More replies than requests: the pairing so far may be off, and is worked out anew.
		s.orphan(r)
		s.muted = repliesOn
		if !s.fromStart {
			s.loseReplies(s.head)
		}
	}
}

// covers reports whether the server had the request at an index when it began the reply.
func (s *session) covers(r *reply, index int) bool { return s.waiting[index].end <= r.began.acked }

func (s *session) pair(r *reply) {
	request := &s.waiting[s.head]
	s.head++
	s.deliver(request, Succeeded, r)
}

func (s *session) onReplyGap(chunk *capture.Chunk) {
	if s.opaqueReplies {
		return
	}
	s.gap(Server, chunk)
	p := &s.replies
	if !s.repliesLost && p.Skip(chunk.Missing) {
		s.parseReplies(chunk)
		return
	}
	// A reply whose start was seen still belongs to the next request.
	s.endCutLine(chunk)
	if p.InMessage() {
		s.message.at = chunk.At
		s.onMessage(new(p.Abandon()))
	}
	s.settle(interrupted)
	if s.repliesLost = true; s.hidesNoReply(chunk) {
		return
	}
	s.loseReplies(len(s.waiting))
	s.repliesLostBy = chunk.At.Frame
	s.serverAck = max(s.serverAck, s.holeEnd)
}

// loseReplies gives up the waiting requests before index end, whose replies may have gone unread
// or may be yet to come.
func (s *session) loseReplies(end int) {
	end = max(end, s.head)
	if end > s.head {
		s.holeEnd = max(s.holeEnd, s.waiting[end-1].end)
	}
	s.giveUp(end, Unpaired)
	s.markHoleAtHead()
	s.voidVotesForNextHole()
}
