package check

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"resptap/capture"
	"resptap/decode"
	"resptap/diagnose"
	"resptap/diagnose/stats"
	"resptap/internal/testenv/wire"
)

// analyzePackets runs everything that `resptap analyze` does, calling each behind every batch.
func analyzePackets(t *testing.T, packets iter.Seq[wire.Packet], each func(*decode.Batch)) *diagnose.Result {
	t.Helper()
	source := wire.Source(packets)
	defer source.Close()
	options := decode.Options{Ahead: diagnose.Examine}
	engine := diagnose.New(diagnose.Options{Idle: diagnose.DefaultIdle, IsRedisPort: options.IsRedisPort}, All, stats.Watch(nil))
	if err := decode.Stream(t.Context(), source, options, func(b *decode.Batch) error { engine.Consume(b); each(b); return nil }); err != nil {
		t.Fatal(err)
	}
	engine.Finish()
	return engine.Result()
}

func analyzeSlice(t *testing.T, packets []wire.Packet) *diagnose.Result {
	t.Helper()
	return analyzePackets(t, slices.Values(packets), func(*decode.Batch) {})
}

// gist is a capture's commands and alarms, without frames and times.
func gist(t *testing.T, packets []wire.Packet) (commands map[string]int, alarms []string) {
	t.Helper()
	commands = map[string]int{}
	result := analyzePackets(t, slices.Values(packets), func(b *decode.Batch) {
		for _, run := range b.Runs {
			for _, x := range run.Exchanges {
				commands[fmt.Sprintf("%s %s %q %d %d", run.Conn.Client, x.Command.Name, x.Key(), x.Outcome, x.ReplySize())]++
			}
		}
	})
	for _, f := range result.Findings {
		if f.Severity > diagnose.Info {
			alarms = append(alarms, fmt.Sprint(f.Severity, " ", f.Check))
		}
	}
	slices.Sort(alarms)
	return commands, alarms
}

// eachRecording visits the lab's recordings that are small enough to be replayed many times.
func eachRecording(t *testing.T, pattern string, visit func(*testing.T, []wire.Packet, *rand.Rand)) {
	paths, _ := filepath.Glob("../../testdata/*/" + pattern + ".pcap")
	for _, path := range paths {
		t.Run(strings.TrimPrefix(path, "../../testdata/"), func(t *testing.T) {
			t.Parallel()
			if packets := wire.Read(t, path); len(packets) < 2000 && !strings.Contains(path, "/wire/") {
				visit(t, packets, rand.New(rand.NewPCG(1, uint64(len(packets)))))
			}
		})
	}
}

// shuffled splits data packets, and repeats and reorders their parts, which all keep their time.
func shuffled(packets []wire.Packet, random *rand.Rand) []wire.Packet {
	var out []wire.Packet
	for _, p := range packets {
		if p.Length < 2 || len(p.Payload) < p.Length {
			out = append(out, p)
			continue
		}
		var parts []wire.Packet
		for start := 0; start < p.Length; {
			end := min(p.Length, start+1+random.IntN(p.Length))
			parts = append(parts, p.Slice(start, end))
			if random.IntN(4) == 0 {
				parts = append(parts, p.Slice(max(0, start-random.IntN(3)), end))
			}
			start = end
		}
		// The first stays first, as it is where a connection joined in mid-stream begins.
		random.Shuffle(len(parts)-1, func(i, j int) { parts[i+1], parts[j+1] = parts[j+1], parts[i+1] })
		out = append(out, parts...)
	}
	return out
}

func TestSegmentationChangesNothing(t *testing.T) {
	eachRecording(t, "*", func(t *testing.T, packets []wire.Packet, random *rand.Rand) {
		commands, alarms := gist(t, packets)
		for round := range 3 {
			if gotCommands, gotAlarms := gist(t, shuffled(packets, random)); !reflect.DeepEqual(gotCommands, commands) {
				t.Fatalf("round %d: commands\n%.600v\nwant\n%.600v", round, fmt.Sprint(gotCommands), fmt.Sprint(commands))
			} else if !slices.Equal(gotAlarms, alarms) {
				t.Fatalf("round %d: %q, want %q", round, gotAlarms, alarms)
			}
		}
	})
}

func TestLossInTheCaptureRaisesNoAlarm(t *testing.T) {
	eachRecording(t, "ok-*", func(t *testing.T, packets []wire.Packet, random *rand.Rand) {
		for round := range 24 {
			loss, payload := []float64{0, 0.03, 0.15, 0.5}[round%4], []int{1 << 20, 1 << 20, 1 << 20, 1 << 20, 30, 62}[round/4]
			kept := wire.Snapped(wire.Dropped(packets, loss, random), payload)
			for _, f := range analyzeSlice(t, kept).Findings {
				if f.Severity > diagnose.Info {
					t.Fatalf("round %d, with %d of %d packets: %s", round, len(kept), len(packets), describe(&f))
				}
			}
		}
	})
}

func TestResultIsTheSameOnOneCore(t *testing.T) {
	packets := wire.Read(t, "../../testdata/wire/zstd-deep-pipelines.pcap.zst")
	want := analyzeSlice(t, packets)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	if got := analyzeSlice(t, packets); !reflect.DeepEqual(got, want) {
		t.Error("the result depends on the number of cores")
	}
}

func TestSteadyTrafficAllocatesNothing(t *testing.T) {
	var script wire.Script
	conn := script.Dial(6379)
	for i := range 200_000 {
		key := fmt.Sprint("user:", i%500)
		conn.Client(wire.Command("HSET", key, "name", "value") + wire.Command("GET", "page:"+key)).Server(":1\r\n$2\r\n{}\r\n")
	}
	const warmUp, measured = 200_000, 180_000
	// Batches are made when the checks fall behind, so they are held back at first until all eight exist.
	const inLastBatch = 7500
	allMade := make(chan struct{})
	var before, after runtime.MemStats
	analyzePackets(t, func(yield func(wire.Packet) bool) {
		for i, p := range script.Packets {
			switch i {
			case warmUp:
				runtime.ReadMemStats(&before)
			case warmUp + measured:
				runtime.ReadMemStats(&after)
			}
			if i == inLastBatch {
				close(allMade)
			}
			// A microsecond apart, so that nothing ages.
			p.Time = script.Packets[0].Time + capture.Time(time.Duration(i)*time.Microsecond)
			yield(p)
		}
	}, func(*decode.Batch) { <-allMade })
	// Each batch of a thousand commands or more may make one, and the runtime makes a few.
	if allocations := after.Mallocs - before.Mallocs; allocations > measured/2000 {
		t.Errorf("%d allocations for %d packets", allocations, measured)
	}
}
