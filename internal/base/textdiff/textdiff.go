// Package textdiff compares two values of a znode, for the command line and the console.
package textdiff

import (
	"iter"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Lines yields the hunks of a unified diff of two values, as lines without their newlines. Each begins with its mark.
func Lines(before, after []byte) iter.Seq[string] {
	// Few values end in a newline, and the diff would remark on each that does not.
	ended := func(value []byte) string {
		if len(value) == 0 {
			return ""
		}
		return string(value) + "\n"
	}
	_, hunks, differs := strings.Cut(udiff.Unified("", "", ended(before), ended(after)), "\n@@")
	if !differs {
		return func(func(string) bool) {}
	}
	return strings.SplitSeq("@@"+strings.TrimSuffix(hunks, "\n"), "\n")
}
