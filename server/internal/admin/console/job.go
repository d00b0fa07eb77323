package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/server/internal/admin"
)

// This file runs the long readings of the bucket. A job lasts only as long as the request
// that it is for, so to hang up is to cancel it, and its result goes to nobody else.

const (
	jobDeadline   = 10 * time.Minute
	progressEvery = 250 * time.Millisecond

	// A job rests after each workSlice, for as long again. It keeps up to two goroutines busy,
	// which thus take one core between them.
	workSlice = 2 * time.Millisecond
	maxRest   = 50 * time.Millisecond // A long slice was mostly a wait for the store.
)

var (
	errJobTooLong = admin.Refuse(http.StatusGatewayTimeout, "too-slow",
		fmt.Sprintf("it was stopped after %.0f minutes; use paddock shell --at or paddock log, which have no limit", jobDeadline.Minutes()))
	errClosing = admin.Refuse(http.StatusServiceUnavailable, "not-serving", "it is stopping")
)

type progress struct {
	// Stage is waiting, finding or reading.
	Stage string `json:"stage"`
	Done  int64  `json:"done"`
	Total int64  `json:"total"` // 0 if it is not known.
}

type job struct {
	ctx      context.Context
	stop     context.CancelCauseFunc
	newest   bucket.Timeline
	progress atomic.Pointer[progress]

	resting sync.Mutex
	rested  time.Time
}

func (j *job) report(done, total int64) { j.progress.Store(&progress{"reading", done, total}) }

// pace is to be called often. It fails once the job has been stopped.
func (j *job) pace() error {
	j.resting.Lock()
	defer j.resting.Unlock()
	if worked := time.Since(j.rested); worked >= workSlice {
		_ = base.Sleep(j.ctx, min(worked, maxRest)) // It fails only as the context does.
		j.rested = time.Now()
	}
	return j.ctx.Err()
}

// runJob waits until no other job runs, and then runs work.
func (r *request) runJob(work func(*job) error) error {
	timed, cancel := context.WithTimeoutCause(r.http.Context(), jobDeadline, errJobTooLong)
	defer cancel()
	j := new(job)
	j.ctx, j.stop = context.WithCancelCause(timed)
	defer context.AfterFunc(r.life, func() { j.stop(errClosing) })()
	j.progress.Store(&progress{Stage: "waiting"})
	r.reply.allow(jobDeadline + r.Config.Admin.IdleTimeout)

	var telling sync.WaitGroup
	defer telling.Wait()
	defer j.stop(nil)
	telling.Go(func() { base.Every(j.ctx, progressEvery, func() { r.reply.tell(*j.progress.Load()) }) })

	if r.working.Acquire(j.ctx, 1) != nil {
		return context.Cause(j.ctx)
	}
	defer r.working.Release(1)
	j.progress.Store(&progress{Stage: "finding"})
	var err error
	if j.newest, err = r.ownTimeline(j.ctx); err == nil {
		j.rested = time.Now()
		err = work(j)
	}
	if cause := context.Cause(j.ctx); err != nil && cause != nil { // The reader may have taken the stop for damage.
		return cause
	}
	return r.explain(err)
}

// ownTimeline returns the bucket's newest. This server's superuser has no right to another cluster's.
func (r *request) ownTimeline(ctx context.Context) (bucket.Timeline, error) {
	newest, err := r.Bucket.Latest(ctx)
	if err == nil && !r.isOwn(newest) {
		err = errOtherCluster
	}
	return newest, err
}

func (r *request) explain(err error) error {
	_, isRefusal := errors.AsType[admin.Refusal](err)
	switch {
	case err == nil || isRefusal:
		return err
	case errors.Is(err, bucket.ErrNoPoint), errors.Is(err, bucket.ErrNoTimeline):
		return admin.Refuse(http.StatusNotFound, "no-point", err.Error())
	case errors.Is(err, bucket.ErrDamaged):
		return admin.Refuse(http.StatusBadGateway, "bucket-failed", err.Error())
	}
	r.Log.Warn("the console cannot read the bucket", "error", err)
	return admin.Refuse(http.StatusBadGateway, "bucket-failed", health.FaultOf(err).Problem())
}

// stopJobs returns once none uses the bucket, and lets no other begin.
func (c *Console) stopJobs() {
	c.end()
	_ = c.working.Acquire(context.Background(), 1) // It fails only as the context does.
	c.past.drop()
}
