package decode

import (
	"bytes"

	"resptap/capture"
	"resptap/decode/command"
	"resptap/decode/resp"
)

// newExchange adds an exchange to the batch. Its request or its reply may be nil.
func (s *session) newExchange(r *request, outcome Outcome, answer *reply) *Exchange {
	b := s.batch
	x := extend(&b.exchanges)
	x.Outcome = outcome
	if r != nil {
		x.Command = r.spec
		b.store[Client].place(&s.requests, &r.span, &x.request)
	} else {
		x.request.shelf = &b.store[Client]
	}
	if answer != nil {
		b.store[Server].place(&s.replies, answer.span, &x.reply)
	} else {
		x.reply.shelf = &b.store[Server]
	}
	return x
}

// startRun fills in a run that begins with the batch's last exchange.
func (s *session) startRun(run *Run, r *request, answer *reply) {
	exchanges := s.batch.exchanges
	run.Conn, run.DB, run.Exchanges = s.conn, s.db, exchanges[len(exchanges)-1:]
	if r != nil {
		run.Began, run.Sent, run.Acked, run.Blocks = r.began, r.sent, r.acked, r.blocks
	}
	if answer != nil {
		run.ReplyBegan, run.Replied = answer.began.at, answer.at
	}
}

// deliver hands on a request, with its reply unless that is nil.
func (s *session) deliver(r *request, outcome Outcome, answer *reply) {
	b := s.batch
	var replied uint64
	var replyBytes int64
	x := s.newExchange(r, outcome, answer)
	if answer != nil {
		replied, replyBytes, outcome = answer.at.Frame, int64(answer.span.Wire), s.readReply(x, r, answer)
		x.Outcome, r.blocks = outcome, r.blocks && outcome != Queued
	} else if outcome == Unpaired {
		if s.counts.Unpaired++; !s.seen(Server) {
			s.counts.OneWayRequests++
		}
	}
	var run *Run
	if s.runConn == s.conn {
		run = &b.Runs[len(b.Runs)-1]
	}
	if run != nil && run.Sent.Frame == r.sent.Frame && run.Replied.Frame == replied && run.DB == s.db && !run.Blocks && !r.blocks {
		run.Exchanges = b.exchanges[len(b.exchanges)-len(run.Exchanges)-1:]
	} else {
		run = extend(&b.Runs)
		s.runConn = s.conn
		s.startRun(run, r, answer)
	}
	run.Flags |= r.spec.Flags
	run.Bytes[Client] += int64(r.span.Wire)
	run.Bytes[Server] += replyBytes
	run.Behind = int32(len(s.waiting) - s.head)
	if outcome == Failed {
		run.Errors++
	}
	const telling = command.Modal | command.Topology | command.Script | command.Heartbeat | command.Secrets
	if r.spec.Flags&telling != 0 || outcome == Failed || r.spec == info {
		b.store.commit()
		s.learnFrom(x, r.sent)
	}
}

// readReply gives a reply its roles, counts its hits and misses, and returns the outcome.
func (s *session) readReply(x *Exchange, r *request, answer *reply) Outcome {
	spec := r.spec
	items, data := s.replies.Items[answer.span.First:answer.span.First+answer.span.Count], s.replies.Data[answer.span.Start:]
	switch whole := &items[0]; {
	case whole.Type.IsError():
		command.CutError(whole, data, spec.Flags&command.Secrets != 0)
		return Failed
	case isQueued(whole, data):
		return Queued
	case spec.Flags&command.Secrets != 0:
		spec.BlankReply(items, data)
	case spec.ReadsReply():
		spec.MarkReply(s.requests.Items[r.span.First:r.span.First+r.span.Count], s.requests.Data[r.span.Start:], items)
		x.Hits, x.Misses = spec.CountPresence(items, data)
	}
	return Succeeded
}

// aside puts a run of one exchange in the batch for an event to point to.
func (s *session) aside(r *request, answer *reply) *Run {
	b := s.batch
	s.runConn = nil
	x, run := s.newExchange(r, Unanswered, answer), extend(&b.asides)
	b.store.commit()
	s.startRun(run, r, answer)
	if r != nil {
		run.Flags = r.spec.Flags
	} else {
		x.Outcome = Succeeded
	}
	run.Bytes = [2]int64{x.RequestSize(), x.ReplySize()}
	return run
}

func (s *session) showWaiting() []Run {
	shown := s.due()
	shown = shown[:min(len(shown), MaxShownWaiting)]
	for i := range shown {
		s.aside(&shown[i], nil)
	}
	return s.batch.asides[len(s.batch.asides)-len(shown):]
}

// unasked hands on a message from the server as an event, and returns it to be marked or blanked.
func (s *session) unasked(kind capture.EventKind, r *reply) (*Run, Message) {
	run := s.aside(nil, r)
	s.emit(capture.Event{Kind: kind, From: Server, At: r.at}).Runs = s.batch.asides[len(s.batch.asides)-1:]
	return run, run.Exchanges[0].Reply()
}

// orphan hands on a reply without a request. As it might answer CONFIG GET, only its shape is kept,
// or an error's text up to what it quotes.
func (s *session) orphan(r *reply) Message {
	s.counts.Orphans++
	run, message := s.unasked(Orphan, r)
	whole := &message.Items[0]
	if !whole.Type.IsError() {
		if whole.Type != resp.Integer && string(whole.In(message.data())) != "OK" {
			command.BlankAll(message.Items, message.data())
		}
		return message
	}
	run.Errors, run.Exchanges[0].Outcome = 1, Failed
	if expected, _, found := bytes.Cut(message.Bytes(0), []byte(", got '")); found && isProtocolError(expected) {
		whole.Kept = uint32(len(expected))
	} else {
		command.CutError(whole, message.data(), true)
	}
	s.nameRedirect(message.Bytes(0), r.at)
	return message
}

func isProtocolError(text []byte) bool { return bytes.HasPrefix(text, []byte("ERR Protocol error")) }
