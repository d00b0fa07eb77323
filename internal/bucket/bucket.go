// Package bucket keeps a server's history in a bucket, and brings it back.
//
//	timelines/<n>.json                     a timeline's record: one unbroken history
//	<n>/heartbeat.json                     "complete up to this zxid at this time"
//	<n>/snapshots/<zxid>-<id>.zst          a snapshot; the first is the timeline's base
//	<n>/logs/<after-zxid>-<last-zxid>.zst  a segment of the log
//	init.json, retired.json                an operator's markers
//	probes/<name>.json                     a server's test of its access
//
// The files are grouped by the first word of their names:
//
//	format   the keys, the JSON records, and the objects, each led by a label
//	fork     [Bucket.Fork] begins a timeline from a tree
//	shipper  a [Shipper] uploads, merges, purges, verifies and repairs; [Flush] waits for it
//	restore  [Bucket.Restore] loads a route: a snapshot, then the segments after it
//	verify   [Bucket.Verify] replays a timeline, to find gaps and damage
//	history  [Bucket.Status], [Bucket.History] and [Bucket.ReadLog] show what is there
//	purge    [Bucket.Purge] lists and deletes; the rules are in package purge
//	probe    [Bucket.Probe] tests access to the store
//
// Invariants: only committed history is stored. Objects never change, except the
// heartbeat, so the listing is the index and overlaps do no harm. Creating a
// timeline's record is the one conditional write. An error never means "empty".
// Every reader is safe beside a running shipper.
package bucket

import (
	"errors"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/objectstore"
)

// formatVersion is in every record and object.
const formatVersion = 1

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
	store    objectstore.Store
	spoolDir vfs.Dir
}

// New returns the bucket in store. Objects are compressed into unnamed files
// in spoolDir before they are uploaded.
func New(store objectstore.Store, spoolDir string) *Bucket {
	return NewOn(store, vfs.SpoolDir(spoolDir))
}

// NewOn is [New] for package server, whose disk may be a test's.
func NewOn(store objectstore.Store, spoolDir vfs.Dir) *Bucket { return &Bucket{store, spoolDir} }

// String returns the bucket's URL.
func (b *Bucket) String() string { return b.store.String() }
