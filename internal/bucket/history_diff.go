package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/wal"
)

// DiffRequest asks for the beginning of a DIFF, which a leader's logs lack.
type DiffRequest struct {
	// Stamp is the leader's.
	Stamp Stamp
	// Theirs is where the learner's log ends, and Join a later transaction from the leader's own log.
	Theirs int64
	Join   wal.Record
	// MaxBytes bounds the transactions. Past it, the error is [ensemble.ErrLongDiff].
	MaxBytes int64
}

// ReadDiff passes on the transactions after Theirs, up to and including Join, and returns the one that they follow.
// They count only if it succeeds. Their objects have then been verified, the last of them is the leader's
// own Join, and no label names a term that is not the leader's.
func (b *Bucket) ReadDiff(ctx context.Context, request DiffRequest, add func(wal.Record) error) (base wal.Record, err error) {
	t, err := b.Latest(ctx)
	if err != nil {
		return nil, err
	} else if t.ID != request.Stamp.ID {
		return nil, fmt.Errorf("the newest timeline in %s is not this server's", b)
	}
	v, err := b.view(ctx, t)
	if err != nil {
		return nil, err
	}
	r := &diffReader{timelineView: v, DiffRequest: request, add: add, reached: request.Theirs - 1}
	if err = v.try(ctx, func() error { return r.read(ctx) }); errors.Is(err, errNoRoute) {
		err = fmt.Errorf("%s lacks some of the transactions from %s to %s%s", v, Zxid(r.Theirs), Zxid(r.Join.Zxid()), causes(v.unusable))
	}
	return r.base, err
}

// diffReader goes on from what it has passed on, if a merge changes the route.
type diffReader struct {
	*timelineView
	DiffRequest
	add func(wal.Record) error

	base         wal.Record
	reached      int64
	isUnverified bool // An object has been read in part.
}

// errNoBase means that the first segment has no transaction at or before the learner's last.
var errNoBase = errors.New("the base is in an earlier segment")

func (r *diffReader) read(ctx context.Context) error {
	if r.isUnverified { // What has been passed on cannot be taken back.
		return errNoRoute
	}
	route := cutAt(r.usable.onward(r.reached), r.Join.Zxid())
	if len(route) == 0 || reach(route) < r.Join.Zxid() {
		return errNoRoute
	}
	// Only a part of the first and the last is needed. Compression hides the rest of the size, so visit counts too.
	if len(route) > 2 && totalSize(route[1:len(route)-1]) > r.MaxBytes {
		return ensemble.ErrLongDiff
	}
	var refusal error // It must not be taken for damage to the object.
	err := r.fetch(ctx, download{
		route: route,
		consume: func(o objectInfo, contents io.Reader) error {
			if r.isUnverified = true; r.base == nil { // It may be earlier than the learner's last.
				r.reached = o.after
			}
			return eachRecord(contents, r.reached, min(o.last, r.Join.Zxid()), func(record wal.Record) (bool, error) {
				refusal = r.visit(record)
				return true, refusal
			})
		},
		verified: func(o objectInfo, l label) error {
			if r.isUnverified = false; r.Stamp.Terms.exclude(l) {
				return fmt.Errorf("%s is from a term that this server does not know", o.key)
			}
			return nil
		},
	})
	if errors.Is(refusal, errNoBase) { // The learner's log goes on past the end of an epoch.
		r.Theirs, r.reached, r.isUnverified = route[0].after, route[0].after-1, false
		return r.read(ctx)
	} else if refusal != nil {
		return refusal
	}
	return err
}

func (r *diffReader) visit(record wal.Record) error {
	z, last := record.Zxid(), r.reached
	r.reached = z
	switch {
	case z <= r.Theirs:
		r.base = append(r.base[:0], record...)
		return nil
	case r.base == nil:
		return errNoBase
	case !zxid.Follows(last, z):
		return fmt.Errorf("%s goes from %s to %s", r, Zxid(last), Zxid(z))
	case z >= r.Join.Zxid() && fingerprint(record) != fingerprint(r.Join):
		return fmt.Errorf("%s does not have this server's transaction %s", r, Zxid(r.Join.Zxid()))
	}
	if r.MaxBytes -= int64(len(record)); r.MaxBytes < 0 {
		return ensemble.ErrLongDiff
	}
	return r.add(record)
}
