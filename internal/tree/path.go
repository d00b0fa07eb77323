package tree

import (
	"strings"
	"unicode/utf8"
)

// IsWithin reports whether path is root, or below it.
func IsWithin(path, root string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(root, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

// IsValidPath reports whether ZooKeeper lets a client create a znode at path.
func IsValidPath(path string) bool {
	if !strings.HasPrefix(path, "/") {
		return false
	}
	start := 1 // Of the current name.
	for i := start; i < len(path); i++ {
		switch c := path[i]; {
		case c-'0' <= '~'-'0': // Most bytes take only this test.
		case c == '/':
			if isEmptyOrDots(path[start:i]) {
				return false
			}
			start = i + 1
		case c < ' ' || c > '~':
			r, size := utf8.DecodeRuneInString(path[i:])
			if i += size - 1; isForbidden(r) {
				return false
			}
		}
	}
	return path == "/" || !isEmptyOrDots(path[start:])
}

func isEmptyOrDots(name string) bool { return name == "" || name == "." || name == ".." }

// isForbidden covers all above U+FFFF, which Java sees as surrogates, and bad
// UTF-8, which reads as U+FFFD.
func isForbidden(r rune) bool {
	return r <= 0x1f || r >= 0x7f && r <= 0x9f || r >= 0xd800 && r <= 0xf8ff || r >= 0xfff0
}
