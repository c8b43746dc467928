package decode

import (
	"time"

	"resptap/capture"
)

func (s *session) onAck(from capture.Side, position int64, at capture.Time) {
	if s.sideOf(from) == Server {
		s.acknowledge(position, at)
	} else if s.handshakeAt != 0 {
		s.roundTrip[1], s.handshakeAt = at.Sub(s.handshakeAt), 0
	}
}

// onEvent hands a TCP event on, with what the protocol adds to it.
func (s *session) onEvent(event *capture.Event) {
	if s.conn == nil && s.tcp.Handshake && s.onConnectEvent(event) {
		return
	}
	if event.Kind == capture.Syn || event.Kind == capture.SynAck || !s.reveal(event) {
		return
	}
	e := *event
	e.From = s.sideOf(e.From)
	ends := e.Kind == capture.Fin || e.Kind == capture.Reset
	if s.protocol == RESP && (ends || e.Kind == capture.Quiet) {
		s.onPause(&e)
	}
	if ends || e.Kind == capture.Retransmit || e.Kind == capture.ZeroWindow || e.Kind == capture.Quiet {
		s.emitWithWaiting(e)
	} else {
		s.emit(e)
	}
}

// noteOverdue reports a request that waits on a connection too busy to fall Quiet.
func (s *session) noteOverdue(at capture.Stamp) {
	oldest := &s.due()[0]
	if at.Time.Sub(oldest.sent.Time) >= time.Second<<oldest.overdue && s.seen(Server) {
		oldest.overdue++
		s.emitWithWaiting(capture.Event{Kind: Overdue, At: at, Since: oldest.sent})
	}
}

func (s *session) emitWithWaiting(event capture.Event) {
	runs := s.showWaiting()
	out := s.emit(event)
	out.Runs, out.Waiting = runs, int32(len(s.due()))
	if s.replies.InMessage() {
		out.MidReply = s.replies.Position - s.message.began.position
	}
}

// onPause settles what waited for more bytes, when the connection falls quiet or ends.
func (s *session) onPause(event *capture.Event) {
	s.findSwallowed()
	if s.tear != nil && (event.Kind == capture.Quiet || event.From == Server) {
		if event.Kind != capture.Quiet {
			s.tear.Hangup = event.At
		}
		s.closeTear()
	}
	switch answeredAll := s.tight && len(s.due()) == 0; {
	case event.Kind == capture.Quiet:
		s.settle(drained)
	case event.Kind == capture.Fin && event.From == Server && answeredAll && s.stretchVotes() > 0:
		s.settle(drained)
	default:
		s.settle(ended)
	}
}

// onConnectEvent follows a handshake, and reports whether the connection is yet to be accepted.
func (s *session) onConnectEvent(event *capture.Event) bool {
	connect := func(kind capture.EventKind) {
		if s.connectID == 0 {
			s.lastID++
			s.connectID = s.lastID
		}
		s.event(s.describe(s.connectID, -1), capture.Event{Kind: kind, At: event.At, Since: s.tcp.Opened, Count: s.syns, ByICMP: event.ByICMP}).Seen =
			[2]bool{s.seen(Client), s.seen(Server)}
	}
	switch {
	case s.accepted:
		return false
	case event.Kind == capture.Syn:
		if s.syns, s.handshakeAt = event.Count, event.At.Time; s.syns > 1 {
			connect(ConnectUnanswered)
		}
	case event.Kind == capture.SynAck:
		if s.syns > 0 {
			s.roundTrip[0] = event.At.Time.Sub(s.handshakeAt)
		}
		if s.accepted, s.handshakeAt = true, event.At.Time; s.connectID != 0 {
			connect(ConnectAccepted)
		}
	case s.tcp.Packets() > uint32(s.syns)+1:
		// The client went on, so the capture only lacks the answer.
		s.accepted, s.handshakeAt = true, 0
		return false
	case event.Kind == capture.Reset && event.From == Server:
		connect(ConnectRefused)
	case event.Kind == capture.Quiet && s.connectID == 0 && s.tcp.Packets() == 1:
		connect(ConnectUnanswered)
	}
	return true
}

// reveal announces a connection that has shown no protocol, if its endpoint is Redis. It reports
// whether the connection is announced.
func (s *session) reveal(event *capture.Event) bool {
	if s.protocol == Silent && (event.Kind == capture.Quiet || event.Kind == capture.Fin || event.Kind == capture.Reset) {
		s.identifyAtLast()
	}
	if s.conn == nil && s.atRedis() {
		s.announce(event.At)
	}
	return s.conn != nil
}

func (s *session) onClose(ending capture.Ending) {
	at := capture.Stamp{Frame: s.tcp.Last().Frame, Time: s.now}
	if s.protocol == Silent {
		s.identifyAtLast()
	}
	if s.conn == nil {
		if ending == capture.StillOpen && s.syns == 1 && s.tcp.Packets() == 1 {
			s.onConnectEvent(&capture.Event{Kind: capture.Quiet, At: at})
		}
		established := !s.tcp.Handshake || s.accepted
		if !established || !s.atRedis() {
			return
		}
		s.announce(at)
		if ending != capture.Finished && s.now.Sub(s.tcp.Last().Time) > capture.QuietAfter {
			s.emit(capture.Event{Kind: capture.Quiet, At: at, Since: s.tcp.Last()})
		}
	}
	if s.protocol == RESP {
		s.closeTear()
		s.settle(finished)
		outcome := Unanswered
		if !s.seen(Server) || len(s.held) > 0 || s.opaqueReplies {
			outcome = Unpaired
		}
		s.giveUp(len(s.waiting), outcome)
		if !s.seen(Server) || !s.seen(Client) {
			s.counts.OneWay++
		}
	}
	s.retire(at, ending)
}

// retire reports the connection as closed and frees its slot.
func (s *session) retire(at capture.Stamp, ending capture.Ending) {
	s.emit(capture.Event{Kind: Closed, At: at, Since: s.tcp.Last()}).Ending = ending
	s.freeSlots, s.conn = append(s.freeSlots, s.conn.Slot), nil
}
