package decode

import (
	"net/netip"
	"time"

	"resptap/capture"
	"resptap/decode/resp"
)

// session is the decoding state of one TCP connection.
type session struct {
	*decoder
	tcp  *capture.Conn
	conn *Conn // nil until the connection is announced
	// client is the tracker's side of the client, once sidesKnown.
	client     capture.Side
	sidesKnown bool
	protocol   Protocol
	modes

	// waiting[head:] are the requests without a reply, and those before unacked have been acknowledged.
	waiting       []request
	head, unacked int
	clientAck     int64 // how much of the server's stream the client had when it last sent
	serverAck     int64 // how much of the client's stream the server had when it last sent
	// requestBegan is the packet in which the unfinished request began, and lastRequestData the client's latest.
	requestBegan, lastRequestData capture.Stamp
	message                       reply // the server's latest or unfinished
	// A direction is lost until the start of a message is found in it.
	requestsLost, repliesLost bool
	// trusted says that the client's framing is certain: followed from the start, or borne out by replies.
	trusted bool
	// fromStart says that the connection has had no hole, so order alone pairs replies.
	fromStart bool
	// holeAtEnd says that replies to unseen requests may follow those to the waiting ones.
	holeAtEnd bool
	holeEnd   int64 // of the last hole
	// repliesLostBy is the frame that showed the last gap in the replies, and sentSince that of the
	// client's latest captured data, before which no later bytes were sent.
	repliesLostBy, sentSince uint64

	requests, replies resp.Parser
	alignment
	rhythm

	tear        *openTear
	tearsUpTo   int64 // a tear in a message that begins before this position has been reported
	resuming    bool  // the bytes after a tear are being read again
	resumedAt   int64 // where the client last went on, after a pause inside an argument, with a "*"
	huntCarry   []byte
	unknown     unidentified
	kafka       *kafkaState
	connectID   uint64 // set once the SYN has gone unanswered
	syns        int32
	accepted    bool
	roundTrip   [2]time.Duration
	handshakeAt capture.Time
	realClient  netip.AddrPort
}

func (s *session) reset(d *decoder, c *capture.Conn) {
	requests, replies, waiting, held := s.requests, s.replies, s.waiting[:0], s.held[:0]
	if cap(waiting) > 256 {
		waiting = nil
	}
	*s = session{decoder: d, tcp: c, sidesKnown: c.Handshake, requests: requests, replies: replies, waiting: waiting}
	s.held, s.answerTime = held, assumedAnswerTime
	s.requests.Reset(true, d.options.KeepBytes, &d.pools[Client])
	s.replies.Reset(false, d.options.KeepBytes, &d.pools[Server])
}

// sideOf turns the tracker's side into Client or Server.
func (s *session) sideOf(side capture.Side) capture.Side { return side ^ s.client }

func (s *session) seen(side capture.Side) bool { return s.tcp.Seen(s.sideOf(side)) }

func (s *session) describe(id uint64, slot int) *Conn {
	conn := &Conn{
		ID: id, Slot: slot, Client: s.tcp.Endpoint(s.client), Server: s.tcp.Endpoint(s.client.Peer()),
		Opened: s.tcp.Opened, RoundTrip: s.roundTrip, Protocol: s.protocol, Handshake: s.tcp.Handshake,
	}
	if s.realClient.IsValid() {
		conn.Client = s.realClient
	}
	if s.protocol == RESP && conn.Handshake {
		conn.Version = 2
	}
	return conn
}

// crowd is how many connections' buffers fit the cache.
const crowd = 512

// announce reports the connection as opened, or as changed if it was reported while silent.
func (s *session) announce(at capture.Stamp) {
	s.tcp.Wanted = true
	if s.conn != nil {
		s.conn = s.describe(s.conn.ID, s.conn.Slot)
		s.emit(capture.Event{Kind: Changed, At: at})
		return
	}
	slot := s.slots
	if last := len(s.freeSlots) - 1; last >= 0 {
		slot, s.freeSlots = s.freeSlots[last], s.freeSlots[:last]
	} else {
		s.slots++
		s.pools[Client].Crowded, s.pools[Server].Crowded = s.slots > crowd, s.slots > crowd
	}
	s.lastID++
	s.conn = s.describe(s.lastID, slot)
	s.emit(capture.Event{Kind: Opened, At: at})
}

// change announces new knowledge of the connection, if it is new.
func (s *session) change(at capture.Stamp, edit func(*Conn)) {
	edited := *s.conn
	if edit(&edited); edited != *s.conn {
		s.conn = new(edited)
		s.emit(capture.Event{Kind: Changed, At: at})
	}
}

func (s *session) emit(event capture.Event) *Event {
	e := s.event(s.conn, event)
	e.Seen = [2]bool{s.seen(Client), s.seen(Server)}
	return e
}

func (s *session) onData(chunk *capture.Chunk) {
	from := s.sideOf(chunk.From)
	switch s.protocol {
	case RESP:
		if from == Client {
			s.onRequestData(chunk)
		} else {
			s.onReplyData(chunk)
		}
	case Silent:
		s.identify(chunk)
	case TLS:
		s.opaque(from, chunk.Bytes, chunk)
	case Kafka:
		if from == Client {
			s.onKafkaData(chunk)
		}
	}
}

// opaque reports bytes that are not read.
func (s *session) opaque(from capture.Side, data []byte, chunk *capture.Chunk) {
	size := int64(len(data))
	if s.protocol == TLS {
		size += chunk.Missing
	}
	if size > 0 {
		s.emit(capture.Event{Kind: Opaque, From: from, At: chunk.At, Count: clamp(size)}).Record = tlsRecordOf(data)
	}
}

// gap counts and reports bytes that the capture lacks.
func (s *session) gap(from capture.Side, chunk *capture.Chunk) {
	if len(chunk.Bytes) > 0 || chunk.Acked != 0 {
		s.counts.Truncated++
	} else {
		s.counts.Gaps++
	}
	s.counts.MissingBytes += uint64(chunk.Missing)
	s.emit(capture.Event{Kind: Gap, From: from, At: chunk.At, Count: clamp(chunk.Missing)})
}

func clamp(n int64) int32 { return int32(min(n, 1<<31-1)) }
