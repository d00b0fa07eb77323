package console

import (
	"strings"
	"testing"
)

func TestADiffSuitsItsData(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"a\nb", "a\nc", "text @@ -1,2 +1,2 @@| a|-b|+c"},
		{"same", "same", "text "},
		{"", "@@ x\n@@", "text @@ -0,0 +1,2 @@|+@@ x|+@@"},
		{`{"a":1,"b":12345678901234567890}`, `{"a":2,"b":12345678901234567890}`, `json @@ -1,4 +1,4 @@| {|-  "a": 1,|+  "a": 2,|   "b": 12345678901234567890| }`},
		{`[1]`, `[ 1 ]`, "text @@ -1 +1 @@|-[1]|+[ 1 ]"},
		{"", "\xff", "hex @@ -0,0 +1 @@|+00000000  ff" + strings.Repeat(" ", 48) + "|.|"},
	} {
		got := compareData([]byte(c.before), true, []byte(c.after))
		if text := got.Form + " " + strings.Join(got.Diff, "|"); text != c.want || got.IsCut {
			t.Errorf("from %q to %q is %q, cut: %t", c.before, c.after, text, got.IsCut)
		}
	}
}

func TestADiffOfLargeDataIsCut(t *testing.T) {
	deep := strings.Repeat("[", 9000) + strings.Repeat("]", 9000)
	for _, data := range []string{strings.Repeat("x\n", 500_000), strings.Repeat("é", 500_000), strings.Repeat("\xff", 1<<20), deep} {
		got := compareData(nil, true, []byte(data))
		if size := len(strings.Join(got.Diff, "")); !got.IsCut || got.Form == "json" || size > maxDiffBytes+maxLineBytes || len(got.Diff) > maxDiffLines {
			t.Errorf("%.10q gives %d bytes of %s in %d lines, cut: %t", data, size, got.Form, len(got.Diff), got.IsCut)
		}
	}
}
