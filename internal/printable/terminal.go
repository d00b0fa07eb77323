package printable

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Name returns s, in quotes and with escapes unless all of it is printable.
func Name(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return s
	}
	return strconv.Quote(s)
}

// Lines is [Name] for text that may hold tabs and newlines.
func Lines(s string) string {
	if flat := strings.NewReplacer("\n", " ", "\t", " ").Replace(s); Name(flat) == flat {
		return s
	}
	return strconv.Quote(s)
}
