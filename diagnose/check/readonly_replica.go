package check

import (
	"bytes"
	"net/netip"
	"slices"
	"time"

	"resptap/capture"
	"resptap/decode"
	"resptap/diagnose"
)

const (
	// readonlyWrites is more than a person's slip, or the one error on which a sound client reconnects.
	readonlyWrites = 3
	// readonlyFor is longer than a client that follows a failover takes to let go of the old primary.
	readonlyFor = 2 * time.Second
)

var readonlyReplica = &diagnose.Check{
	Name: "readonly-replica",
	Doc: diagnose.Doc{
		Brief: "Writes keep going to a replica",
		Means: "Writes draw `READONLY`. Either a failover made the primary a replica and its clients kept their connections, " +
			"or the client was given an address that leads to a replica. Reads still work, so health checks pass.",
		Seen: "Three or more writes to one server draw `READONLY`, also inside a script's error, for 2 s or with no accepted write " +
			"from those hosts afterwards. A shorter burst after which the client reconnects is a working failover. The `READONLY` " +
			"command, and StackExchange.Redis's role probe `SET ... PX 1 NX`, are let pass.",
		Example: "SET cart:5 (value)   OK\nSET cart:6 (value)   READONLY You can't write against a read only replica.\n" +
			"SET cart:7 (value)   READONLY You can't write against a read only replica.",
		Fix: readonlyFixDemoted + " " + readonlyFixAddress + "\n\n" + readonlyAdvice.Join("- ", "\n"),
	},
	Watch: watchReadonly,
}

const (
	readonlyFixDemoted = "To recover now, run CLIENT KILL TYPE normal on the replica, so that clients connect afresh."
	readonlyFixAddress = "Send writes to the primary's endpoint, not to a reader endpoint or a service that spans replicas."
)

var readonlyAdvice = diagnose.Advice{
	{Library: diagnose.Lettuce, Fix: "connect through Sentinel, or reconnect on this error, and keep the JVM's DNS cache short."},
	{Library: diagnose.RedisPy, Fix: "use Sentinel.master_for(), or call connection_pool.disconnect() on ReadOnlyError."},
	{Library: diagnose.IORedis, Fix: "set reconnectOnError to return true for READONLY."},
	{Library: diagnose.Jedis, Fix: "use RedisSentinelClient (JedisSentinelPool in older versions), or discard the connection on this error."},
	{Library: diagnose.Redisson, Fix: "use useReplicatedServers() or useSentinelServers(), or keep DNS monitoring on."},
	{Library: diagnose.GoRedis, Fix: "it already drops such connections, so its address still leads to the replica; use NewFailoverClient with Sentinel."},
	{Library: diagnose.NodeRedis, Fix: "connect through Sentinel, or reconnect on this error."},
	{Library: diagnose.StackExchange, Fix: "list every node or use Sentinel, and recreate the ConnectionMultiplexer if the error lasts."},
	{Library: diagnose.PHPRedis, Fix: "close persistent connections on this error, and ask RedisSentinel for the primary."},
}

type readonlyState struct {
	accepted  sighting // the server's last accepted write before the streak
	recovered sighting // an accepted write since the latest refusal
	mixed     bool     // the same address took writes on another connection between refusals
	movedOn   bool     // the client has since connected to another server
	left      bool     // the client closed the latest refused connection
}

type readonlyWatch struct {
	streaks[netip.AddrPort, readonlyState]
	feed *replyFeed
}

func watchReadonly(env *diagnose.Env) diagnose.Watcher {
	w := &readonlyWatch{feed: sharedReplyFeed(env)}
	w.env, w.describe = env, w.word
	w.settle = func(server netip.AddrPort, s *streak[readonlyState]) {
		followed := s.state.recovered.conn != nil || s.state.left && (s.state.accepted.conn != nil || s.state.movedOn)
		if s.count >= readonlyWrites && (!followed || s.state.mixed) {
			w.raise(server, s)
		} else if followed {
			w.forgive(server)
		}
	}
	w.feed.onError = append(w.feed.onError, w.onError)
	w.feed.onAftermath = append(w.feed.onAftermath, w.onAftermath)
	return w.watcher(diagnose.Watcher{Event: w.onEvent, Kinds: []capture.EventKind{decode.Opened, capture.Fin, capture.Reset}})
}

