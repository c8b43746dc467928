package wire

import (
	"math/rand/v2"
	"slices"
)

// Dropped returns a copy of packets that lacks each one with data by a chance of loss.
func Dropped(packets []Packet, loss float64, random *rand.Rand) []Packet {
	return slices.DeleteFunc(slices.Clone(packets), func(p Packet) bool { return p.Length > 0 && random.Float64() < loss })
}

// Snapped cuts packets, in place, to so many bytes of payload, as a snap length does.
func Snapped(packets []Packet, payload int) []Packet {
	for i := range packets {
		packets[i].Payload = packets[i].Payload[:min(payload, len(packets[i].Payload))]
	}
	return packets
}
