package decode

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"path/filepath"
	"slices"
	"testing"

	"resptap/capture"
	"resptap/decode/resp"
	"resptap/internal/testenv/wire"
)

// asking names a request by what survives damage: its first packet, its name, and its first argument if whole.
type asking struct {
	client         netip.AddrPort
	seq            uint32
	name, argument string
}

// eachPair calls visit with every paired request, and with its reply's first packet, type, and size or number.
func eachPair(t *testing.T, packets []wire.Packet, visit func(asking, string)) {
	t.Helper()
	// Copies of a packet differ in time, but not in sequence number.
	type sending struct {
		at       capture.Time
		from, to uint16
	}
	seqs := map[sending]uint32{}
	for _, p := range packets {
		if p.Length > 0 {
			seqs[sending{p.Time, p.SrcPort, p.DstPort}] = p.Seq
		}
	}
	isOwnTime := func(at capture.Stamp) bool { return packets[at.Frame-1].Time == at.Time }
	err := Stream(t.Context(), wire.Source(slices.Values(packets)), Options{}, func(b *Batch) error {
		for _, run := range b.Runs {
			// Bytes that waited for a retransmission bear its time, which does not name their packet.
			if !run.Answered() || !isOwnTime(run.Sent) || !isOwnTime(run.Replied) {
				continue
			}
			client, server := run.Conn.Client.Port(), run.Conn.Server.Port()
			asked, answered := run.Began, run.ReplyBegan
			for _, x := range run.Exchanges {
				request := asking{client: run.Conn.Client, seq: seqs[sending{asked, client, server}], name: x.Command.Name}
				if args := x.Args(); len(args.Items) > 0 && args.Items[0].Whole() {
					request.argument = string(args.Bytes(0))
				}
				visit(request, fmt.Sprint(outline(x.Reply()), " at ", seqs[sending{answered, server, client}]))
				asked, answered = run.Sent.Time, run.Replied.Time
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func outline(reply Message) string {
	switch whole := reply.Items[0]; {
	case whole.Type == resp.Integer:
		return ":" + string(reply.Bytes(0))
	case whole.Type == resp.Simple || whole.Type.IsError():
		return string(whole.Type)
	default:
		return fmt.Sprintf("%c%d", whole.Type, whole.Size)
	}
}

func TestLossKeepsTheRecordedPairs(t *testing.T) {
	healthy, _ := filepath.Glob("../testdata/*/ok-*.pcap*")
	awkward, _ := filepath.Glob("../testdata/wire/*.pcap*")
	for _, path := range append(healthy, awkward...) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			packets := wire.Read(t, path)
			whole := map[asking][]string{}
			eachPair(t, packets, func(request asking, reply string) { whole[request] = append(whole[request], reply) })
			for seed := range max(*lossSeeds/5, uint64(len(damages))) {
				d := damages[int(seed)%len(damages)]
				eachPair(t, d.apply(packets, rand.New(rand.NewPCG(seed, 2))), func(request asking, reply string) {
					if want := whole[request]; want != nil && !slices.Contains(want, reply) && !t.Failed() {
						t.Errorf("%v, seed %d: %s %s got %s, want one of %q", d, seed, request.name, request.argument, reply, want)
					}
				})
			}
		})
	}
}
