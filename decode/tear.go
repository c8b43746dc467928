package decode

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"resptap/capture"
	"resptap/decode/resp"
)

// maxTearBytes bounds the bytes collected after a tear while the server's reaction is awaited.
const maxTearBytes = 64 << 10

// openTear is a break in the client's framing that awaits the server's reaction.
type openTear struct {
	Tear
	wreck    wreck
	position int64 // the server had part of the broken request if it acknowledges this much
	end      int64
	// reportable is unset where the bytes are no tear, or have been reported as one.
	reportable, trusted bool
}

func (t *openTear) isRefused() bool { return isProtocolError(t.Reply) }

// wreckage copies a request that broke, and ends at a position.
func (s *session) wreckage(broken resp.Unfinished, end int64, at capture.Stamp) *openTear {
	items, data := s.requests.Of(broken.Span)
	began := end - int64(broken.Wire)
	return &openTear{
		Tear:     Tear{Torn: Fragment{At: s.requestBegan}, Victim: Fragment{At: at}},
		wreck:    wreck{Unfinished: broken, items: slices.Clone(items), data: bytes.Clone(data)},
		position: began + 1, end: end, reportable: began >= s.tearsUpTo, trusted: s.trusted,
	}
}

func (s *session) openTear(status resp.Status, at capture.Stamp) {
	if stray := s.requests.Unfinished(); status == resp.Invalid && stray.Count == 0 && s.findOverrun(stray.Start, s.requests.Data[stray.Start] == '$', at) {
		return
	}
	s.tear = s.wreckage(s.requests.Unfinished(), s.requests.Position, at)
	s.tear.reportable = s.tear.reportable && status == resp.Invalid
	s.requests.Abandon()
}

// extendTear collects bytes that follow a tear, and returns those left when it has enough.
func (s *session) extendTear(data []byte, at capture.Stamp) []byte {
	t := s.tear
	if t.isRefused() {
		return nil
	}
	if findCommand(t.wreck.data[t.wreck.Element+1:]) < 0 && commandAt(t.wreck.data[t.wreck.Element:]) == nil {
		t.Victim.At = at
	}
	taken := min(len(data), max(0, t.wreck.Stop+maxTearBytes-len(t.wreck.data)))
	t.wreck.data, t.end = append(t.wreck.data, data[:taken]...), t.end+int64(taken)
	if taken < len(data) {
		s.closeTear()
	}
	return data[taken:]
}

func (s *session) onTearReply(r *reply) {
	t, message := s.tear, s.orphan(r)
	s.counts.Orphans--
	isError := message.Items[0].Type.IsError()
	if t.Replied.Frame == 0 {
		t.Replied, t.Accepted = r.at, !isError
	}
	if isError && t.Reply == nil {
		t.Reply = bytes.Clone(message.Bytes(0))
	}
}

// closeTear reports the open tear, if any, and goes on after it.
func (s *session) closeTear() {
	t := s.tear
	if t == nil {
		return
	}
	s.tear = nil
	// Where framing was only guessed, as after a gap, nothing but the server's word makes a tear.
	resumeAt := t.wreck.Stop
	if t.reportable && (t.trusted || t.isRefused()) {
		resumeAt = s.reportTear(t)
	}
	s.loseRequests(t.end)
	if t.isRefused() || t.Hangup.Frame != 0 {
		return
	}
	if rest := t.wreck.data[max(1, min(resumeAt, len(t.wreck.data))):]; !s.resuming && findCommand(rest) >= 0 {
		rest = rest[findCommand(rest):]
		s.resuming = true
		s.readRequests(rest, t.end-int64(len(rest)), t.Victim.At)
		s.closeTear()
		s.resuming = false
		if s.isAligning() {
			s.loseReplies(len(s.waiting))
		}
	}
}

// reportTear returns where in the wreck the server may have gone on reading.
func (s *session) reportTear(t *openTear) int {
	resumeAt := t.wreck.explain(&t.Tear, s.specOf)
	tear := t.Tear
	s.emit(capture.Event{Kind: Torn, From: Client, At: tear.Victim.At, Since: tear.Torn.At}).Tear = &tear
	return resumeAt
}

// findSwallowed looks, when the client pauses or leaves, for whole commands that have become the
// bytes of an argument cut short. The server waits for the rest, and says nothing.
func (s *session) findSwallowed() {
	p := &s.requests
	if s.tear != nil || !s.trusted || !p.InString() || !bytes.HasSuffix(p.Data, []byte("\r\n")) {
		return
	}
	t := s.wreckage(p.Unfinished(), p.Position, s.lastRequestData)
	body := t.wreck.data[t.wreck.Body:]
	for at := findCommand(body); at >= 0 && t.reportable; at = findCommand(body) {
		if body = body[at:]; s.isWholeCommands(body) {
			s.tearsUpTo = p.Position
			s.reportTear(t)
			return
		}
		body = body[1:]
	}
}

// The packets of one value follow each other closer than this, and two calls of a client hardly do.
const minLinedUpPause = 50 * time.Microsecond

// findLinedUp spots a request that is whole only because commands sent after a pause exactly
// filled its last argument. The server stores that without complaint.
func (s *session) findLinedUp(message resp.Span, end int64, at capture.Stamp) bool {
	items, data := s.requests.Of(message)
	last, filled := items[len(items)-1], int(end-s.resumedAt)
	if !s.trusted || filled >= len(data)-int(last.Offset) || !s.isWholeCommands(data[len(data)-filled:]) {
		return false
	}
	s.tear = s.wreckage(lastArgument(message, items, len(data)), end, at)
	// What followed it in the packet is part of the wreck too.
	_, rest := s.requests.Of(s.requests.Abandon())
	s.extendTear(rest, at)
	return true
}

// findOverrun blames the request before bytes that begin at an offset and are no array. It parsed
// only because its last argument, cut short, happened to end at a line end of the next command. If
// the bytes are a stray word, it is blamed even without that sign, as it then announced too few words.
func (s *session) findOverrun(start uint32, stray bool, at capture.Stamp) bool {
	if s.head+s.covered == len(s.waiting) || !s.trusted {
		return false
	}
	p, r := &s.requests, &s.waiting[len(s.waiting)-1]
	header := uint32(2 + strings.Count(r.spec.Name, " "))
	if r.span.End != start || r.span.Count == 0 || r.span.First < header || p.Data[r.span.Start] != '*' || r.afterHole {
		return false
	}
	whole := resp.Span{Start: r.span.Start, End: uint32(len(p.Data)), First: r.span.First - header, Count: r.span.Count + header}
	whole.Wire = r.span.Wire + whole.End - start
	items, data := p.Of(whole)
	broken := lastArgument(whole, items, int(start-whole.Start))
	if glued := findCommand(data[broken.Body:]); glued < 0 || broken.Body+glued >= broken.Stop {
		if !stray {
			return false
		}
		broken.Element, broken.Body = broken.Stop, 0
	}
	s.requestBegan = r.sent
	s.tear = s.wreckage(broken, p.Position, at)
	s.waiting = s.waiting[:len(s.waiting)-1]
	s.unacked = min(s.unacked, len(s.waiting))
	s.counts.Commands--
	p.Abandon()
	return true
}

// lastArgument describes a request as broken in its last argument, which ends at stop.
func lastArgument(message resp.Span, items []resp.Item, stop int) resp.Unfinished {
	last := items[len(items)-1]
	body, seen := int(last.Offset), int64(last.Size)+2
	return resp.Unfinished{Span: message, Element: body - 1, Body: body, BodySeen: seen, Stop: stop, Gapped: int64(stop-body) != seen}
}
