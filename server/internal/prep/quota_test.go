package prep

import (
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/proto"
	"github.com/paddock-zk/paddock/internal/tree"
)

// rigWithQuota holds 2 nodes and 4 bytes under /q, which has the given limits.
func rigWithQuota(t *testing.T, cfg config.Tree, limits string) *rig {
	r := newRig(t, cfg)
	r.expect(proto.OK, createWith("/q", ""), createWith("/q/a", "1234"), createWith(tree.QuotaPath+"/q", ""),
		createWith(tree.QuotaPath+"/q/zookeeper_limits", limits), createWith(tree.QuotaPath+"/q/zookeeper_stats", ""))
	return r
}

func TestHardQuotasRefuse(t *testing.T) {
	const limits = "count=-1,bytes=-1=;byteHardLimit=6;countHardLimit=3"
	r := rigWithQuota(t, everything, limits)
	r.expect(proto.QuotaExceeded, createWith("/q/b", "123"), setData("/q/a", "1234567", 9))
	r.expect(proto.OK, createWith("/q/b", "12"), setData("/q/a", "abcd", 0), createWith("/quiet", "1234567"))
	r.expect(proto.QuotaExceeded, createWith("/q/b/deep", ""), setData("/q", "1", 0))
	r.expect(proto.NodeExists, createWith("/q/b", ""))
	r.expect(proto.OK, on(proto.OpDelete, "/q/b", 0), createWith("/q/c", "12"))

	rigWithQuota(t, config.Tree{}, limits).expect(proto.OK, createWith("/q/b", "unenforced"))
}

func TestSoftQuotasWarn(t *testing.T) {
	r := rigWithQuota(t, everything, "count=3,bytes=-1")
	r.expect(proto.OK, createWith("/q/b", ""))
	if r.logged.Len() > 0 {
		t.Errorf("a warning at the limit: %s", &r.logged)
	}
	r.expect(proto.OK, createWith("/q/c", ""))
	if want := "path=/q refused=false nodes=4 bytes=4"; !strings.Contains(r.logged.String(), want) {
		t.Errorf("log = %q, want %q in it", &r.logged, want)
	}
}
