package decode

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"resptap/capture"
	"resptap/internal/testenv/wire"
)

func FuzzStream(f *testing.F) {
	f.Add([]byte(cmd("GET k")+cmd("SUBSCRIBE a")+"PING\r\n"), []byte("$1\r\nv\r\n"+confirmation("subscribe", "a", "1")+"+PONG\r\n"), uint64(1))
	f.Add([]byte("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$"+cmd("GET k")), []byte("-ERR Protocol error: x\r\n"), uint64(2))
	f.Add([]byte("PROXY TCP4 1.2.3.4 5.6.7.8 1 2\r\n"+cmd("MULTI")+cmd("SELECT 1")+cmd("EXEC")), []byte(ok+"+QUEUED\r\n*1\r\n"+ok), uint64(4))
	f.Add([]byte(cmd("CLUSTER NODES")+cmd("INFO")+cmd("PSYNC ? -1")), []byte(wire.Bulk("id 1.2.3.4:5@6\n")+"-MOVED 1 :7\r\n+FULLRESYNC\r\n"), uint64(7))
	f.Add([]byte("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$40\r\nab"+cmd("GET k")), []byte("|1\r\n+a\r\n%1\r\n_\r\n#t\r\n>2\r\n+x\r\n,1\r\n"), uint64(8))
	f.Fuzz(func(t *testing.T, requests, replies []byte, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		var script wire.Script
		c := script.Join(uint16(6379 + seed>>1&2))
		if seed&1 == 0 {
			c = script.Dial(uint16(6379 + seed>>1&2))
		}
		for streams, side := [2][]byte{requests, replies}, Client; len(streams[0])+len(streams[1]) > 0; side = capture.Side(random.IntN(2)) {
			size := min(len(streams[side]), 1+random.IntN(1<<random.IntN(13)))
			c.Send(side, capture.ACK, string(streams[side][:size]))
			streams[side] = streams[side][size:]
			switch last := &script.Packets[len(script.Packets)-1]; random.IntN(24) {
			case 0:
				c.Lose()
			case 1:
				last.Payload = last.Payload[:size/2]
			case 2:
				script.Wait(2 * time.Second)
			case 3:
				last.Flags, last.Seq, last.Window = capture.Flags(random.Uint32()), last.Seq+uint32(random.IntN(9))-4, uint16(random.IntN(2))
			case 4:
				other := &script.Packets[random.IntN(len(script.Packets))]
				*last, *other = *other, *last
			}
		}
		got := transcribe(t, script.Packets)
		exchanges := 0
		for _, line := range got.lines {
			if !strings.HasPrefix(line, "push ") && !strings.HasPrefix(line, "orphan ") {
				exchanges++
			}
		}
		if uint64(exchanges) != got.Commands {
			t.Errorf("%d requests were counted and %d handed on", got.Commands, exchanges)
		}
	})
}
