package ensemble

import (
	"slices"
	"testing"
)

func TestWhoseHostsAServerUses(t *testing.T) {
	const static, reconfigured, wildcard = 1 << 32, 1<<32 + 1, "0.0.0.0"
	on := func(hosts []string) (ms Members) {
		for i, host := range hosts {
			ms = append(ms, Member{ID: int64(i + 1), Host: host})
		}
		return ms
	}
	for _, c := range []struct {
		version             int64
		theirs, known, want []string
	}{
		{static, []string{"a", "b", "c"}, []string{"x", "b"}, []string{"x", "b", "c"}},
		{static, []string{wildcard, "b", "c"}, []string{"a", wildcard, "c"}, []string{"a", "b", "c"}},
		{static, []string{"a", "b"}, []string{"x", wildcard}, []string{"x", wildcard}},
		{reconfigured, []string{wildcard, "b", "c"}, []string{"x", "y", wildcard}, []string{"x", "b", "c"}},
	} {
		got := Membership{on(c.theirs), c.version}.Knowing(Membership{Members: on(c.known)})
		if !slices.Equal(got.Lines(), on(c.want).Lines()) {
			t.Errorf("%q of version %x, knowing %q: got %q, want %q", c.theirs, c.version, c.known, got.Lines(), c.want)
		}
	}
	if lines := on([]string{wildcard, "b"}).LinesNotIn(on([]string{"a", "y"})); !slices.Equal(lines, []string{"server.2=b:0:0:participant"}) {
		t.Errorf("the lines that differ are %q", lines)
	}
}
