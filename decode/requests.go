package decode

import (
	"resptap/capture"
	"resptap/decode/command"
	"resptap/decode/resp"
)

// MaxWaiting and MaxWaitingBytes bound one connection's requests that await replies. Socket
// buffers hold far fewer, so only a capture that lacks the replies reaches them.
const (
	MaxWaiting      = 1 << 18
	MaxWaitingBytes = 128 << 20
)

// request is a parsed request that awaits its reply.
type request struct {
	spec *command.Spec
	span resp.Span // of its arguments, in the request parser
	// confirmations is how many a subscribing or unsubscribing request still expects.
	confirmations uint32
	end           int64 // its position in the stream
	sent          capture.Stamp
	began, acked  capture.Time
	// afterHole says that replies to unseen requests may come before this one's.
	afterHole bool
	votes     uint16 // for that hole, when the request was sent
	blocks    bool
	overdue   uint8 // how often it was reported so
}

func (s *session) onRequestData(chunk *capture.Chunk) {
	if s.missedFirstReplies(chunk.Acked) {
		s.closeTear()
		s.loseReplies(len(s.waiting))
	}
	s.onClientTurn(chunk)
	if chunk.Acked != 0 {
		s.clientAck, s.sentSince = chunk.Acked, chunk.At.Frame
	}
	if len(s.due()) > 0 {
		s.noteOverdue(chunk.At)
	}
	s.readRequests(chunk.Bytes, chunk.Position, chunk.At)
	s.lastRequestData = chunk.At
	if chunk.Missing > 0 {
		s.onRequestGap(chunk)
	}
	// A gap's bytes, and those that waited behind it, may be older than replies that were lost.
	if s.sentSince < s.repliesLostBy {
		s.loseReplies(len(s.waiting))
	}
	if s.opaqueReplies {
		s.giveUp(len(s.waiting), Unpaired)
	} else if len(s.waiting)-s.head > MaxWaiting || len(s.requests.Data) > MaxWaitingBytes {
		s.counts.SetAside++
		s.loseReplies(len(s.waiting))
	}
	s.releaseRequests()
}

func (s *session) readRequests(data []byte, position int64, at capture.Stamp) {
	p := &s.requests
	end := position + int64(len(data))
	for len(data) > 0 {
		switch {
		case s.tear != nil:
			data = s.extendTear(data, at)
			continue
		case s.requestsLost:
			if data = s.huntRequest(data, end, at); len(data) == 0 {
				return
			}
		case p.InString() && data[0] == '*' && at.Time.Sub(s.lastRequestData.Time) >= minLinedUpPause:
			s.resumedAt = end - int64(len(data))
		}
		if !p.InMessage() {
			s.requestBegan = at
		}
		p.Position = end - int64(len(data))
		data = p.Push(data)
		s.parseRequests(at)
	}
}

func (s *session) parseRequests(at capture.Stamp) {
	p := &s.requests
	for p.InMessage() {
		if status := p.Next(); status != resp.Complete {
			if status != resp.Incomplete {
				s.openTear(status, at)
			}
			return
		}
		if p.Clipped {
			s.counts.Clipped++
		}
		end := p.Parsed()
		switch began := end - int64(p.Message.Wire); {
		case began < s.tearsUpTo:
			// It has swallowed other requests, and was reported as torn.
			s.openHole(end)
		case began < s.resumedAt && s.findLinedUp(p.Message, end, at),
			p.Data[p.Message.Start] != '*' && s.findOverrun(p.Message.Start, false, at):
			return
		default:
			s.enqueue(&p.Message, end, at)
		}
		s.requestBegan = at
	}
}

// enqueue takes a message, which is an array of words, as a request.
func (s *session) enqueue(message *resp.Span, end int64, at capture.Stamp) {
	items, data := s.requests.Items[message.First:message.First+message.Count], s.requests.Data[message.Start:]
	if len(items) < 2 {
		return
	}
	spec, words := command.Lookup(items[1].In(data)), uint32(1)
	if spec == nil || spec.HasSubcommands() {
		spec, words = s.specOf(items[1:], data)
	}
	args := items[1+words:]
	spec.MarkArgs(args, data)
	s.counts.Commands++
	r := extend(&s.waiting)
	r.span.Start, r.span.End, r.span.Wire = message.Start, message.End, message.Wire
	r.span.First, r.span.Count = message.First+1+words, uint32(len(args))
	r.spec, r.end, r.sent, r.began, r.acked = spec, end, at, s.requestBegan.Time, 0
	r.confirmations, r.overdue, r.blocks = 0, 0, false
	const special = command.Secrets | command.Modal | command.MayBlock | command.Topology
	if spec.Flags&special != 0 || s.muted != repliesOn || spec == info {
		if spec.Flags&command.Secrets != 0 {
			spec.BlankArgs(args, data)
		}
		r.blocks = spec.Blocks(args, data)
		if !s.expectsReply(r, args, data) {
			s.deliver(r, NotAsked, nil)
			s.waiting = s.waiting[:len(s.waiting)-1]
			return
		}
	}
	r.afterHole, r.votes, s.holeAtEnd, s.holeVotes = s.holeAtEnd, s.holeVotes, false, 0
}

