package decode

import "resptap/capture"

// hidesNoRequest reports whether the bytes that the snap length cut off are too few to hold both
// the rest of the unfinished request and another.
func (s *session) hidesNoRequest(chunk *capture.Chunk) bool {
	const shortestWord, shortestRequest = int64(len("$0\r\n\r\n")), int64(len("*1\r\n$4\r\nPING\r\n"))
	p := &s.requests
	if s.requestsLost || len(chunk.Bytes) == 0 || !p.InMessage() {
		return false
	}
	cut := p.Unfinished()
	items, data := p.Of(cut.Span)
	if len(items) < 2 || !items[1].Whole() || len(items) == 2 && cut.Body > 0 && cut.BodySeen < int64(items[1].Size) ||
		p.Position-int64(cut.Wire) < s.tearsUpTo {
		return false
	}
	rest := (int64(items[0].Size) - int64(len(items)-1)) * shortestWord
	if cut.Body > 0 {
		rest += int64(items[len(items)-1].Size) + 2 - cut.BodySeen
	} else {
		rest -= int64(len(data) - cut.Element)
	}
	return chunk.Missing < rest+shortestRequest
}

// hidesNoReply reports whether the bytes that the snap length cut off can only end a reply that has
// been paired: the server had no further request, and the packet ends its write.
func (s *session) hidesNoReply(chunk *capture.Chunk) bool {
	return endsWrite(chunk) && !s.isAligning() &&
		(s.head == len(s.waiting) || s.waiting[s.head].end > chunk.Acked)
}

// endsWrite reports whether a chunk is a packet too small to be part of a series.
func endsWrite(chunk *capture.Chunk) bool {
	const smallestSegment = 500
	return len(chunk.Bytes) > 0 && chunk.End()-chunk.Position < smallestSegment
}
