// Package bucket keeps a server's history in a bucket, and brings it back.
//
//	owners/<number>.json                       a claim: who may write, and how far it has come; or a notice
//	timelines/<n>.json                         a timeline's record: one unbroken history
//	<n>/snapshots/<zxid>-<id>-<writer>.zst     a snapshot; the first is the timeline's base
//	<n>/logs/<after>-<last>-<writer>.zst       a segment of the log
//	<n>/slots/<after>-<number>-<writer>.zst    a segment that clients waited for; or a fence
//	<n>/index/<after>-<last>-<writer>-<id>.idx which blocks of some segments touch a path
//	<n>/heartbeat.json                         in place of a claim, while a member could not read one
//	init.json, retired.json                    an operator's markers
//	probes/<name>.json                         a server's test of its access
//
// The files are grouped by the first word of their names:
//
//	format   the keys, the JSON records, the terms, and the objects, each led by a label
//	owner    how the bucket changes hands, and the evidence that its owner has stopped
//	fork     [Bucket.Fork] begins a timeline from a tree
//	shipper  a [Shipper] claims, uploads, merges, purges, verifies and heals; [Flush] waits for it
//	restore  [Bucket.Restore] loads a route: a snapshot, then the segments after it
//	follow   a [Follower] is a restore that goes on as the timeline grows
//	verify   [Bucket.Verify] replays a timeline, to find gaps and damage
//	history  [Bucket.Status], [Bucket.History] and [Bucket.ReadLog] show what is there; [Bucket.ReadDiff] is for a learner
//	index    lets [Bucket.ReadVersions] fetch only the blocks that touch a znode; no answer depends on it
//	purge    [Bucket.Purge] lists and deletes; the rules are in package purge
//	probe    [Bucket.Probe] tests access to the store, and [Bucket.CheckStore] all that it must do
//
// Invariants: only committed history is stored. The newest claim says which objects
// count, and nothing counts that a writer adds after it was replaced. Only a claim's
// heartbeat ever changes, so the listing says what there is, and overlaps do no harm. An
// error never means "empty". Every reader is safe beside a running shipper.
package bucket

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/vnet"
	"github.com/paddock-zk/paddock/objectstore"
)

// Each record and label has the lowest version that can read it.
const (
	// unownedVersion is that of a bucket without claims. It is written while some member could read no other.
	unownedVersion = 1
	formatVersion  = 2
)

var (
	// ErrNoTimeline means that the bucket was listed and has no timeline.
	ErrNoTimeline = errors.New("no timeline")
	// ErrDamaged means that the bucket answered, but not with what was stored.
	ErrDamaged = objectstore.ErrDamaged
	// ErrTooNew means that a later release wrote in a format unknown to this one.
	ErrTooNew = errors.New("written by a later Paddock")
)

// Bucket is a bucket, or one prefix of it. It is safe for concurrent use.
type Bucket struct {
	// AskAt sends [AskWord] to an address and returns the answer. A simulation replaces it.
	AskAt func(ctx context.Context, address string) (string, error)

	store         *hedgedStore
	spoolDir      vfs.Dir
	watch         watch
	sizes         indexSizes
	isConditional atomic.Pointer[bool] // What the last probe found.
}

// New returns the bucket in store. Objects are compressed into unnamed files
// in spoolDir before they are uploaded.
func New(store objectstore.Store, spoolDir string) *Bucket {
	return NewOn(store, vfs.SpoolDir(spoolDir))
}

// NewOn is [New] for package server, whose disk may be a test's.
func NewOn(store objectstore.Store, spoolDir vfs.Dir) *Bucket {
	b := &Bucket{AskAt: AskOver(vnet.Network{}), store: &hedgedStore{Store: store}, spoolDir: spoolDir, sizes: usualSizes}
	if !strings.HasPrefix(store.String(), "file:") { // A directory has no limit on a key.
		b.store.pacer = pacer{gap: keyGap, written: map[string]time.Time{}}
	}
	return b
}

// Advice returns what the store's driver has noticed that an operator should act on.
func (b *Bucket) Advice() []string { return objectstore.AdviceOf(b.store.Store) }

// Wait returns once the requests that were hedged and cancelled have ended. No other call may be under way.
func (b *Bucket) Wait() { b.store.running.Wait() }

// String returns the bucket's URL.
func (b *Bucket) String() string { return b.store.String() }