func (w *readonlyWatch) onError(run *decode.Run, x *decode.Exchange, text []byte) {
	if !hasErrorKind(text, "READONLY") || x.Command == nil || readonlyIsProbe(x) {
		return
	}
	s := w.note(run.Conn.Server, run.Conn, run.Replied.Time)
	if s == nil {
		return
	}
	if s.count == 1 {
		s.state.accepted = w.feed.record(run.Conn).wrote
	}
	if other := s.state.recovered.conn; other != nil && other.Server == run.Conn.Server && other.ID != run.Conn.ID {
		s.state.mixed = true
	}
	s.state.recovered, s.state.left, s.state.movedOn = sighting{}, false, false
	s.cite(diagnose.Culprit, run, x, nil)
	w.feed.expectRecovery(s.last)
	if s.count >= readonlyWrites && s.span() >= readonlyFor {
		w.raise(run.Conn.Server, s)
	}
}

// readonlyIsProbe recognises the write with which StackExchange.Redis asks a server for its role,
// also from as little as a snap length leaves of it.
func readonlyIsProbe(x *decode.Exchange) bool {
	const guidSize, value = 16, "replica_read_only"
	args := x.Args()
	switch {
	case x.Command.Name != "SET" || len(args.Items) == 0:
		return false
	case len(args.Items) == 1:
		return args.Items[0].Size == guidSize
	case int(args.Items[1].Size) == len(value) && bytes.HasPrefix([]byte(value), args.Bytes(1)):
		return true
	}
	return len(args.Items) == 5 && bytes.EqualFold(args.Bytes(2), []byte("PX")) && string(args.Bytes(3)) == "1"
}

func (w *readonlyWatch) onAftermath(run *diagnose.Run) {
	if len(w.open) == 0 {
		return
	}
	x := acceptedWrite(run)
	if x == nil {
		return
	}
	for server, s := range w.open {
		if s.state.recovered.conn == nil && slices.Contains(s.hosts, run.Conn.Client.Addr()) {
			if s.state.recovered = sight(run.Run, x); s.finding != nil {
				w.raise(server, s)
			}
		}
	}
}

func (w *readonlyWatch) onEvent(event *decode.Event) {
	for server, s := range w.open {
		if event.Kind != decode.Opened {
			if s.conn.ID == event.Conn.ID {
				// A capture that loses packets may have lost the new connection's too.
				s.state.left, s.state.movedOn = true, s.state.movedOn || w.env.State(event.Conn).Damaged
			}
		} else if server != event.Conn.Server && s.conn.Client.Addr() == event.Conn.Client.Addr() {
			s.state.movedOn = true
		}
	}
}

func (w *readonlyWatch) word(server netip.AddrPort, s *streak[readonlyState], f *diagnose.Finding) {
	refused := lasting(f, "write")
	switch accepted := s.state.accepted; {
	case s.state.mixed:
		f.Summary = diagnose.Say("%v leads to the primary on some connections and to a replica on others, where %v from %v drew READONLY.",
			server, refused, s.who())
		f.Fix = readonlyFixAddress
	case accepted.conn != nil:
		f.Summary = diagnose.Say("%v has become a replica, as after a failover, but writes from %v stay on it: %v drew READONLY.",
			server, s.who(), refused)
		f.Cite(accepted.evidence(diagnose.Context, "the last write that it accepted"))
		f.Fix = readonlyFixDemoted + " " + readonlyAdvice.For(w.env.Library(s.conn))
	case s.conn.Handshake:
		f.Summary = diagnose.Say("Writes from %v go to %v, which is a replica: %v drew READONLY, and none was accepted before.", s.who(), server, refused)
		f.Fix = readonlyFixAddress + " If the address was right until a failover: " + readonlyAdvice.For(w.env.Library(s.conn))
	default:
		f.Summary = diagnose.Say("Writes from %v go to %v, which is a replica, on a connection older than the capture: %v drew READONLY.",
			s.who(), server, refused)
		f.Fix = readonlyFixDemoted + " " + readonlyFixAddress + " " + readonlyAdvice.For(w.env.Library(s.conn))
	}
	if later := s.state.recovered; later.conn != nil && !s.state.mixed {
		f.Detail = []diagnose.Text{diagnose.Say("After the last of them, %v accepted a write from %v.", later.conn.Server, later.conn.Client.Addr())}
	}
}
