package prep

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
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

func hardLimits(count, bytes int) string {
	return fmt.Sprintf("count=-1,bytes=-1=;byteHardLimit=%d;countHardLimit=%d", bytes, count)
}

// firstFailure returns x's code, or that of the part which failed it.
func firstFailure(x *txn.Txn) proto.Code {
	if i := slices.IndexFunc(x.Parts, func(part txn.Change) bool { return part.Code != proto.OK }); i >= 0 {
		return x.Parts[i].Code
	}
	return x.Code
}

func TestHardQuotasCountTheWritesInFlight(t *testing.T) {
	r := rigWithQuota(t, everything, hardLimits(10, -1))
	creates := slices.Repeat([]proto.Request{create("/q/n", proto.PersistentSequential, open)}, 500)
	if got := firstFailure(r.propose(multi(creates...))); got != proto.QuotaExceeded {
		t.Errorf("a multi of 500 creates gave %v", got)
	}
	for _, req := range creates {
		r.propose(req)
	}
	if r.commitAll(); r.tree.Descendants("/q")+1 != 10 {
		t.Errorf("/q has %d znodes below it", r.tree.Descendants("/q"))
	}
}

// randomQuotaPart is a write to the znodes of randomPart, or to their quotas.
func randomQuotaPart(random *rand.Rand) proto.Request {
	if random.IntN(5) > 0 {
		return randomPart(random, false)
	}
	dir := tree.QuotaPath + []string{"/a", "/a/b", "/b"}[random.IntN(3)]
	limits := hardLimits(random.IntN(8)-1, random.IntN(12)-1)
	choices := []proto.Request{
		createWith(dir+tree.LimitsNode, limits), createWith(dir+tree.LimitsNode, limits), setData(dir+tree.LimitsNode, limits, -1),
		createWith(dir+tree.StatsNode, ""), createWith(dir+tree.StatsNode, ""), setData(dir+tree.StatsNode, "count=1,bytes=1", -1),
		on(proto.OpDelete, dir+tree.LimitsNode, -1), on(proto.OpDelete, dir+tree.StatsNode, -1),
	}
	return choices[random.IntN(len(choices))]
}

func TestQuotasInFlightAreWhatTheTreeComesTo(t *testing.T) {
	var refusals int
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		piped, serial := newRig(t, everything), newRig(t, everything)
		both := func(do func(*rig)) { do(piped); do(serial) }
		both(func(r *rig) {
			r.expect(proto.OK, createWith(tree.QuotaPath+"/a", ""), createWith(tree.QuotaPath+"/a/b", ""), createWith(tree.QuotaPath+"/b", ""))
			for id := range int64(20) {
				r.openSession(id + 2)
			}
			r.from.Session = 1
		})
		for step := range 600 {
			req := randomQuotaPart(random)
			if step%50 == 49 {
				req = proto.Request{Op: proto.OpCloseSession}
			} else if random.IntN(3) == 0 {
				req = multi(req, randomQuotaPart(random), randomQuotaPart(random))
			}
			got, want := firstFailure(piped.propose(req)), firstFailure(serial.propose(req))
			if got != want {
				t.Fatalf("seed %d, step %d: %+v gave %v in a pipeline, and %v alone", seed, step, req, got, want)
			}
			if got == proto.QuotaExceeded {
				refusals++
			}
			serial.commitAll()
			for _, path := range []string{"/a", "/a/b", "/b"} {
				staged, _ := piped.prep.outstanding.Quota(path)
				if committed, _ := serial.tree.Quota(path); staged != committed {
					t.Fatalf("seed %d, step %d: after %+v the outstanding has %+v, and the tree %+v", seed, step, req, staged, committed)
				}
			}
			if req.Op == proto.OpCloseSession {
				both(func(r *rig) { r.from.Session++ })
			}
			if random.IntN(20) == 0 {
				for range random.IntN(len(piped.inFlight) + 1) {
					piped.commitOne()
				}
			}
		}
	}
	if refusals < 100 {
		t.Errorf("quotas refused only %d writes", refusals)
	}
}

// BenchmarkCreatesInFlight shows that a create costs the same however many are in flight.
func BenchmarkCreatesInFlight(b *testing.B) {
	for _, quotas := range []string{"off", "none", "one", "each"} {
		for _, inFlight := range []int{100, 100_000} {
			b.Run(fmt.Sprintf("quotas=%s/inFlight=%d", quotas, inFlight), func(b *testing.B) {
				r := newRig(b, config.Tree{EnforceQuota: quotas != "off", Digest: true})
				withQuota := func(path string) {
					r.propose(multi(createWith(tree.QuotaPath+path, ""), createWith(tree.QuotaPath+path+tree.LimitsNode, hardLimits(1<<30, -1)),
						createWith(tree.QuotaPath+path+tree.StatsNode, "")))
				}
				if r.propose(createWith("/q", "")); quotas == "one" || quotas == "each" {
					withQuota("/q")
				}
				for i := 0; b.Loop(); i++ {
					path := fmt.Sprint("/q/", i)
					if r.propose(createWith(path, "data")); quotas == "each" {
						withQuota(path)
					}
					if i%inFlight == inFlight-1 {
						r.commitAll()
					}
				}
			})
		}
	}
}
