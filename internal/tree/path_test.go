package tree

import "testing"

func TestPathSyntax(t *testing.T) {
	for _, path := range []string{"/", "/a", "/a/b", "/...", "/.a", "/a b", "/\u00a0é\ud7ff\uf900\uffef"} {
		if !IsValidPath(path) {
			t.Errorf("%q is refused", path)
		}
	}
	for _, path := range []string{
		"", "a", "//", "/a/", "/a//b", "/.", "/a/../b", "/\x00", "/\x1f", "/\x7f", "/\u009f",
		"/\ue000", "/\uf8ff", "/\ufff0", "/\U0001F600", "/\xff",
	} {
		if IsValidPath(path) {
			t.Errorf("%q is accepted", path)
		}
	}
}

func TestAPathIsWithinItselfAndItsAncestorsAlone(t *testing.T) {
	for root, want := range map[string]bool{"/": true, "/a": true, "/a/bc": true, "/a/b": false, "/a/bc/d": false} {
		if got := IsWithin("/a/bc", root); got != want {
			t.Errorf("within %s: %t", root, got)
		}
	}
}
