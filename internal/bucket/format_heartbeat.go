package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/objectstore"
)

// Heartbeat says how complete a timeline is.
type Heartbeat struct {
	Version int `json:"version"`
	// The bucket held everything committed by Time, which was all up to Zxid.
	Zxid Zxid      `json:"zxid"`
	Time time.Time `json:"time"`
	// Written moves with every beat, even while shipping is stuck.
	Written    time.Time `json:"written"`
	IntervalMs int64     `json:"intervalMs"`
	// Sealed says that the server stopped cleanly, with nothing left to ship.
	Sealed bool `json:"sealed"`
	// Voters is the ensemble as it is now, which its timeline's record may not show.
	Voters []int64 `json:"voters,omitempty"`
	// Members is the text of /zookeeper/config, if a reconfig can change that.
	Members string `json:"members,omitempty"`
}

// clockSlack allows for a slow upload, and for clocks that differ a little.
const clockSlack = 5 * time.Second

// Timeout is two of the writer's intervals, in which a running server beats again.
// Fallback is the interval for a heartbeat that was made up from a timeline's record.
func (h Heartbeat) Timeout(fallback time.Duration) time.Duration {
	return 2 * cmp.Or(time.Duration(h.IntervalMs)*time.Millisecond, fallback)
}

// IsLive reports whether a server seems to be writing heartbeats now. It compares
// two machines' clocks, so false does not prove that the server has stopped.
func (h Heartbeat) IsLive(fallback time.Duration) bool {
	timeout := h.Timeout(fallback)
	return !h.Sealed && timeout > 0 && clock.Since(h.Written) <= timeout+clockSlack
}

// Heartbeat returns t's last heartbeat. Before the first, it makes one up from t's record.
func (b *Bucket) Heartbeat(ctx context.Context, t Timeline) (beat Heartbeat, err error) {
	err = b.getRecord(ctx, heartbeatKey(t.Timeline), &beat)
	if errors.Is(err, objectstore.ErrNotFound) {
		return Heartbeat{Version: formatVersion, Zxid: t.Base, Time: t.Created, Written: t.Created, Voters: t.Voters}, nil
	}
	if errors.Is(err, ErrDamaged) {
		err = fmt.Errorf("%w: it holds no znodes, so if no server is running, delete it", err)
	}
	return beat, err
}

// SealBase records that no server writes to t, which ends at its base. Call it
// only for a timeline that an [Operator] has just made.
func (b *Bucket) SealBase(ctx context.Context, t Timeline) error {
	now := clock.Now().UTC()
	beat := Heartbeat{Version: formatVersion, Zxid: t.Base, Time: now, Written: now, Sealed: true, Voters: t.Voters}
	if err := b.putRecord(ctx, heartbeatKey(t.Timeline), beat); err != nil {
		return fmt.Errorf("seal timeline %d: %w", t.Timeline, err)
	}
	return nil
}
