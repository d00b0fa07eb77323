package member

import (
	"runtime/debug"
	"time"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/shipping"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

const (
	// smallTree is the size up to which a tree is left to the collector's usual pace.
	smallTree = 1 << 20
	// freeWithin is how long the last term's connections and uploads have to let go of its tree.
	freeWithin, freeEvery = time.Second, 10 * time.Millisecond
)

// rebuild frees the tree, and then puts load's in its place. The caller has ended read-only mode.
func (m *Member) rebuild(load func() (*tree.Tree, error)) error {
	if m.dropHeld(); m.Shipping != nil {
		m.Shipping.BeginTerm(shipping.Term{}) // The last term, and its turn to ship, hold the tree too.
	}
	isLarge := storage.SnapshotBytes(m.State.Size()) > smallTree
	return m.State.Rebuild(func(isOldFreed func() bool) (*tree.Tree, error) {
		for began := time.Now(); isLarge; time.Sleep(freeEvery) {
			if debug.FreeOSMemory(); isOldFreed() {
				break
			} else if time.Since(began) > freeWithin {
				m.Log.Info("the old tree is still in use, so it stays in memory while the next one is loaded")
				break
			}
		}
		t, err := load()
		if err != nil {
			m.failed.Store(true) // At once, or read-only mode could serve the empty tree.
		}
		return t, err
	})
}
