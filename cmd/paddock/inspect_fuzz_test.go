package main

import (
	"bytes"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/paddock-zk/paddock/internal/cli"
	"github.com/paddock-zk/paddock/internal/testkit"
)

// FuzzInspect reads its input as a file of unknown kind. What it prints steers no terminal.
func FuzzInspect(f *testing.F) {
	for _, file := range everyForm(f, "/a", "/a/\x1b[2J\u009b\n", "", "//", "b") {
		f.Add(file)
	}
	f.Add([]byte(zstdMagic + "\x00\x98\x21\x00\x00ZKLG")) // It asks for a window of 512 MiB.
	f.Fuzz(func(t *testing.T, file []byte) {
		size := 4 * len(file)
		if bytes.HasPrefix(file, []byte(zstdMagic)) || bytes.HasPrefix(file, []byte(labelMagic)) {
			size = 16*size + maxZstdWindow>>10 // It expands further, and its decoder may take twice its window.
		}
		testkit.CheckAllocations(t, size)
		report, err := reportOnFile(t.Context(), bytes.NewReader(file), &cli.UsageTally{Root: "/", Depth: 3})
		if err != nil {
			return
		}
		var shown strings.Builder
		err = report.Print(&shown)
		steers := func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }
		if text := shown.String(); err != nil || !utf8.ValidString(text) || strings.ContainsFunc(text, steers) {
			t.Fatalf("the report is %q (%v)", text, err)
		}
	})
}
