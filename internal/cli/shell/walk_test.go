package shell

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// createAll takes paths whose parents come first.
func (r *rig) createAll(paths []string, data []byte) {
	r.t.Helper()
	var reqs []proto.Request
	for _, p := range paths {
		reqs = append(reqs, proto.Request{Op: proto.OpCreate, Path: p, Data: data, ACL: openACL})
	}
	if err := r.apply(r.t.Context(), reqs); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) output(line string) string {
	r.t.Helper()
	if err := r.runLine(r.t.Context(), line); err != nil {
		r.t.Fatalf("%s: %v", line, err)
	}
	return r.out.take()
}

// randomPaths has wide, bushy and deep parts, and names that sort on both sides of a slash.
func randomPaths(random *rand.Rand, count int) []string {
	paths := []string{"/t"}
	for i := range count {
		among := [][]string{paths, paths[:min(3, len(paths))], paths[len(paths)-1:]}[random.IntN(3)]
		paths = append(paths, fmt.Sprintf("%s/a%s%d", among[random.IntN(len(among))], []string{"", "-", "é"}[random.IntN(3)], i))
	}
	return paths
}

func drawTree(children map[string][]string, at, stem string) (text string) {
	for i, child := range children[at] {
		branch, below := "├── ", "│   "
		if i == len(children[at])-1 {
			branch, below = "└── ", "    "
		}
		text += stem + branch + path.Base(child) + "\n" + drawTree(children, child, stem+below)
	}
	return text
}

func childrenFirst(children map[string][]string, at string) (paths []string) {
	for _, child := range children[at] {
		paths = append(paths, childrenFirst(children, child)...)
	}
	return append(paths, at)
}

func TestWalksKeepTheirOrderOnAnyShape(t *testing.T) { onEachServer(t, walksKeepTheirOrder) }

