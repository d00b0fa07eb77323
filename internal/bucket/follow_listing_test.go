package bucket

import "testing"

// A server with an old disk can claim a bucket that has lost its records, and claim it again once it has lost the rest.
func TestAServerThatClaimsAgainVouchesOnlyForWhatItHadReached(t *testing.T) {
	const passedOn = 20
	same := Server{Instance: "b"}
	for name, c := range map[string]struct {
		writer  string
		reached Zxid
		want    bool
	}{
		"its own upload":             {"old", 10, true},
		"another's, and it had that": {"another", passedOn, true},
		"another's, and it had less": {"another", 10, false},
	} {
		f := Follower{Position: Position{Zxid: passedOn}, writer: c.writer}
		f.head.Heartbeat = Heartbeat{Server: same, Writer: "old", Zxid: c.reached}
		if got := f.isInheritedBy(Heartbeat{Server: same, Writer: "new", Zxid: 15}); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
