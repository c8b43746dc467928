package decode

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"resptap/capture"
	"resptap/decode/command"
	"resptap/internal/testenv/wire"
)

var lossSeeds = flag.Uint64("loss-seeds", 100, "conversations for each kind of client and of damage")

// damage is what a capture does to the packets that carry data.
type damage struct {
	loss    float64
	payload int // bytes kept of each, if not zero
}

var damages = []damage{{0.002, 0}, {0.01, 0}, {0.05, 0}, {0.3, 0}, {0, 30}, {0, 90}, {0.05, 90}}

func (d damage) apply(packets []wire.Packet, random *rand.Rand) []wire.Packet {
	packets = wire.Dropped(packets, d.loss, random)
	if d.payload > 0 {
		return wire.Snapped(packets, d.payload)
	}
	return packets
}

// echoClient is a client whose every reply names its request, so that a wrong pair shows.
type echoClient struct {
	name string
	// In a round in which it streams, it goes on while the server, which has acknowledged all, has a backlog.
	streams, pauses func(round int) bool
	// leastPaired is the percentage of its requests to be paired when one packet in a hundred is lost.
	leastPaired int
}

func echo(n int, random *rand.Rand) (request, reply string) {
	key := fmt.Sprintf("k%d:%s", n, strings.Repeat("x", random.IntN(60)))
	return cmd("GET " + key), wire.Bulk(key)
}

// play writes a conversation. Like Redis, its server may answer the requests of a packet only
// together; like a proxy, it may stop anywhere.
func (e echoClient) play(random *rand.Rand, likeRedis bool) []wire.Packet {
	var script wire.Script
	c := script.Dial(6379)
	send := func(from capture.Side, data string) {
		for data != "" {
			size := min(len(data), 1+random.IntN(400))
			c.Send(from, capture.ACK, data[:size])
			data = data[size:]
		}
	}
	var replies []string
	endsPacket := map[int]bool{} // by the number of requests
	answered := 0
	for round := range 1 + random.IntN(120) {
		batch, asked, firstPacket := "", len(replies), len(script.Packets)
		for range 1 + random.IntN(1+round%3*4) {
			request, reply := echo(len(replies), random)
			batch, replies = batch+request, append(replies, reply)
		}
		send(Client, batch)
		sent := 0
		for _, p := range script.Packets[firstPacket:] {
			const linesOfRequest = 5
			sent += p.Length
			endsPacket[asked+strings.Count(batch[:sent], "\n")/linesOfRequest] = true
		}
		upTo := len(replies)
		if e.streams(round) {
			upTo -= random.IntN(upTo - answered + 1)
		}
		for likeRedis && upTo > answered && !endsPacket[upTo] {
			upTo--
		}
		send(Server, strings.Join(replies[answered:upTo], ""))
		if answered = upTo; e.pauses(round) {
			script.Wait(20 * time.Millisecond)
		}
	}
	if random.IntN(2) == 0 {
		send(Server, strings.Join(replies[answered:], ""))
		c.Close(Client)
	}
	return script.Packets
}

// countEchoes fails at a tear or a wrong pair, and returns how many requests are paired and how many there are.
func countEchoes(t *testing.T, packets []wire.Packet, label ...any) (paired, all int) {
	t.Helper()
	got := transcribe(t, packets)
	if got.tears != nil {
		t.Fatalf("%v: a tear: %+v", label, got.tears[0])
	}
	for _, line := range got.lines {
		asked, answer, isExchange := strings.Cut(strings.TrimPrefix(line, "GET"), " => ")
		if asked = strings.TrimSpace(asked); !isExchange || strings.HasPrefix(asked, command.Other.Name) {
			continue
		}
		if all++; strings.HasPrefix(answer, "(") {
			continue
		}
		if paired++; !strings.HasPrefix(asked, answer) && !strings.HasPrefix(answer, asked) {
			t.Errorf("%v: %s", label, line)
			break
		}
	}
	return paired, all
}

