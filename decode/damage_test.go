package decode

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"resptap/capture/file"
	"resptap/internal/testenv/wire"
)

const wrongType = "-WRONGTYPE Operation against a key holding the wrong kind of value\r\n"

func TestErrorsCutByTheSnapLengthAreCountedAndPaired(t *testing.T) {
	var script wire.Script
	c := script.Dial(6379)
	for range 3 {
		converse(c, cmd("LPUSH a-long-name value"), wrongType, cmd("LLEN k"), wrongType, cmd("GET k"), "$-1\r\n")
	}
	want := slices.Repeat([]string{"LPUSH a-long-nam => WRONGTYPE Operation against", "LLEN k => WRONGTYPE Operation against", "GET k => nil"}, 3)
	if got := transcribe(t, wire.Snapped(script.Packets, 30)); got.ErrorReplies != 6 || !slices.Equal(got.lines, want) {
		t.Errorf("%d errors in %q", got.ErrorReplies, got.lines)
	}
}

func TestAPipelinedSetUpDoesNotKeepAWaitingClientUnpaired(t *testing.T) {
	var script wire.Script
	c := script.Dial(6379)
	converse(c, cmd("AUTH p"), "", cmd("SELECT 1"), ok, cmd("INFO"), ok+wire.Bulk(""))
	for range 8 {
		converse(c, cmd("SET a-long-name "+strings.Repeat("v", 40)), ok, cmd("LLEN k"), wrongType)
	}
	if got := transcribe(t, wire.Snapped(script.Packets, 30)); got.Unpaired > 4 {
		t.Errorf("%q", got.lines)
	}
}

func TestAFirstReplyLostWithTheSynAckLeavesItsRequestUnpaired(t *testing.T) {
	var script wire.Script
	script.Dial(6379).Client(cmd("GET a")).Server(wire.Bulk("a")).Lose().Client(cmd("GET b")).Lose().Server(wire.Bulk("b"))
	if got := transcribe(t, slices.Delete(script.Packets, 1, 2)).lines; !slices.Contains(got, "GET a => (unpaired)") {
		t.Errorf("%q", got)
	}
}

func TestRequestsAloneMayOpenWithAnInlineCommand(t *testing.T) {
	var script wire.Script
	script.Dial(7001).Client("PING\r\n").Client(cmd("GET b"))
	if got := transcribe(t, slices.Delete(script.Packets, 1, 2)); got.Commands != 2 || got.OneWayRequests != 2 {
		t.Errorf("%+v", got.Counts)
	}
}

func TestPacketsTooShortToIdentifyAreCounted(t *testing.T) {
	var script wire.Script
	converse(script.Dial(7001), cmd("GET k"), wire.Bulk("v"))
	if got := transcribe(t, wire.Snapped(script.Packets, 0)); got.RESP != 0 || got.OtherTruncated != 2 {
		t.Errorf("%+v", got.Counts)
	}
}

func TestTypesPairAClientThatIsAlwaysAhead(t *testing.T) {
	var script wire.Script
	c := script.Join(6379).Client(cmd("PING")).Server(ok).Client(cmd("PING")).Server(ok)
	due := []string{"+PONG\r\n", "+PONG\r\n"}
	for i, kind := range "iisssisiissssiisisss" {
		request, reply := fmt.Sprint("INCR ", i), fmt.Sprintf(":%d\r\n", i)
		if kind == 's' {
			request, reply = fmt.Sprint("GET ", i), wire.Bulk(fmt.Sprint(i))
		}
		c.Client(cmd(request)).Server(due[0])
		due = append(due[1:], reply)
	}
	lines := transcribe(t, script.Packets).lines
	if !slices.Contains(lines, "INCR 0 => 0") || !slices.Contains(lines, "GET 17 => 17") {
		t.Errorf("%q", lines)
	}
}

func TestACredentialIsBlankedWhenItsSettingIsLost(t *testing.T) {
	var script wire.Script
	before, after, _ := strings.Cut(cmd("CONFIG SET requirepass hunter2"), "epas")
	script.Dial(6379).Client(before).Client("epas").Lose().Client(after).Server(ok)
	if got := transcribe(t, script.Packets).lines; !slices.Equal(got, []string{"CONFIG SET requir (secret) => OK"}) {
		t.Errorf("%q", got)
	}
}

// The recording is of tcpdump -i any on a host that publishes a bridged server's port, and masquerades.
func TestTranslatedViewsCountOnce(t *testing.T) {
	source, err := file.Open([]string{"../testdata/wire/any-published-port.pcap.gz"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := transcribeSource(t, source); got.RESP != 3 || got.Commands != 128 || got.ErrorReplies != 21 || got.Orphans+got.Unpaired != 0 {
		t.Errorf("%+v", got.Counts)
	}
}

func TestAnUploadOfCommandsIsNoRedis(t *testing.T) {
	for _, payload := range []int{30, 1500} {
		var script wire.Script
		c := script.Dial(6379).Client("PUT /backups/appendonly.aof HTTP/1.1\r\nContent-Length: 81000\r\n\r\n")
		for range 100 {
			c.Client(strings.Repeat(cmd("SET a b"), 30))
		}
		c.Server("HTTP/1.1 200 OK\r\n\r\n")
		if got := transcribe(t, wire.Snapped(script.Packets, payload)); got.RESP != 0 {
			t.Errorf("%d commands with %d bytes of each packet", got.Commands, payload)
		}
	}
}

// Two turns of a client that pauses between them lose their requests, their replies or both. The
// turns between and after them are whole, and each ends in an error.
func TestTurnsBetweenCloseGapsArePaired(t *testing.T) {
	for variant := range 3 * 3 * 3 * 2 * 2 {
		first, second, between := 1+variant%3, 1+variant/3%3, 1+variant/9%3
		batch, closes := 1+variant/27%2*3, variant/54 == 1
		var script wire.Script
		c := script.Dial(6379)
		var want []string
		for turn, lost := range slices.Concat([]int{0, first}, make([]int, between), []int{second, 0}) {
			if c.Client(strings.Repeat(cmd("GET k"), batch-1) + cmd(fmt.Sprint("LLEN ", turn))); lost&1 != 0 {
				c.Lose()
			}
			if c.Server(strings.Repeat("$-1\r\n", batch-1) + "-ERR no\r\n"); lost&2 != 0 {
				c.Lose()
			}
			script.Wait(20 * time.Millisecond)
			// After lost replies, a turn could as well hold the last of them, until the client is seen to go on.
			afterLostReplies := turn == 2 && first&2 != 0 || turn == between+3 && second&2 != 0
			goesOn := turn <= between || turn == between+1 && second&1 == 0 || turn > between+2 && closes
			if lost == 0 && (!afterLostReplies || goesOn) {
				want = append(want, fmt.Sprintf("LLEN %d => ERR no", turn))
			}
		}
		if closes {
			c.Close(Client)
		}
		got := slices.DeleteFunc(transcribe(t, script.Packets).lines, func(line string) bool {
			return !strings.HasPrefix(line, "LLEN") || !strings.HasSuffix(line, "no")
		})
		if !slices.Equal(got, want) {
			t.Errorf("losing %d and %d, %d apart, in batches of %d, closing %v: %q", first, second, between, batch, closes, got)
		}
	}
}
