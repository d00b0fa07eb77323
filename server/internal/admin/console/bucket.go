package console

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/admin"
)

const (
	// A store bills each call, and a tab can stay open for weeks.
	historyTTL     = time.Minute
	historyTimeout = 20 * time.Second
)

var (
	errNoBucket     = admin.Refuse(http.StatusNotFound, "no-bucket", "the data lives only on the servers' disks; set bucket.url to ship it")
	errOtherCluster = admin.Refuse(http.StatusConflict, "other-cluster", "nothing of this cluster is shipped there; correct bucket.url, or set it to an empty prefix")
)

func (r *request) identity() bucket.Identity {
	return bucket.StampOf(r.serving.State().Data(tree.IdentityPath)).Identity
}

func (r *request) isOwn(t bucket.Timeline) bool { return t.Cluster == r.identity().Cluster }

// bucketKey changes with a fork, and when shipping begins, fails or recovers.
func (r *request) bucketKey() (key [2]string) {
	if key[0] = r.identity().ID; r.Replica != nil {
		key[1] = r.describeReplica().Problem
	} else if shipped := r.Shipped(0); shipped != nil {
		key[1] = shipped.State
	}
	return key
}

type bucketReading struct {
	history bucket.History // After a failure, the last that was read.
	at      time.Time
	fault   health.Fault
}

type bucketView struct {
	Bucket    string         `json:"bucket"`
	AsOf      time.Time      `json:"asOf"`
	Retired   bool           `json:"retired"`
	Timelines []timelineView `json:"timelines"`
}

type timelineView struct {
	Timeline int           `json:"timeline"`
	Origin   bucket.Origin `json:"origin"`
	Created  time.Time     `json:"created"`
	Base     bucket.Zxid   `json:"base"`
	ForkedAt bucket.Zxid   `json:"forkedAt,omitempty"`
	// Last is the last zxid that it is known to have had, even if that is gone.
	Last            bucket.Zxid    `json:"last"`
	Restorable      []bucket.Range `json:"restorable"`
	NewestSnapshots []bucket.Point `json:"newestSnapshots"`
	Snapshots       int            `json:"snapshots"`
	Segments        int            `json:"segments"`
	Bytes           int64          `json:"bytes"`
}

func (r *request) bucket() (any, error) {
	if r.Bucket == nil {
		return nil, errNoBucket
	}
	reading := r.history.get(r.bucketKey(), r.readBucket)
	if reading.fault != "" {
		return nil, admin.Refuse(http.StatusBadGateway, "bucket-failed", reading.fault.Problem())
	}
	if n := len(reading.history); n > 0 && !r.isOwn(reading.history[n-1].Timeline) {
		return nil, errOtherCluster
	}
	view := bucketView{Bucket: r.Bucket.String(), AsOf: reading.at, Timelines: []timelineView{}}
	for _, s := range reading.history {
		t := s.Timeline
		view.Retired = s.Retired
		view.Timelines = append(view.Timelines, timelineView{
			Timeline: t.Timeline, Origin: t.Origin, Created: t.Created, Base: t.Base, ForkedAt: t.ForkedAt,
			Last: max(t.Base, s.Tip.Zxid, s.Heartbeat.Zxid), Restorable: s.Restorable, NewestSnapshots: s.NewestSnapshots,
			Snapshots: s.Snapshots, Segments: s.Segments, Bytes: s.Bytes,
		})
	}
	return view, nil
}

func (r *request) readBucket(stale bucketReading) (bucketReading, time.Duration) {
	// Other viewers share the result, so this one's leaving must not cut it short.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.http.Context()), historyTimeout)
	defer cancel()
	history, err := r.Bucket.History(ctx, stale.history)
	if err != nil && !errors.Is(err, bucket.ErrNoTimeline) {
		r.Log.Warn("the console cannot read the bucket", "error", err)
		return bucketReading{history: stale.history, fault: health.FaultOf(err)}, historyTTL
	}
	return bucketReading{history: history, at: clock.Now().UTC()}, historyTTL
}
