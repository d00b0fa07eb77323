package status

import (
	"fmt"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/server/internal/auth"
)

// A list of connections, sessions or watches holds an index of them until its reader has taken
// all of it. So only a few are under way at once, whatever the number of callers.
const (
	maxLists = 4
	// maxPages is for answers of up to a few megabytes.
	maxPages = 32
	// longestListWait leaves a word half of the default time for a handshake.
	longestListWait = 5 * time.Second
)

type listTurns struct {
	once  sync.Once
	taken chan struct{}
}

// ListKind says which lists share their turns. Monitors poll the connections, so those wait for no list of paths, which a client can make huge.
type ListKind int

// The kinds of list.
const (
	ConnectionList ListKind = iota
	PathList
	listKinds
)

// BeginList waits for a turn to make and send a list.
func (r *Reporter) BeginList(kind ListKind) (end func(), err error) {
	return r.lists[kind].take(maxLists, "lists")
}

// BeginPage waits for a turn to make and send an answer of the console's, or of top's. A superuser
// needs none, so that slow readers cannot keep the operator from finding them.
func (r *Reporter) BeginPage(who *auth.Principal) (end func(), err error) {
	if who.IsSuper() {
		return func() {}, nil
	}
	return r.pages.take(maxPages, "answers")
}

func (turns *listTurns) take(most int, what string) (end func(), err error) {
	turns.once.Do(func() { turns.taken = make(chan struct{}, most) })
	select {
	case turns.taken <- struct{}{}:
		return func() { <-turns.taken }, nil
	case <-time.After(longestListWait):
		return func() {}, fmt.Errorf("%d other %s are still being sent; try again, or find out who reads them so slowly", most, what)
	}
}
