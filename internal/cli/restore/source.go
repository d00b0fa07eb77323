package restore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli/txlog"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/wal"
)

const progressInterval = time.Second

// source is the point that a job restores, and what surrounds it.
type source struct {
	Job
	bucket.RestorePlan
	history history
	cluster string // Empty for files that have never had a bucket.

	// With Files, timeline has only its number, and the others are unset.
	timeline, newest bucket.Timeline
	beat             bucket.Heartbeat // The newest timeline's.
}

func (j Job) find(ctx context.Context) (s *source, err error) {
	if err := j.Target.CheckNotFuture(); err != nil {
		return nil, err
	}
	s = &source{Job: j}
	if j.Files != nil {
		return s, s.findInFiles(ctx)
	}
	if s.newest, err = j.From.Latest(ctx); err != nil {
		return nil, err
	}
	if s.beat, err = j.From.Heartbeat(ctx, s.newest); err != nil {
		return nil, err
	}
	if j.Timeline != 0 {
		s.timeline, err = j.From.FindTimeline(ctx, j.Timeline)
	} else {
		s.timeline, err = j.From.TimelineAt(ctx, s.newest, j.Target)
	}
	if err != nil {
		return nil, err
	}
	s.history, s.cluster = bucketHistory{j.From, s.timeline}, s.timeline.Cluster
	s.RestorePlan, err = j.From.PlanRestore(ctx, s.timeline, j.Target)
	return s, err
}

func (s *source) describe(ctx context.Context, plan *table) error {
	n := s.timeline.Timeline
	plan.add("From", "%s", s.history)
	around := neighbours{point: s.Point.Zxid}
	if err := s.history.ReadLog(ctx, s.Point.Zxid, &around); err != nil {
		return err
	}
	plan.add("Up to", "%s at %s%s", s.Point.Zxid, base.FormatTime(s.Point.Time), around.last)
	switch point, tip := int64(s.Point.Zxid), int64(s.Tip); {
	case point == tip && s.Files != nil:
		plan.add("Left behind", "nothing that these files hold")
	case point == tip && n == s.newest.Timeline:
		plan.add("Left behind", "nothing that the bucket holds")
	case point == tip:
		plan.add("Left behind", "nothing of timeline %d", n)
	case zxid.Epoch(point) == zxid.Epoch(tip):
		plan.add("Left behind", "%s, up to %s", count(int(tip-point), "transaction"), s.Tip)
	default:
		plan.add("Left behind", "the later transactions, up to %s", s.Tip)
	}
	if around.next != "" {
		plan.add("", "the first is %s", around.next)
	}
	notes, err := s.doubts(ctx)
	if err != nil {
		return err
	}
	for _, note := range notes {
		plan.add("Note", "%s", note)
	}
	if s.Files != nil {
		plan.add("Note", "a server's log can end in writes that were never committed or acknowledged")
		return nil
	}
	if n != s.newest.Timeline {
		plan.add("", "all of the later timelines, up to %d, which began at %s", s.newest.Timeline, base.FormatTime(s.newest.Created))
	} else if s.Point.Zxid == s.Tip && !s.beat.Sealed {
		plan.add("", "any later write that was not shipped; the heartbeat vouches for all up to %s", base.FormatTime(s.beat.Time))
	}
	plan.add("To fetch", "%s: the snapshot at %s and %s", humanize.IBytes(uint64(s.Bytes)), s.Snapshot, count(s.Segments, "log segment"))
	return nil
}

// doubts leaves out the other timelines if the operator has chosen one.
func (s *source) doubts(ctx context.Context) (notes []string, err error) {
	if s.Files == nil && s.Timeline == 0 {
		return s.From.Doubts(ctx, s.timeline, s.Target, s.Point)
	}
	return s.Target.DoubtsInLog(s.Point, func(from bucket.Zxid, h bucket.LogHandler) error { return s.history.ReadLog(ctx, from, h) })
}

