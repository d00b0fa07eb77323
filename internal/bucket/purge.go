package bucket

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/purge"
)

// Retention says what a purge keeps. An object stays if any field keeps it, and
// so does whatever a restore of the newest timeline's tip needs.
type Retention struct {
	// Window is how far back every transaction stays restorable. It must be positive.
	Window time.Duration
	// Snapshots is how many of the newest stay, with the logs that follow them.
	Snapshots int
	// Daily and Weekly keep the first snapshot of so many UTC days and weeks,
	// counting only those that have one.
	Daily, Weekly int
}

// PurgePlan is what a purge deletes.
type PurgePlan struct {
	Bucket      string     `json:"bucket"`
	WindowStart time.Time  `json:"windowStart"`
	Deletions   []Deletion `json:"deletions"`
	Bytes       int64      `json:"bytes"`
}

// Deletion is an object that retention does not keep.
type Deletion struct {
	Key    string `json:"key"`
	Bytes  int64  `json:"bytes"`
	Reason string `json:"reason"`
}

// Purge deletes what r does not keep, from every timeline. It is safe beside
// shippers, restores and other purges, and can be cut short at any point. It
// deletes nothing if the newest timeline's tip cannot be restored.
func (a *Bucket) Purge(ctx context.Context, r Retention) (PurgePlan, error) {
	latest, err := a.Latest(ctx)
	if err != nil {
		return PurgePlan{}, err
	}
	return a.newPurger(r).run(ctx, latest)
}

// PlanPurge returns what [Bucket.Purge] would delete, and changes nothing.
func (a *Bucket) PlanPurge(ctx context.Context, r Retention) (PurgePlan, error) {
	latest, err := a.Latest(ctx)
	if err != nil {
		return PurgePlan{}, err
	}
	plan, _, err := a.newPurger(r).plan(ctx, latest)
	return plan, err
}

// purger remembers what it has read of objects, which never change. So a run
// costs a listing, and reads only the snapshots that are new to it.
type purger struct {
	archive *Bucket
	policy  purge.BucketPolicy
	ends    map[string]time.Time // From labels, by key. Zero for a damaged object.
	sound   map[string]bool      // Whether a base passed its checksum, by key.
}

func (a *Bucket) newPurger(r Retention) *purger {
	return &purger{a, purge.BucketPolicy(r), map[string]time.Time{}, map[string]bool{}}
}

// forget is for when objects turn out to have changed after all.
func (p *purger) forget() {
	clear(p.ends)
	clear(p.sound)
}

func (p *purger) run(ctx context.Context, current Timeline) (PurgePlan, error) {
	plan, steps, err := p.plan(ctx, current)
	if err != nil {
		return plan, err
	}
	for _, step := range [][]purge.Deletion{steps.First, steps.Then} {
		var keys []string
		for _, d := range step {
			keys = append(keys, d.Key)
		}
		if len(keys) > 0 {
			if err := p.archive.store.Delete(ctx, keys...); err != nil {
				return plan, err
			}
		}
	}
	return plan, nil
}

func (p *purger) plan(ctx context.Context, current Timeline) (plan PurgePlan, steps purge.PlanBucket, err error) {
	if p.policy.Window <= 0 {
		return plan, steps, fmt.Errorf("the retention window is %s: make it positive", p.policy.Window)
	}
	if min(p.policy.Snapshots, p.policy.Daily, p.policy.Weekly) < 0 {
		return plan, steps, fmt.Errorf("the retention %+v has a negative count: use 0 to keep none", p.policy)
	}
	now := clock.Now().UTC()
	held, err := p.archive.takeInventory(ctx, current)
	if err != nil {
		return plan, steps, err
	}
	maps.DeleteFunc(p.ends, func(key string, _ time.Time) bool { return !held.has(key) })
	maps.DeleteFunc(p.sound, func(key string, _ bool) bool { return !held.has(key) })
	for settled := false; !settled; {
		l, err := p.date(ctx, held)
		if err != nil {
			return plan, steps, err
		}
		steps = p.policy.Plan(l, now)
		if settled, err = p.checkBases(ctx, held, steps.Bases); err != nil {
			return plan, steps, err
		}
	}

	plan = PurgePlan{Bucket: p.archive.String(), WindowStart: now.Add(-p.policy.Window), Deletions: []Deletion{}}
	for _, d := range slices.Concat(steps.First, steps.Then) {
		plan.Deletions = append(plan.Deletions, Deletion{d.Key, held.sizes[d.Key], d.Reason})
		plan.Bytes += held.sizes[d.Key]
	}
	if len(plan.Deletions) > 0 {
		err = p.checkTip(ctx, held.timelines[len(held.timelines)-1])
	}
	return plan, steps, err
}

