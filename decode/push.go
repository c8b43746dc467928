package decode

import (
	"bytes"

	"resptap/decode/command"
	"resptap/decode/resp"
)

// A MONITOR line starts "1700000000.123456 [".
const minMonitorLine = 19

func isMonitorLine(item *resp.Item, data []byte) bool {
	line := item.In(data)
	return item.Type == resp.Simple && len(line) > minMonitorLine && line[0]-'0' <= 9 && line[10] == '.' && string(line[17:19]) == " ["
}

// isPublished reports whether a message has the shape of one that was published to a subscriber.
func isPublished(items []resp.Item, data []byte) bool {
	if len(items) < 2 || items[0].Type != resp.Array && items[0].Type != resp.Push {
		return false
	}
	kind := string(items[1].In(data))
	return items[0].Size == 3 && (kind == "message" || kind == "smessage") || items[0].Size == 4 && kind == "pmessage"
}

// takeAsPush hands on a message that answers no request, and reports whether it was one.
func (s *session) takeAsPush(r *reply) bool {
	items, data := s.replies.Of(*r.span)
	switch {
	case !items[0].Type.IsAggregate():
		if !isMonitorLine(&items[0], data) {
			return false
		}
		command.CutMonitorLine(&items[0], data)
		items[0].Role = resp.Value
	case len(items) == 4 && items[3].Type == resp.Integer && bytes.HasSuffix(items[1].In(data), []byte("subscribe")):
		return s.takeConfirmation(r, items, data)
	case items[0].Size == 3 && len(items) > 1 && len(items) < 4 && bytes.HasSuffix(items[1].In(data), []byte("subscribe")):
		// A confirmation that the capture has cut short.
	case isPublished(items, data):
		if items[0].Type == resp.Array && !s.subscribed && s.mayAnswerWithList(r) {
			return false
		}
		s.subscribed = s.subscribed || items[0].Type == resp.Array
		for i := 2; i < len(items); i++ {
			items[i].Role = resp.Channel
			if i >= int(items[0].Size) {
				items[i].Role = resp.Value
			}
		}
	case items[0].Type == resp.Push:
		for i := 3; i < len(items) && string(items[1].In(data)) == "invalidate"; i++ {
			items[i].Role = resp.Key
		}
	default:
		return s.takeAsReplicaAck(r, items, data)
	}
	s.counts.Pushes++
	if run, _ := s.unasked(Pushed, r); isPublished(items, data) {
		run.Flags = command.PubSub
	}
	return true
}

// mayAnswerWithList reports whether a request waits that a list beginning with "message" could answer.
func (s *session) mayAnswerWithList(r *reply) bool {
	next := s.firstDue()
	if next >= len(s.waiting) || !s.covers(r, next) {
		return false
	}
	spec := s.waiting[next].spec
	return spec.Flags&(command.Heartbeat|command.Modal) == 0 || spec == exec
}

// maxConfirmationSearch bounds the search for the request that a confirmation belongs to.
const maxConfirmationSearch = 4096

// takeConfirmation counts one of the confirmations that SUBSCRIBE and its kin get, one for each
// channel. The last is the request's reply, and the rest are not handed on.
func (s *session) takeConfirmation(r *reply, items []resp.Item, data []byte) bool {
	items[2].Role = resp.Channel
	if items[0].Type == resp.Array {
		s.subscribed = string(items[3].In(data)) != "0"
	}
	// Only while replies are held may the request be any but the oldest.
	end := s.head + 1
	if s.isAligning() {
		end = s.head + maxConfirmationSearch
	}
	for i := s.head; i < min(len(s.waiting), end); i++ {
		if request := &s.waiting[i]; request.confirmations > 0 {
			if !command.Is(items[1].In(data), request.spec.Name) || !s.fromStart && !s.covers(r, i) || !s.confirm(request, items[2].In(data)) {
				break
			}
			return request.confirmations > 0
		}
	}
	// The further answers to an UNSUBSCRIBE without channels, or a shard channel that moved.
	s.counts.Pushes++
	s.unasked(Pushed, r)
	return true
}

// confirm counts a request's channels as confirmed up to one, if it names that or none at all.
func (s *session) confirm(r *request, channel []byte) bool {
	channels, data := s.requests.Of(r.span)
	if len(channels) == 0 {
		r.confirmations = 0
		return true
	}
	due := channels[len(channels)-int(r.confirmations):]
	for i := range due[:min(len(due), maxConfirmationSearch)] {
		if named := due[i].In(data); bytes.Equal(named, channel) || !due[i].Whole() && bytes.HasPrefix(channel, named) {
			r.confirmations -= uint32(i) + 1
			return true
		}
	}
	return false
}

// takeAsReplicaAck spots a replication link that was joined in mid-stream, where the primary's
// stream of commands made it look like the client.
func (s *session) takeAsReplicaAck(r *reply, items []resp.Item, data []byte) bool {
	if s.tcp.Handshake || len(items) < 4 || string(items[1].In(data)) != "REPLCONF" || string(items[2].In(data)) != "ACK" {
		return false
	}
	s.counts.Commands -= uint64(len(s.waiting) - s.head)
	s.head = len(s.waiting)
	s.dropAlignment()
	s.requests.Abandon()
	delete(s.endpoints, s.conn.Server)
	s.client, s.requestsLost = s.client.Peer(), true
	s.announce(r.at)
	s.startReplication(r.at)
	return true
}