func walksKeepTheirOrder(t *testing.T, r *rig, m *meter) {
	for seed, count := range []int{0, 1, 40, 8 * client.MaxInFlight} {
		paths := randomPaths(rand.New(rand.NewPCG(uint64(seed), 0)), count)
		r.createAll(paths, []byte("x"))
		slices.SortFunc(paths, func(a, b string) int { return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/")) })
		children := map[string][]string{}
		for _, p := range paths {
			children[path.Dir(p)] = append(children[path.Dir(p)], p)
		}
		if r.output("ls -R /t") != strings.Join(paths, "\n")+"\n" {
			t.Errorf("ls -R of %d znodes differs", count)
		}
		if r.output("tree /t") != "/t\n"+drawTree(children, "/t", "") {
			t.Errorf("the tree of %d znodes differs", count)
		}
		if r.output("tree -d 1 /t") != "/t\n"+drawTree(map[string][]string{"/t": children["/t"]}, "/t", "") {
			t.Errorf("one level of %d znodes differs", count)
		}
		exported := r.output("export /t")

		r.output("addWatch /t")
		got, want := strings.Fields(strings.ReplaceAll(r.output("deleteall /t"), "NodeDeleted", "")), childrenFirst(children, "/t")
		if m.kind == current { // One transaction has an order of its own.
			slices.Sort(got)
			slices.Sort(want)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d znodes were deleted in another order", count)
		}
		r.output("removewatches /t")

		r.In = strings.NewReader(exported)
		if r.output("import -"); r.output("export /t") != exported {
			t.Errorf("%d znodes came back otherwise", count)
		}
		r.output("deleteall /t")
	}
}

type writerFunc func(p []byte)

func (w writerFunc) Write(p []byte) (int, error) {
	w(p)
	return len(p), nil
}

func TestExportReadsLittleAheadOfWhatItHasWritten(t *testing.T) {
	r := newRig(t)
	paths := []string{"/t"}
	for i := range 40 {
		paths = append(paths, fmt.Sprint("/t/", i))
	}
	r.createAll(paths, []byte(strings.Repeat("x", 900_000)))
	m := r.meter(current)
	var written, ahead int64
	r.Out = writerFunc(func(p []byte) {
		ahead = max(ahead, m.received.Load()-written)
		written += int64(len(p))
	})
	r.output("export /t")
	if written < 36_000_000 || ahead > 10<<20 {
		t.Errorf("it wrote %d bytes, and held up to %d", written, ahead)
	}
}

func TestSmallDirectoriesShareRoundTrips(t *testing.T) {
	r := newRig(t)
	paths := []string{"/t"}
	for i := 0; len(paths) < 4000; i++ {
		paths = append(paths, paths[i]+"/left", paths[i]+"/right")
	}
	r.createAll(paths, nil)
	m := r.meter(current)
	if lines := strings.Count(r.output("ls -R /t"), "\n"); lines != len(paths) || m.writes.Load() > 80 {
		t.Errorf("%d of %d znodes took %d writes", lines, len(paths), m.writes.Load())
	}
}

func TestWalkPassesOverZnodesThatVanish(t *testing.T) {
	r := newRig(t)
	paths := []string{"/t"}
	for i := range 6 * client.MaxInFlight {
		paths = append(paths, fmt.Sprintf("/t/%04d", i))
	}
	r.createAll(paths, nil)
	var seen []string
	err := r.link.Traverse(t.Context(), client.Traversal{Root: "/t", WithData: true}, func(n *client.Visit) (err error) {
		if seen = append(seen, n.Path); n.Depth == 0 {
			_, err = r.do(t.Context(), proto.Request{Op: proto.OpDelete, Path: paths[len(paths)-2], Version: proto.AnyVersion})
		}
		return err
	})
	if err != nil || !slices.Equal(seen, slices.Delete(paths, len(paths)-2, len(paths)-1)) {
		t.Errorf("it saw %d znodes (%v)", len(seen), err)
	}
}

func TestAnUnreadableZnodeStopsAChangeBeforeItBegins(t *testing.T) {
	onEachServer(t, anUnreadableZnodeStopsAChange)
}

func anUnreadableZnodeStopsAChange(t *testing.T, r *rig, _ *meter) {
	r.createAll(randomPaths(rand.New(rand.NewPCG(1, 0)), 4*client.MaxInFlight), nil)
	for _, hidden := range []string{"/t/0", "/t/z"} { // They come first and last.
		r.expect("create "+hidden+" x world:anyone:a", 0, "Created")
		file := filepath.Join(t.TempDir(), "earlier.json")
		if err := os.WriteFile(file, []byte("earlier"), 0o600); err != nil {
			t.Fatal(err)
		}
		before := r.link.LastZxid
		for _, line := range []string{"deleteall /t", "setAcl -R /t world:anyone:r", "export /t " + file} {
			r.expect(line, statusDenied, hidden+": permission denied")
		}
		r.expect("ls -R /t", statusDenied, hidden+"\n")
		if kept, err := os.ReadFile(file); string(kept) != "earlier" || r.link.LastZxid != before {
			t.Errorf("the file holds %.20q (%v), and %d writes were made", kept, err, r.link.LastZxid-before)
		}
		r.expect("delete "+hidden, 0, "")
	}
}

func TestShellGoesOnAfterAnInterruptedWalk(t *testing.T) {
	r := newRig(t)
	r.createAll(randomPaths(rand.New(rand.NewPCG(1, 0)), 20*client.MaxInFlight), []byte("x"))
	ctx, interrupt := context.WithCancel(t.Context())
	r.Out = writerFunc(func([]byte) { interrupt() })
	if err := r.runLine(ctx, "ls -R /t"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	r.Out = r.out
	r.expect("get /t", 0, "x\n")
}

func TestProgressKeepsToItsTerminalAndIsErased(t *testing.T) {
	r := newRig(t)
	r.expect("addauth digest super:boss", 0, "")
	r.expect("import "+sample, 0, "imported")
	var shown output
	var now time.Time
	r.now = func() time.Time {
		now = now.Add(progressInterval)
		return now
	}
	for _, c := range [][2]string{
		{"ls -R /app", "Listed 5 znodes"}, {"tree /app", "Listed 5 znodes"}, {"du /app", "Counted 5 znodes"}, {"export /app", "Exported 5 znodes"},
		{"import --overwrite " + sample, "Set the data of 5 of 5 znodes"},
	} {
		r.Progress = nil
		want := r.output(c[0])
		r.Progress = &shown
		if got, progress := r.output(c[0]), shown.take(); got != want || !strings.Contains(progress, c[1]) || !strings.HasSuffix(progress, "\r\x1b[K") {
			t.Errorf("%s printed %q, and showed %q", c[0], got, progress)
		}
	}
	r.IsTerminal = true
	if r.output("ls -R /app"); shown.take() != "" {
		t.Error("progress was mixed into a listing")
	}
	if r.output("deleteall /app"); !strings.Contains(shown.take(), "Deleted 5 of 5 znodes") {
		t.Error("deleteall showed no progress")
	}
}

// wideDirectories returns a tree whose listings outweigh what a walk reads ahead.
func wideDirectories() []string {
	paths := []string{"/t"}
	for dir := range 12 {
		paths = append(paths, fmt.Sprint("/t/", dir))
		for i := range 100 {
			paths = append(paths, fmt.Sprintf("/t/%d/%09000d", dir, i))
		}
	}
	return paths
}

func TestDeleteAllComesBackForListingsThatItHadNoRoomFor(t *testing.T) {
	r := newRig(t)
	r.createAll(wideDirectories(), nil)
	m := r.meter(withoutPages)
	r.output("deleteall /t")
	if listings := int64(12 * 100 * 9000); m.received.Load() < listings*11/10 {
		t.Errorf("it received only %d bytes, so it kept all %d of the listings", m.received.Load(), listings)
	}
	r.expect("stat /t", statusNoNode, "")
}

func TestDeleteAllReadsEachZnodeOnce(t *testing.T) {
	r := newRig(t)
	paths := randomPaths(rand.New(rand.NewPCG(1, 0)), 2000)
	r.createAll(paths, nil)
	m := r.meter(withoutPages)
	r.output("deleteall /t")
	const readAndDelete = 88 + 20 + 20 // A Stat's reply, a name in a listing, and a delete's reply.
	if got := m.received.Load() / int64(len(paths)); got > readAndDelete {
		t.Errorf("it received %d bytes for each znode", got)
	}
}
