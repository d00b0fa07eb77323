package quorum

import "github.com/paddock-zk/paddock/internal/ensemble"

// termLocker gives a replica terms that are safe for concurrent use.
type termLocker struct {
	ensemble.Replica
	peer *Peer
}

func (r termLocker) Serve(t ensemble.Term) ensemble.Service {
	return r.Replica.Serve(lockedTerm{t, r.peer})
}

// lockedTerm leaves Role and Epoch unlocked, since they are fixed by now. Only
// Flush settles, as it ends every burst of the other calls.
type lockedTerm struct {
	ensemble.Term
	peer *Peer
}

func (t lockedTerm) Propose(zxid int64, data []byte) {
	t.peer.mu.Lock()
	defer t.peer.mu.Unlock()
	t.Term.Propose(zxid, data)
}

func (t lockedTerm) Forward(req ensemble.Request) {
	t.peer.mu.Lock()
	defer t.peer.mu.Unlock()
	t.Term.Forward(req)
}

func (t lockedTerm) Sync(session int64, cxid int32, path string) {
	t.peer.mu.Lock()
	defer t.peer.mu.Unlock()
	t.Term.Sync(session, cxid, path)
}

func (t lockedTerm) Claim(s ensemble.Session) {
	t.peer.mu.Lock()
	defer t.peer.mu.Unlock()
	t.Term.Claim(s)
}

func (t lockedTerm) Flush() {
	t.peer.enter()
	defer t.peer.leave()
	t.Term.Flush()
}