// date gives an inventory the times that retention goes by.
func (p *purger) date(ctx context.Context, held inventory) (l purge.Listing, err error) {
	for _, t := range held.timelines {
		dated := purge.Timeline{Number: t.Timeline.Timeline, Ended: t.replaced}
		if key := heartbeatKey(dated.Number); held.has(key) {
			dated.Heartbeat = key
		}
		if dated.Snapshots, err = p.dateSnapshots(ctx, t.snapshots); err != nil {
			return l, err
		}
		for _, s := range t.segments {
			dated.Segments = append(dated.Segments, purge.Segment{Key: s.key, Last: s.last})
		}
		// A superseded server that was cut off can have shipped on.
		if tip := t.tip(); !t.replaced.IsZero() && tip.key != "" {
			last, err := p.end(ctx, tip)
			if err != nil {
				return l, err
			}
			if last.After(dated.Ended) {
				dated.Ended = last
			}
		}
		l.Timelines = append(l.Timelines, dated)
	}
	l.Orphans, err = p.dateSnapshots(ctx, held.orphans)
	return l, err
}

func (p *purger) dateSnapshots(ctx context.Context, snapshots []piece) (dated []purge.Snapshot, err error) {
	for _, s := range snapshots {
		taken, err := p.end(ctx, s)
		if err != nil {
			return nil, err
		}
		dated = append(dated, purge.Snapshot{Key: s.key, Zxid: s.last, Taken: taken})
	}
	return dated, nil
}

// end returns the zero time for an object that is damaged or gone.
func (p *purger) end(ctx context.Context, object piece) (time.Time, error) {
	if at, known := p.ends[object.key]; known {
		return at, nil
	}
	l, err := p.archive.label(ctx, object.key)
	if isUnusable(err) {
		l = label{}
	} else if err != nil {
		return time.Time{}, err
	}
	p.ends[object.key] = l.LastTime
	return l.LastTime, nil
}

// checkBases reads each of the snapshots whole, and disowns those that fail.
func (p *purger) checkBases(ctx context.Context, held inventory, keys []string) (allSound bool, err error) {
	for _, t := range held.timelines {
		for _, s := range t.snapshots {
			if p.sound[s.key] || !slices.Contains(keys, s.key) {
				continue
			}
			if err := p.archive.checkSum(ctx, t.Identity, s); isUnusable(err) {
				p.ends[s.key] = time.Time{}
				return false, nil
			} else if err != nil {
				return false, err
			}
			p.sound[s.key] = true
		}
	}
	return true, nil
}

// checkTip holds a purge back while older objects may be all that is left.
func (p *purger) checkTip(ctx context.Context, current heldTimeline) error {
	beat, err := p.archive.Heartbeat(ctx, current.Timeline)
	if err != nil {
		return err
	}
	s := &survey{
		archive: p.archive, timeline: current.Timeline, unusable: map[string]error{},
		tip: max(int64(beat.Zxid), current.tip().last),
	}
	for _, snapshot := range current.snapshots {
		if p.ends[snapshot.key].IsZero() {
			s.unusable[snapshot.key] = fmt.Errorf("%s is damaged or gone", snapshot.key)
		}
	}
	s.usable = current.without(func(p piece) bool { return s.unusable[p.key] != nil })
	err = s.try(ctx, func() error {
		_, err := s.routeTo(s.tip)
		return err
	})
	if errors.Is(err, errNoRoute) {
		return fmt.Errorf("nothing was purged, since %w", s.fallsShort())
	}
	return err
}
