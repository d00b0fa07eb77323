package bucket

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/objectstore"
)

// Identity ties a tree to a timeline. The tree holds it in a znode, so it is
// replicated, and survives whatever the data survives.
type Identity struct {
	Version  int    `json:"version"`
	Cluster  string `json:"cluster"`
	Timeline int    `json:"timeline"`
	// ID tells apart two attempts at one timeline number.
	ID string `json:"id"`
}

// NewIdentity returns the first timeline of a new cluster.
func NewIdentity() Identity { return Identity{Cluster: newID()}.Next() }

// Next returns the identity of a fork of id.
func (id Identity) Next() Identity {
	return Identity{formatVersion, id.Cluster, id.Timeline + 1, newID()}
}

func newID() string { return strings.ToLower(rand.Text()) }

// ParseIdentity reads what [Identity.Bytes] wrote.
func ParseIdentity(text []byte) (id Identity, err error) {
	err = decode("the identity znode", text, &id)
	return id, err
}

// Bytes returns the contents of the identity znode.
func (id Identity) Bytes() []byte { return encode(id) }

// Origin says how a timeline came to be.
type Origin string

// The origins of a timeline.
const (
	FirstBoot Origin = "first-boot" // An empty server met an empty bucket.
	Adopted   Origin = "adopted"    // A server brought its history to the bucket.
	Recovered Origin = "recovered"  // A server with no history forked from the bucket.
	Operator  Origin = "operator"   // A command forked from the bucket.
)

// Timeline is the record of one unbroken history. It needs nothing from the
// timeline before it.
type Timeline struct {
	Identity
	Origin  Origin    `json:"origin"`
	Created time.Time `json:"created"`
	Base    Zxid      `json:"base"` // The zxid of its first snapshot.
	// ForkedAt is the last transaction taken from the timeline before.
	ForkedAt Zxid `json:"forkedAt,omitempty"`
	// Voters holds the ids of the ensemble. It is empty for a standalone server.
	Voters []int64 `json:"voters,omitempty"`
}

// Snapshot is an exact copy of committed state.
type Snapshot struct {
	Zxid int64
	// Write writes it in Apache's format, uncompressed.
	Write func(io.Writer) error

	lastTxn string // The fingerprint of the transaction Zxid, if it is known.
}

// Latest returns the newest timeline, or [ErrNoTimeline].
func (b *Bucket) Latest(ctx context.Context) (Timeline, error) {
	objects, err := b.store.List(ctx, timelinesFolder)
	if err != nil {
		return Timeline{}, err
	}
	latest := 0
	for _, object := range objects {
		if n, ok := parseTimelineKey(object.Key); ok {
			latest = max(latest, n)
		}
	}
	if latest == 0 {
		return Timeline{}, fmt.Errorf("%s has %w", b, ErrNoTimeline)
	}
	return b.timeline(ctx, latest)
}

// Timelines returns every timeline, oldest first, or [ErrNoTimeline].
func (b *Bucket) Timelines(ctx context.Context) ([]Timeline, error) {
	latest, err := b.Latest(ctx)
	if err != nil {
		return nil, err
	}
	return b.timelinesBetween(ctx, 1, latest, func(err error) bool { return errors.Is(err, objectstore.ErrNotFound) })
}

// timelinesBetween leaves out each record whose error canSkip accepts. Some may be
// absent: a prefix that a cluster moved to lacks the timelines from before the move.
func (b *Bucket) timelinesBetween(ctx context.Context, first int, latest Timeline, canSkip func(error) bool) (all []Timeline, err error) {
	for n := max(first, 1); n < latest.Timeline; n++ {
		if t, err := b.timeline(ctx, n); err == nil {
			all = append(all, t)
		} else if !canSkip(err) {
			return nil, err
		}
	}
	return append(all, latest), nil
}

func (b *Bucket) timeline(ctx context.Context, n int) (t Timeline, err error) {
	if err = b.getRecord(ctx, timelineKey(n), &t); err == nil && t.Timeline != n {
		err = fmt.Errorf("%w: %s describes timeline %d", ErrDamaged, timelineKey(n), t.Timeline)
	}
	return t, err
}

// Create begins t from base. The conditional write of t's record is the only
// commit point: if another timeline took the number, Create returns
// [objectstore.ErrExists] and has changed nothing that counts. Where
// [Bucket.Probe] reports false, two that create at once can both succeed.
func (b *Bucket) Create(ctx context.Context, t Timeline, base Snapshot) error {
	if err := b.checkUnused(ctx, t.Timeline); err != nil {
		return err
	}
	t.Base, t.Created = Zxid(base.Zxid), clock.Now().UTC()
	packed, err := b.packSnapshot(forkEncoders, t.Identity, base)
	if err != nil {
		return err
	}
	defer packed.Close()
	if err := b.put(ctx, packed); err != nil {
		return err
	}
	createErr := b.putIfAbsent(ctx, t)
	// A lost reply can hide a success, even behind ErrExists. Reading back also
	// catches most races on a store that ignores the condition.
	switch stored, err := b.timeline(ctx, t.Timeline); {
	case err != nil:
		return errors.Join(createErr, err)
	case stored.ID != t.ID:
		return fmt.Errorf("another server created %s first: %w", timelineKey(t.Timeline), objectstore.ErrExists)
	}
	return nil
}

// putIfAbsent writes t's record unless there is one. On a store without
// conditional writes, it can still replace a record that appears after its read.
func (b *Bucket) putIfAbsent(ctx context.Context, t Timeline) error {
	if _, err := b.timeline(ctx, t.Timeline); !errors.Is(err, objectstore.ErrNotFound) {
		return err
	}
	err := b.store.Create(ctx, timelineKey(t.Timeline), encode(t))
	if errors.Is(err, errors.ErrUnsupported) {
		return b.putRecord(ctx, timelineKey(t.Timeline), t)
	}
	return err
}

// checkUnused refuses to mix a new history into one whose record has gone.
func (b *Bucket) checkUnused(ctx context.Context, n int) error {
	objects, err := b.store.List(ctx, folder(n))
	// A failed attempt leaves its base, under an id of its own.
	used := slices.IndexFunc(objects, func(o objectstore.Object) bool { return !strings.HasPrefix(o.Key, snapshotFolder(n)) })
	if err != nil || used < 0 {
		return err
	}
	if _, err := b.timeline(ctx, n); !errors.Is(err, objectstore.ErrNotFound) {
		return err // If there is a record, the conditional write will settle whose it is.
	}
	return fmt.Errorf("%w: %s has %s but not %s: put that record back, or delete the folder %s",
		ErrDamaged, b, objects[used].Key, timelineKey(n), folder(n))
}

// CheckNotSuperseded returns [ErrSuperseded] if latest has replaced id's timeline.
func (b *Bucket) CheckNotSuperseded(id Identity, latest Timeline) error {
	if latest.Cluster != id.Cluster || latest.Timeline <= id.Timeline {
		return nil
	}
	return fmt.Errorf("%w: %s has timeline %d, and this server is on %d", ErrSuperseded, b, latest.Timeline, id.Timeline)
}
