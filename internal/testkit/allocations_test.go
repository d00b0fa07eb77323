package testkit

import "testing"

// witness runs a check's end on cue, and notes its verdict.
type witness struct {
	testing.TB
	end    func()
	failed bool
}

func (w *witness) Cleanup(end func())    { w.end = end }
func (w *witness) Errorf(string, ...any) { w.failed = true }

var kept []byte

func TestMemoryThatTheInputDoesNotExplainFails(t *testing.T) {
	for _, c := range []struct {
		input, allocated int
		fails            bool
	}{{4, 1 << 20, false}, {4, 1 << 24, true}, {1 << 16, 1 << 24, false}} {
		w := &witness{TB: t}
		CheckAllocations(w, c.input)
		kept = make([]byte, c.allocated) // It counts though it is never touched.
		if w.end(); w.failed != c.fails {
			t.Errorf("%+v: failed is %v", c, w.failed)
		}
	}
}