func (s *source) tellDoubts(ctx context.Context) error {
	notes, err := s.doubts(ctx)
	for _, note := range notes {
		fmt.Fprintln(s.Prompt, "Note:", note)
	}
	return err
}

// neighbours describes the transactions on both sides of a restore's point, so
// that the operator sees where the cut falls. Either may be unreadable.
type neighbours struct {
	point      bucket.Zxid
	last, next string
}

func (n *neighbours) Record(record wal.Record) bool {
	entry, err := txlog.Decode(record, false)
	if err != nil {
		return false
	}
	actions := entry.Actions()
	if len(actions) > 1 {
		actions[0] += fmt.Sprintf(", and %d more", len(actions)-1)
	}
	if bucket.Zxid(entry.Zxid) == n.point {
		n.last = " (" + actions[0] + ")"
		return true
	}
	n.next = fmt.Sprintf("%s at %s (%s)", entry.Zxid, base.FormatTime(entry.Time), actions[0])
	return false
}

func (n *neighbours) Gap(_, last bucket.Zxid, _ error) bool { return last <= n.point }

// load fetches the tree. A restore to the tip takes what has come since the plan.
func (s *source) load(ctx context.Context) (*tree.Tree, error) {
	if s.Files != nil {
		return s.loadFiles(ctx)
	}
	return s.fetch(ctx, &passer{})
}

func (s *source) fetch(ctx context.Context, loader *passer) (*tree.Tree, error) {
	reported := time.Now()
	var fetched int64
	options := bucket.RestoreOptions{Progress: func(done, total int64) {
		fetched = done
		if time.Since(reported) >= progressInterval {
			reported = time.Now()
			fmt.Fprintf(s.Prompt, "Fetched %s of %s\n", humanize.IBytes(uint64(done)), humanize.IBytes(uint64(total)))
		}
	}}
	if s.Target.Zxid != 0 || !s.Target.Time.IsZero() {
		options.To = s.Point.Zxid
	}
	reached, err := s.From.RestoreWith(ctx, s.timeline, loader, options)
	if err != nil {
		return nil, unchanged(err)
	}
	loader.WaiveDigest() // By running this command, the operator accepts a wrong digest.
	if err := loader.Finish(s.TrustFuzzy, s.Log); err != nil {
		return nil, err
	}
	if reached.Zxid != s.Point.Zxid { // Otherwise the plan's time is the transaction's, and this may be a snapshot's.
		s.Point = reached
	}
	fmt.Fprintf(s.Prompt, "Fetched and verified %s: %s\n", humanize.IBytes(uint64(fetched)), count(loader.Tree.Size().Nodes, "znode"))
	return loader.Tree, nil
}

// loadFork is load for the start of a new history, with the given membership. It
// also returns the latest zxid that clients may have seen, for [bucket.CutTree].
func (s *source) loadFork(ctx context.Context, membership string) (t *tree.Tree, seen int64, err error) {
	if t, err = s.load(ctx); err != nil {
		return nil, 0, err
	}
	var report table
	if err := errors.Join(s.raiseCounters(ctx, t, &report), report.write(s.Out)); err != nil {
		return nil, 0, err
	}
	// Clients have seen the newest timeline, whichever one is restored.
	tip, err := s.From.Tip(ctx, s.newest)
	if err != nil {
		return nil, 0, unchanged(err)
	}
	setMembership(t, membership)
	return t, int64(tip), nil
}

func setMembership(t *tree.Tree, membership string) {
	if string(t.Get(tree.ConfigPath).Data) != membership {
		t.SetConfig(membership, 0, time.Now().UnixMilli())
	}
}

// unchanged explains a failure to read. Those about a bucket's contents name their own remedy.
func unchanged(err error) error {
	if errors.Is(err, bucket.ErrDamaged) || errors.Is(err, bucket.ErrNoPoint) {
		return err
	}
	return fmt.Errorf("%w; nothing was changed: run the command again", err)
}

func count(n int, noun string) string { return english.Plural(n, noun, "") }
