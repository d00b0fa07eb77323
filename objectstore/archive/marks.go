package archive

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/clock"
	"github.com/paddock-zk/paddock/objectstore"
)

// ErrNotEmpty means that a prefix holds something already.
var ErrNotEmpty = errors.New("the prefix is not empty")

type operatorMark struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
}

// CheckEmpty returns nil only if a successful listing shows that a new cluster
// can start here. It also reports whether [Archive.Init] has been run.
func (a *Archive) CheckEmpty(ctx context.Context) (initialised bool, err error) {
	objects, err := a.store.List(ctx, "")
	for _, object := range objects {
		// A first boot that was cut short leaves a base with no client's data.
		zxid, _, isBase := parseSnapshotKey(1, object.Key)
		if object.Key == initKey {
			initialised = true
		} else if !isProbeKey(object.Key) && (!isBase || zxid > 1) {
			return false, fmt.Errorf("%w: %s holds %q; give each cluster an empty prefix of its own in bucket.url",
				ErrNotEmpty, a, object.Key)
		}
	}
	return initialised, err
}

// Init marks an empty prefix as meant for a new cluster.
func (a *Archive) Init(ctx context.Context) error {
	if _, err := a.CheckEmpty(ctx); err != nil {
		return err
	}
	return a.putRecord(ctx, initKey, operatorMark{formatVersion, clock.Now().UTC()})
}

// Retire marks the archive as one that no server may restore from by itself.
// Deleting [RetiredKey] takes the mark back.
func (a *Archive) Retire(ctx context.Context) error {
	if _, err := a.Latest(ctx); err != nil {
		return err
	}
	return a.putRecord(ctx, RetiredKey, operatorMark{formatVersion, clock.Now().UTC()})
}

// IsRetired reports whether [Archive.Retire] has been run.
func (a *Archive) IsRetired(ctx context.Context) (bool, error) {
	err := a.getRecord(ctx, RetiredKey, &operatorMark{})
	if errors.Is(err, objectstore.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}