// specOf returns the command that words begin with, and how many of them are its name.
func (s *session) specOf(words []resp.Item, data []byte) (*command.Spec, uint32) {
	spec := command.Lookup(words[0].In(data))
	if spec == nil {
		if !words[0].Whole() || len(words) == 1 && command.MayBePassword(words[0].In(data)) {
			return command.Other, 1
		}
		return s.unknowns.Spec(nil, words[0].In(data)), 1
	}
	if !spec.HasSubcommands() || len(words) == 1 || !words[1].Whole() {
		return spec, 1
	}
	if sub := spec.Subcommand(words[1].In(data)); sub != nil {
		return sub, 2
	}
	if spec.Flags&command.Secrets != 0 {
		return spec, 1
	}
	return s.unknowns.Spec(spec, words[1].In(data)), 2
}

func (s *session) onRequestGap(chunk *capture.Chunk) {
	s.closeTear()
	s.gap(Client, chunk)
	p := &s.requests
	if !s.requestsLost && p.Skip(chunk.Missing) {
		s.parseRequests(chunk.At)
		return
	}
	// A request whose name was seen counts, and keeps its place in the order of replies.
	alone := s.hidesNoRequest(chunk)
	if p.InMessage() {
		message := p.Abandon()
		if items, _ := p.Of(message); len(items) > 1 && items[1].Whole() && p.Position-int64(message.Wire) >= s.tearsUpTo {
			s.enqueue(&message, p.Position, chunk.At)
		}
	}
	if alone {
		s.requestsLost, s.trusted, s.huntCarry = true, false, s.huntCarry[:0]
		return
	}
	s.db = UnknownDB
	s.loseRequests(chunk.End())
}

// loseRequests notes that an unknown number of requests, up to a position, went unread.
func (s *session) loseRequests(end int64) {
	s.requestsLost, s.trusted, s.huntCarry = true, false, s.huntCarry[:0]
	s.openHole(end)
}

// acknowledge stamps the requests that the server's host has received.
func (s *session) acknowledge(position int64, at capture.Time) {
	for s.unacked = max(s.unacked, s.head); s.unacked < len(s.waiting) && s.waiting[s.unacked].end <= position; s.unacked++ {
		s.waiting[s.unacked].acked = at
	}
}

// giveUp hands on the waiting requests before index end without replies, and any held replies as orphans.
func (s *session) giveUp(end int, outcome Outcome) {
	s.orphanHeld(len(s.held))
	s.dropAlignment()
	s.unpair(end, outcome)
}

func (s *session) unpair(end int, outcome Outcome) {
	for ; s.head < end; s.head++ {
		s.deliver(&s.waiting[s.head], outcome, nil)
		if s.batch.isFull() {
			s.flush()
		}
	}
}

func (s *session) releaseRequests() {
	s.batch.store.commit()
	if s.head == len(s.waiting) {
		s.waiting, s.head, s.unacked = s.waiting[:0], 0, 0
		s.replies.Keep = s.options.KeepBytes
		s.requests.Release(nil)
		return
	}
	if s.head == 0 {
		return
	}
	// The arguments' span begins after the items of the name, which nothing reads again.
	data, items := s.requests.Release(&s.waiting[s.head].span)
	if data == 0 {
		return
	}
	s.waiting, s.unacked, s.head = append(s.waiting[:0], s.waiting[s.head:]...), max(0, s.unacked-s.head), 0
	for i := range s.waiting {
		shift(&s.waiting[i].span, data, items)
	}
}

func shift(span *resp.Span, data, items uint32) {
	span.Start, span.End, span.First = span.Start-data, span.End-data, span.First-items
}
