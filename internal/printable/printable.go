// Package printable keeps clients' text from steering a terminal.
package printable

import (
	"fmt"
	"unicode"
	"unicode/utf16"
)

// JSON escapes what encoding/json leaves raw, though a terminal acts on it: DEL,
// the C1 controls, and the marks that reorder or hide text. The value is the same.
func JSON(encoded []byte) []byte {
	escaped := make([]byte, 0, len(encoded))
	for _, r := range string(encoded) {
		if r == '\n' || unicode.IsPrint(r) {
			escaped = append(escaped, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}
