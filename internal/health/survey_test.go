package health

import (
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

func TestLagCountsTheLeadersEpoch(t *testing.T) {
	for _, c := range [][3]bucket.Zxid{
		{0x200000009, 0x200000004, 5}, {0x200000009, 0x20000000a, 0}, {0x200000000, 0x100000077, 0}, {0x200000003, 0x100000077, 3},
	} {
		if got := *behind(&c[0], &c[1]); got != int64(c[2]) {
			t.Errorf("%v is %d behind %v, want %d", c[1], got, c[0], c[2])
		}
	}
}

func TestOneServerIsNotShownUnderSeveralIDs(t *testing.T) {
	got := Survey{}.Members(ensemble.Members{
		{ID: 1, Host: "a"}, {ID: 2, Host: "a"}, {ID: 3, Host: "b"}, {ID: 4, Host: "c", ClientHost: "0.0.0.0", ClientPort: 7},
	}, 5)
	for i, want := range []string{"", "", "b:5", "c:7"} {
		if got[i].Address != want {
			t.Errorf("member %d is at %q, want %q", i+1, got[i].Address, want)
		}
	}
}

func TestMemberWithoutAnAddressSaysHowToNameIt(t *testing.T) {
	got := Survey{}.Run(t.Context(), []Member{{ID: new(int64(1))}}).Members[0]
	if got.Role != roleUnknown || !strings.Contains(got.Problem, "host:port,host:port") {
		t.Errorf("got %+v", got)
	}
}

func TestReportShowsServerZeroAndNoEscapes(t *testing.T) {
	var out strings.Builder
	report := Report{Members: []Member{{ID: new(int64(0)), Address: "a:1", Role: RoleWaiting, Problem: "\x1b[2J"}}}
	if err := report.Print(&out); err != nil || !strings.Contains(out.String(), "\n0   a:1") || strings.Contains(out.String(), "\x1b") {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
