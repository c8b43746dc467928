package decode

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"resptap/capture"
	"resptap/decode/command"
	"resptap/decode/resp"
)

// maxOpening bounds a request's opening: its count, its name's length, and its name.
const maxOpening = 64

// opening reads "*N $L NAME" at the start of data. It returns the word count and the name, or
// whether data could still become that.
func opening(data []byte) (words int, name []byte, possible bool) {
	var numbers [2]int
	for i, kind := range []byte("*$") {
		if len(data) == 0 {
			return 0, nil, true
		}
		if data[0] != kind {
			return 0, nil, false
		}
		digits := 1
		for ; digits < len(data) && digits <= 10 && data[digits]-'0' <= 9; digits++ {
			numbers[i] = numbers[i]*10 + int(data[digits]-'0')
		}
		if rest := data[digits:]; len(rest) < 2 || digits == 1 || rest[0] != '\r' || rest[1] != '\n' {
			return 0, nil, len(rest) == 0 || digits > 1 && string(rest) == "\r"
		}
		data = data[digits+2:]
	}
	if size := numbers[1]; size == 0 || size > maxOpening/2 {
		return 0, nil, false
	} else if len(data) < size+2 {
		return 0, nil, true
	} else if string(data[size:size+2]) == "\r\n" {
		return numbers[0], data[:size], true
	}
	return 0, nil, false
}

// commandAt returns the known command that data opens with, or nil. That of a common module is Other.
func commandAt(data []byte) *command.Spec {
	words, name, _ := opening(data)
	if spec := command.Lookup(name); spec != nil && (spec.Takes(words) || spec.HasSubcommands()) {
		return spec
	}
	if module, _, found := bytes.Cut(name, []byte(".")); found && slices.ContainsFunc(modules, func(m string) bool { return command.Is(module, m) }) {
		return command.Other
	}
	return nil
}

var modules = strings.Fields("JSON FT TS BF CF CMS TOPK TDIGEST GRAPH")

// findCommand returns the offset of the first known command in data, or -1.
func findCommand(data []byte) int {
	for at := 0; ; at++ {
		next := bytes.IndexByte(data[at:], '*')
		if next < 0 {
			return -1
		}
		if at += next; commandAt(data[at:]) != nil {
			return at
		}
	}
}

// inlineCommandAt reports whether data opens with a line that is a known command.
func inlineCommandAt(data []byte) bool {
	line, _, whole := bytes.Cut(data[:min(len(data), DefaultKeepBytes)], []byte("\n"))
	name, _, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
	return whole && command.Lookup(name) != nil && !bytes.Contains(line, []byte(" HTTP/1."))
}

// opensAtName reports whether data, which opens with a known command's name, is the rest of an array.
func opensAtName(data []byte) bool {
	line, rest, _ := bytes.Cut(data, []byte("\r\n"))
	spec := command.Lookup(line)
	return spec != nil && (!spec.Takes(1) || bytes.HasPrefix(rest, []byte("$")))
}

// huntRequest looks for the start of a request where framing is lost, and returns the bytes from there.
func (s *session) huntRequest(data []byte, end int64, at capture.Stamp) []byte {
	if carried := len(s.huntCarry); carried > 0 {
		s.huntCarry = append(s.huntCarry, data[:min(len(data), maxOpening)]...)
		joined := s.huntCarry
		_, name, possible := opening(joined)
		s.huntCarry = joined[:0]
		if commandAt(joined) != nil {
			s.requestsLost, s.requestBegan = false, at
			s.requests.Push(joined[:carried])
			return data
		} else if possible && name == nil {
			s.huntCarry = joined
			return nil
		}
	}
	start := findCommand(data)
	// Bytes that begin a packet once the server has answered all before them begin a request.
	_, name, _ := opening(data)
	answered := s.serverAck >= s.holeEnd && (s.holeAtEnd || s.serverAck >= end-int64(len(data)))
	if answered && (name != nil || inlineCommandAt(data) && !opensAtName(data)) {
		start = 0
	}
	if start != 0 && !s.holeAtEnd {
		s.loseRequests(end - int64(len(data)))
	}
	if start >= 0 {
		s.requestsLost = false
		return data[start:]
	}
	s.holeEnd += int64(len(data))
	tail := data[max(0, len(data)-maxOpening):]
	if last := bytes.LastIndexByte(tail, '*'); last >= 0 {
		s.huntCarry = append(s.huntCarry, tail[last:]...)
	}
	return nil
}

// An error opens with a code in capitals or, from a proxy or a script, is a short sentence. The
// middle of a UUID or a date also opens with a hyphen.
var errorLine = regexp.MustCompile(`^-([A-Z]{3,}[ \r]|[A-Z]*$|[A-Za-z]+ [ -~]{1,100}\r\n)`)

// opensWithReply reports whether data can be read as replies from its first byte to its last.
func (d *decoder) opensWithReply(data []byte) bool {
	if len(data) == 0 || data[0] == '-' && !errorLine.Match(data) {
		return false
	}
	_, status := d.tryParse(data, false)
	return status == resp.Incomplete
}

// huntReply looks for the start of a reply where framing is lost, and returns its offset or -1.
// Any line could be one, so past the start of a packet only an error is looked for, to be counted.
func (d *decoder) huntReply(data []byte) int {
	const maxTries = 4
	for at, tries := 0, 0; tries < maxTries; tries++ {
		if d.opensWithReply(data[at:]) {
			return at
		}
		next := bytes.Index(data[at:], []byte("\r\n-"))
		if next < 0 {
			break
		}
		at += next + 2
	}
	return -1
}

// findReplies returns a packet's bytes from where replies can be read again, if anywhere.
func (s *session) findReplies(chunk *capture.Chunk) []byte {
	start := s.huntReply(chunk.Bytes)
	if start < 0 {
		return nil
	}
	if s.repliesLost = false; start > 0 {
		s.opaque(Server, chunk.Bytes[:start], chunk)
		s.loseReplies(s.unacked)
	}
	return chunk.Bytes[start:]
}

// endCutLine ends an error or status that the capture has cut short, at its last whole word.
func (s *session) endCutLine(chunk *capture.Chunk) {
	p := &s.replies
	if s.repliesLost || !p.InMessage() {
		return
	}
	items, line := p.Of(p.Unfinished().Span)
	if line = bytes.TrimLeft(line, "\r\n"); len(items) > 0 || len(line) < 2 || line[0] != '-' && line[0] != '+' {
		return
	}
	if space := bytes.LastIndexAny(line, " \r"); space > 0 {
		line = line[:space]
	}
	p.Abandon()
	line = append(bytes.Clone(line), "\r\n"...)
	p.Position -= int64(len(line))
	p.Push(line)
	s.parseReplies(chunk)
}

// tryParse parses the start of data on the side. It returns how many messages are complete, and
// the status after them. The first message's items stay in d.trial.
func (d *decoder) tryParse(data []byte, requests bool) (int, resp.Status) {
	p := &d.trial
	p.Reset(requests, DefaultKeepBytes, nil)
	p.Push(data)
	for messages := 0; ; messages++ {
		if status := p.Next(); status != resp.Complete {
			return messages, status
		}
	}
}

// isWholeCommands reports whether data is known commands and nothing else.
func (d *decoder) isWholeCommands(data []byte) bool {
	if commandAt(data) == nil {
		return false
	}
	_, status := d.tryParse(data, true)
	return status == resp.Incomplete && int(d.trial.Message.End) == len(data)
}
