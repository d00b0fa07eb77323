package member

import (
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/shipping"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

// rebuild frees the tree, and then puts load's in its place. The caller has ended read-only mode.
func (m *Member) rebuild(load func() (*tree.Tree, error)) error {
	if m.dropHeld(); m.Shipping != nil {
		m.Shipping.BeginTerm(shipping.Term{}) // The last term, and its turn to ship, hold the tree too.
	}
	size := m.State.Size()
	return m.State.Rebuild(func(isOldFreed func() bool) (*tree.Tree, error) {
		if !storage.AwaitFreed(size, isOldFreed) {
			m.Log.Info("the old tree is still in use, so it stays in memory while the next one is loaded")
		}
		t, err := load()
		if err != nil {
			m.failed.Store(true) // At once, or read-only mode could serve the empty tree.
		}
		return t, err
	})
}
