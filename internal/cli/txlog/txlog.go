// Package txlog lists transactions for an operator, from a bucket or from a
// data directory. Restores read a [Directory] through it too.
//
// Invariant: it only reads, takes no lock, and passes over nothing in silence.
package txlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/wal"
)

// Filter picks the transactions that match all of its fields that are set.
// Ranges include both ends.
type Filter struct {
	Path             string // It matches the znodes below it too.
	Session          int64
	Author           AuthorFilter
	Types            []string
	FromZxid, ToZxid int64
	FromTime, ToTime time.Time
}

// Check refuses a filter that nothing could match.
func (f Filter) Check() error {
	for _, name := range f.Types {
		if !slices.Contains(TypeNames(), name) {
			return fmt.Errorf("no transaction has the type %q; choose from %s", name, strings.Join(TypeNames(), ", "))
		}
	}
	if f.ToZxid != 0 && f.FromZxid > f.ToZxid || !f.ToTime.IsZero() && f.FromTime.After(f.ToTime) {
		return errors.New("the range ends before it starts; swap its two ends")
	}
	return nil
}

func (f Filter) start() bucket.Target {
	return bucket.Target{Zxid: bucket.Zxid(f.FromZxid), Time: f.FromTime}
}

func (f Filter) isPast(record wal.Record) bool {
	return f.ToZxid != 0 && record.Zxid() > f.ToZxid || !f.ToTime.IsZero() && record.Time().After(f.ToTime)
}

func (f Filter) isEarly(record wal.Record) bool {
	return record.Zxid() < f.FromZxid || record.Time().Before(f.FromTime)
}

func (f Filter) matches(e Entry) bool {
	return (f.Session == 0 || f.Session == int64(e.Session)) &&
		(f.Path == "" || slices.ContainsFunc(e.Changes, f.covers)) &&
		(f.hasType(e.Type) || slices.ContainsFunc(e.Changes, func(c Change) bool { return f.hasType(c.Type) }))
}

func (f Filter) covers(c Change) bool { return f.Path == "" || tree.IsWithin(c.Path, f.Path) }

func (f Filter) hasType(name string) bool { return len(f.Types) == 0 || slices.Contains(f.Types, name) }

// Listing prints the transactions that match its filter.
type Listing struct {
	Filter Filter
	JSON   bool
	// Contents adds znodes' data and ACLs, which may hold secrets.
	Contents bool
	// Bursts sums changes up. Restore is the beginning of the command that undoes one.
	Bursts  bool
	Restore []string
	Out     io.Writer
	Log     *slog.Logger // Gets a warning for each gap and all damage.
}

// lister is one run of a [Listing].
type lister struct {
	Listing
	timeline int // 0 in a directory.
	authors  *AuthorFinder
	doubtful int // Transactions that might have matched, were their authors known.
	bursts   bursts
	nearest  nearest
	damaged  bool
	err      error
}

func newLister(listing Listing) *lister {
	return &lister{Listing: listing, bursts: bursts{open: map[burstKey]*burst{}}}
}

// finish takes the error that reading ended with, if any.
func (l *lister) finish(err error) error {
	l.err = cmp.Or(err, l.err, l.writeBursts(func(*burst) bool { return true }))
	WarnOfDoubtful(l.Log, l.doubtful)
	if l.err == nil && l.damaged {
		return errors.New("the listing lacks transactions that are damaged; the warnings name them")
	}
	return l.err
}

// Record implements [bucket.LogHandler].
func (l *lister) Record(record wal.Record) bool {
	if l.Filter.isPast(record) {
		l.nearest.after = cmp.Or(l.nearest.after, pointOf(record))
		return false
	}
	if l.Filter.isEarly(record) {
		l.nearest.before = pointOf(record)
		return true
	}
	l.nearest.hasAnyInside = true
	author, err := l.authors.Next(record)
	if l.err = err; err != nil {
		return false
	}
	entry, err := Decode(record, l.Contents)
	if err != nil {
		l.skipDamage(err)
		return true
	}
	entry.Timeline, entry.Author = l.timeline, author
	l.bursts.noteStart(l.Filter, entry.Time)
	switch {
	case !l.passes(entry):
	case l.Bursts:
		l.err = l.addToBursts(entry)
	default:
		l.err = entry.write(l.Out, l.JSON)
	}
	return l.err == nil
}

// passes applies all of the filter but its range.
func (l *lister) passes(e Entry) bool {
	if !l.Filter.matches(e) {
		return false
	}
	isByAuthor, isDoubtful := l.Filter.Author.Match(e.Author)
	if isDoubtful && e.hasAuthor() {
		l.doubtful++
	}
	return isByAuthor
}

// Gap implements [bucket.LogHandler].
func (l *lister) Gap(after, last bucket.Zxid, damage error) bool {
	if l.Filter.ToZxid != 0 && int64(after) >= l.Filter.ToZxid {
		return false
	}
	if damage != nil {
		l.skipDamage(damage)
	}
	if last > after {
		l.Log.Warn("some transactions are not there to list", "after", after, "until", last)
	}
	return true
}

func (l *lister) skipDamage(err error) {
	l.damaged = true
	l.Log.Warn("passing over damage", "error", err)
}

// FromDirectory lists the logs of d.
func (listing Listing) FromDirectory(ctx context.Context, d Directory) error {
	logs, err := d.Logs()
	if err == nil && len(logs) == 0 {
		err = fmt.Errorf("read %s: it holds no log", d.LogDir)
	}
	if err != nil {
		return fmt.Errorf("%w; name the server's dataLogDir, or its dataDir if it has none, or give its zoo.cfg too", err)
	}
	l := newLister(listing)
	l.authors = authorsInDirectory(ctx, d)
	if err = d.ReadLog(ctx, bucket.Zxid(l.Filter.FromZxid), l); err == nil && l.isRangeEmpty() {
		if l.nearest.before.Zxid == 0 {
			l.nearest.before = lastBeforeInDirectory(ctx, d, logs, l.Filter.FromZxid)
		}
		l.warnOfEmptyRange()
	}
	return l.finish(err)
}

// FromBucket lists timelines of b, one after another.
func (listing Listing) FromBucket(ctx context.Context, b *bucket.Bucket, timelines []bucket.Timeline) error {
	l := newLister(listing)
	for _, t := range timelines {
		l.timeline, l.authors = t.Timeline, AuthorsInBucket(ctx, b, t)
		if err := b.ReadLogWithin(ctx, t, l.Filter.start(), l.Filter.Path, l); err != nil || l.err != nil {
			return l.finish(err)
		}
	}
	if l.isRangeEmpty() {
		if start := l.Filter.start(); start != (bucket.Target{}) {
			l.nearest.before = lastBeforeInBucket(ctx, b, timelines, start)
		}
		l.warnOfEmptyRange()
	}
	return l.finish(nil)
}
