package shell

import (
	"fmt"
	"math/rand/v2"
	"path"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// bushyPaths has dirs directories of 100 znodes each, whose deletes take some 12 kB.
func bushyPaths(dirs int) []string {
	paths := []string{"/t"}
	for dir := range dirs {
		paths = append(paths, fmt.Sprintf("/t/%03d", dir))
		for i := range 99 {
			paths = append(paths, fmt.Sprintf("/t/%03d/%0100d", dir, i))
		}
	}
	return paths
}

// transactions runs line, and returns how many it took.
func (r *rig) transactions(line string) int64 {
	r.output("sync /")
	before := r.link.LastZxid
	r.output(line)
	defer r.expect("stat /t", statusNoNode, "")
	return r.link.LastZxid - before
}

func TestDeleteAllTakesATransactionForEachSubtreeThatFits(t *testing.T) {
	onEachServer(t, func(t *testing.T, r *rig, m *meter) {
		for _, c := range []struct {
			dirs  int
			flags string
			want  int
		}{{0, "", 1}, {80, "", 1}, {90, "", 91}, {3, "-b 301", 1}, {3, "-b 300", 4}, {3, "-b 99", 301}} {
			paths := bushyPaths(c.dirs)
			if r.createAll(paths, nil); m.kind != current {
				c.want = len(paths)
			}
			if got := r.transactions("deleteall /t " + c.flags); got != int64(c.want) {
				t.Errorf("%d znodes with %q took %d transactions, want %d", len(paths), c.flags, got, c.want)
			}
		}
	})
}

func TestDeleteAllKnowsExactlyWhatFits(t *testing.T) {
	const room = 4000
	r := newRigWith(t, map[string]string{"jute.maxbuffer": fmt.Sprint(room)})
	r.MaxRequest = room
	for extra, want := range []int64{1, 3} {
		fill := room - 3*proto.DeleteSize - len("/t") - len("/t/") - len("/t/") - 2000 + extra
		r.createAll([]string{"/t", "/t/" + strings.Repeat("a", 2000), "/t/" + strings.Repeat("b", fill)}, nil)
		if got := r.transactions("deleteall /t"); got != want {
			t.Errorf("%d bytes over the limit took %d transactions", extra, got)
		}
	}
	m := r.meter(current)
	for seed := range uint64(8) {
		paths := randomPaths(rand.New(rand.NewPCG(seed, 2)), 300)
		r.createAll(paths, nil)
		size := map[string]int{}
		for _, p := range paths {
			for above := p; above != "/"; above = path.Dir(above) {
				size[above] += proto.DeleteSize + len(p)
			}
		}
		want := 0 // Each znode takes a request, unless its parent's subtree fits.
		for _, p := range paths {
			if p == "/t" || size[path.Dir(p)] > room {
				want++
			}
		}
		m.take()
		if got, sent := r.transactions("deleteall /t"), m.take(); got != int64(want) || sent[proto.OpRemoveRecursive]+sent[proto.OpDelete] != want {
			t.Errorf("seed %d took %d transactions, want %d: %v", seed, got, want, sent)
		}
	}
}

func TestDeleteAllFinishesOnAServerWithASmallerLimit(t *testing.T) {
	r := newRigWith(t, map[string]string{"jute.maxbuffer": "4000"})
	for _, dirs := range []int{2, 90} {
		r.createAll(append(bushyPaths(dirs), "/t/!", "/t/!/fits"), nil)
		r.transactions("deleteall /t")
	}
}

func TestDeleteAllSparesAZnodeThatIsCreatedAfterItsCheck(t *testing.T) {
	onEachServer(t, func(_ *testing.T, r *rig, m *meter) {
		other, isCreated := r.other(), false
		other.createAll(bushyPaths(3), nil)
		m.before = func(req proto.Request, _ int) {
			if req.Op.Plain() == proto.OpDelete && !isCreated {
				isCreated = true
				other.output("create /t/001/late")
			}
		}
		r.expect("deleteall /t", statusConflict, "/t/001: the znode has children")
		r.expect("ls /t/001", 0, "[late]")
	})
}

func TestDeleteAllThatIsRefusedInOneTransactionChangesNothing(t *testing.T) {
	r := newRig(t)
	r.createAll(bushyPaths(3), nil)
	r.output("setAcl /t/001 world:anyone:ra")
	r.expect("deleteall /t", statusDenied, "a znode below")
	r.expect("getAllChildrenNumber /t", 0, "300\n")
}
