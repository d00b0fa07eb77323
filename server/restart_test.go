package server_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRestartKeepsTheTreeAndItsSessions(t *testing.T) {
	m := newMachine(t, nil).start()
	s := m.dial()
	s.do(create("/a", "one"))
	s.do(setData("/a", "two"))
	want := s.tree()
	m.stop()

	resumed := m.start().dialWith(s.Resume())
	if diff := cmp.Diff(want, resumed.tree()); diff != "" {
		t.Errorf("tree (-before +after):\n%s", diff)
	}
}