func TestLossNeverPairsWrongly(t *testing.T) {
	always, never := func(int) bool { return true }, func(int) bool { return false }
	inBurst := func(round int) bool { return round%30 >= 20 && round%30 < 29 }
	for _, client := range []echoClient{
		{"waits", never, never, 65},
		{"pauses", never, always, 95},
		{"streams", always, never, 40},
		{"streams after waiting", inBurst, never, 45},
		{"streams after pausing", inBurst, func(round int) bool { return !inBurst(round) }, 90},
	} {
		t.Run(client.name, func(t *testing.T) {
			t.Parallel()
			for _, d := range damages {
				paired, all := 0, 0
				for seed := range *lossSeeds {
					random := rand.New(rand.NewPCG(seed, 1))
					packets := client.play(random, d.payload > 0)
					if seed%5 == 0 {
						packets = packets[random.IntN(len(packets)/2):]
					}
					morePaired, more := countEchoes(t, d.apply(packets, random), d, seed)
					paired, all = paired+morePaired, all+more
				}
				if d.loss == 0.01 && paired*100 < all*client.leastPaired {
					t.Errorf("only %d of %d requests were paired", paired, all)
				}
			}
		})
	}
}

// Between two gaps, such a client sends packet for packet what a client that waits would send.
func TestLossNeverPairsAClientThatStaysAStepAhead(t *testing.T) {
	for seed := range *lossSeeds {
		random := rand.New(rand.NewPCG(seed, 1))
		var script wire.Script
		c := script.Dial(6379)
		request, due := echo(0, random)
		c.Client(request)
		const undamaged = 7 // up to the first request sent while a reply is due
		for n := range 400 {
			request, reply := echo(n+1, random)
			c.Client(request).Server(due)
			due = reply
		}
		c.Server(due).Close(Client)
		d := damages[int(seed)%len(damages)]
		countEchoes(t, append(script.Packets[:undamaged:undamaged], d.apply(script.Packets[undamaged:], random)...), d, seed)
	}
}

func TestAWaitingClientStaysPairedUnderAShortSnapLength(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var script wire.Script
	c := script.Dial(6379)
	for n := range 500 {
		request, reply := echo(n, random)
		c.Client(request + cmd("LLEN k")).Server(reply + wrongType)
	}
	if paired, all := countEchoes(t, wire.Snapped(script.Packets, 20)); paired != 500 || all != 500 {
		t.Errorf("%d of %d requests were paired", paired, all)
	}
}

func TestARequestCompletedByAGapMayHaveLostItsReply(t *testing.T) {
	var script wire.Script
	request := cmd("GET first")
	c := script.Dial(6379).Client(request[:20]).Client(request[20:]).Lose().Server(wire.Bulk("first")).Lose()
	c.Client(cmd("GET second")).Server(wire.Bulk("second")).Close(Client)
	want := []string{"GET fir => (unpaired)", "GET second => second"}
	if got := transcribe(t, script.Packets).lines; !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestRepliesLostBeforeTheServersFirstPacketAreMissed(t *testing.T) {
	var script wire.Script
	c := script.Join(6379).Client(cmd("GET a")).Server(wire.Bulk("a")).Lose()
	c.Client(cmd("GET b")).Lose().Server(wire.Bulk("b")).Client(cmd("GET c")).Server(wire.Bulk("c")).Close(Client)
	if got := transcribe(t, script.Packets).lines; !slices.Contains(got, "GET a => (unpaired)") || !slices.Contains(got, "GET c => c") {
		t.Errorf("%q", got)
	}
}

func TestAStartAtACommandsNameIsNoInlineCommand(t *testing.T) {
	for _, rest := range []string{"GET\r\n$1\r\na\r\n", "INFO\r\n$1\r\na\r\n"} {
		var script wire.Script
		script.Join(6379).Client(rest).Server(wire.Bulk("a")).Client(cmd("GET b")).Server(wire.Bulk("b")).Close(Client)
		if got := transcribe(t, script.Packets); got.Commands != 1 || !slices.Contains(got.lines, "GET b => b") {
			t.Errorf("%q", got.lines)
		}
	}
}
