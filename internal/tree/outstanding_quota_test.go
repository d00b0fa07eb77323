package tree

import (
	"fmt"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/txn"
)

func TestANewQuotaCostsTheSameHoweverManyWritesBelowItAreInFlight(t *testing.T) {
	allocations := func(inFlight int) float64 {
		tree := New()
		apply(tree, create("/a", ""), create(QuotaPath+"/a", ""), create(QuotaPath+"/a"+LimitsNode, ""))
		o := NewOutstanding(tree)
		o.CountQuotas()
		var creates []txn.Change
		for i := range inFlight {
			creates = append(creates, create(fmt.Sprint("/a/", i), "x"))
		}
		stage(o, 10, creates...)
		return testing.AllocsPerRun(100, func() {
			stage(o, 11, create("/a/undone", "xx"), create(QuotaPath+"/a"+StatsNode, ""))
			if q, _ := o.Quota("/a"); q.Used != (Usage{int64(inFlight + 2), int64(inFlight + 2)}) {
				t.Fatalf("with %d in flight, it has used %v", inFlight, q.Used)
			}
			o.Rollback()
			stage(o, 11, create("/a/other", "xxx"))
			o.Rollback()
		})
	}
	if few, many := allocations(300), allocations(9000); many > few+2 {
		t.Errorf("it takes %v allocations, and with few in flight %v", many, few)
	}
}
