package console

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/paddock-zk/paddock/internal/base/textdiff"
)

// The diff library looks for at most a hundred edits, so its work is linear. These bound the rest.
const (
	maxDiffLines = 200
	maxDiffBytes = 32 << 10
	maxLineBytes = 8 << 10
	maxJSONBytes = 256 << 10
	maxJSONDepth = 16
)

// dataChange compares a znode's data with what it had before.
type dataChange struct {
	Length int `json:"length"`
	// Form is text, json, which has been indented, or hex.
	Form string `json:"form"`
	// Diff has the lines of a unified diff. If HasBefore is false, they only give the new data.
	Diff      []string `json:"diff"`
	HasBefore bool     `json:"hasBefore"`
	IsCut     bool     `json:"isCut"`
}

func compareData(before []byte, hasBefore bool, after []byte) *dataChange {
	c := &dataChange{Length: len(after), Form: "text", Diff: []string{}, HasBefore: hasBefore}
	if !utf8.Valid(before) || !utf8.Valid(after) {
		c.Form, c.IsCut = "hex", max(len(before), len(after)) > previewBytes
		before, after = hexLines(before), hexLines(after)
	} else if a, b := indentedJSON(before, maxJSONBytes), indentedJSON(after, maxJSONBytes); a != nil && b != nil && !bytes.Equal(a, b) {
		c.Form, before, after = "json", a, b
	}
	room := maxDiffBytes
	for line := range textdiff.Lines(before, after) {
		if len(c.Diff) == maxDiffLines || room <= 0 {
			c.IsCut = true
			break
		}
		if len(line) > maxLineBytes {
			line, c.IsCut = strings.ToValidUTF8(line[:maxLineBytes], ""), true
		}
		c.Diff, room = append(c.Diff, strings.Clone(line)), room-len(line) // Or it would keep the whole diff in memory.
	}
	return c
}

func hexLines(data []byte) []byte {
	return bytes.TrimSuffix([]byte(hex.Dump(data[:min(len(data), previewBytes)])), []byte("\n"))
}

// indentedJSON takes no data for an empty document. It returns nil for all but objects and
// arrays, and for one that is so deep that it would grow beyond all proportion.
func indentedJSON(data []byte, maxBytes int) []byte {
	if len(data) == 0 {
		return []byte{}
	}
	if len(data) > maxBytes || !utf8.Valid(data) || !json.Valid(data) {
		return nil
	}
	tokens, depth, deepest := json.NewDecoder(bytes.NewReader(data)), 0, 0
	tokens.UseNumber()
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
		deepest = max(deepest, depth)
	}
	var indented bytes.Buffer
	if deepest == 0 || deepest > maxJSONDepth || json.Indent(&indented, data, "", "  ") != nil {
		return nil
	}
	return indented.Bytes()
}
