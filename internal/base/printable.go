package base

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// This file keeps clients' text from steering a terminal.

// PrintableJSON escapes what encoding/json leaves raw, though a terminal acts on it: DEL,
// the C1 controls, and the marks that reorder or hide text. The value is the same.
func PrintableJSON(encoded []byte) []byte {
	plain := slices.IndexFunc(encoded, func(b byte) bool { return b > '~' || b < ' ' && b != '\n' })
	if plain < 0 {
		return encoded
	}
	escaped := append(make([]byte, 0, len(encoded)), encoded[:plain]...)
	for _, r := range string(encoded[plain:]) {
		if r == '\n' || unicode.IsPrint(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}

// PrintableName returns s, in quotes and with escapes unless all of it is printable.
func PrintableName(s string) string {
	plain := 0
	for plain < len(s) && s[plain] >= ' ' && s[plain] <= '~' { // A listing has millions of such names.
		plain++
	}
	if rest := s[plain:]; utf8.ValidString(rest) && !strings.ContainsFunc(rest, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return s
	}
	return strconv.Quote(s)
}

var flattener = strings.NewReplacer("\n", " ", "\t", " ")

// PrintableLines is [PrintableName] for text that may hold tabs and newlines.
func PrintableLines(s string) string {
	if flat := flattener.Replace(s); PrintableName(flat) == flat {
		return s
	}
	return strconv.Quote(s)
}

// PrintableWord quotes a client's text if it could pass for several words, or steer a terminal.
func PrintableWord(text string) string {
	if quoted := strconv.Quote(text); strings.Contains(text, " ") || quoted[1:len(quoted)-1] != text {
		return quoted
	}
	return text
}
