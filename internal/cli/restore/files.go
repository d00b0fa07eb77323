package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli/txlog"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// syncMarkName is a file that Paddock keeps with its logs, even while there are none.
const syncMarkName = "paddock.synced"

// Files is a server's snapshots and logs as the source of a restore. They are only read.
type Files struct {
	txlog.Directory
	// Current is what that server uses now, if that is known. Without a bucket, it has the later sequence counters.
	Current *txlog.Directory
	// CheckDigest is the setting digest.enabled.
	CheckDigest bool
}

func (s *source) findInFiles(ctx context.Context) error {
	id, err := s.Files.Identity(ctx)
	if err != nil {
		return err
	}
	s.history, s.cluster, s.timeline.Timeline = directoryHistory{s.Files.Directory}, id.Cluster, id.Timeline
	if err := s.Files.checkHasLogs(); err != nil {
		return err
	}
	s.Point, s.Tip, err = s.Files.locate(ctx, s.Target)
	return err
}

// checkHasLogs keeps the half under dataDir from passing for a history that ends at its snapshot.
func (f *Files) checkHasLogs() error {
	logs, err := f.Logs()
	if err != nil || len(logs) > 0 {
		return err
	}
	if _, err := os.Stat(filepath.Join(f.LogDir, syncMarkName)); err != nil {
		return fmt.Errorf("%s holds no log; %s", f.LogDir, txlog.NameBothHalves)
	}
	return nil
}

// timelinesOfFiles returns the bucket's timelines, or none unless the files are of its cluster.
func (s *source) timelinesOfFiles(ctx context.Context) ([]bucket.Timeline, error) {
	if s.From == nil || s.cluster == "" {
		return nil, nil
	}
	all, err := s.From.Timelines(ctx)
	if err != nil && !errors.Is(err, bucket.ErrNoTimeline) {
		return nil, fmt.Errorf("read the later sequence counters: %w; to do without the bucket, give -Dbucket.url=", err)
	}
	return slices.DeleteFunc(all, func(t bucket.Timeline) bool { return t.Cluster != s.cluster }), nil
}

// snapshotsUpTo returns those from which a replay can reach a zxid, newest first.
func (f *Files) snapshotsUpTo(last bucket.Zxid) ([]snapshot.File, error) {
	files, err := f.Snapshots()
	if err != nil || len(files) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("%s holds no snapshot", f.SnapshotDir))
	}
	oldest := bucket.Zxid(files[0].Zxid)
	if oldest > last {
		return nil, fmt.Errorf("%w: %s has no snapshot so old; the nearest is zxid %s", bucket.ErrNoPoint, f.SnapshotDir, oldest)
	}
	slices.Reverse(files)
	return slices.DeleteFunc(files, func(file snapshot.File) bool { return file.Zxid > int64(last) }), nil
}

// loadFiles replays the logs over the newest snapshot that is good, and holds nothing from past the point.
func (s *source) loadFiles(ctx context.Context) (*tree.Tree, error) {
	snapshots, err := s.Files.snapshotsUpTo(s.Point.Zxid)
	if err != nil {
		return nil, err
	}
	r := replay{to: int64(s.Point.Zxid)}
	for i, file := range snapshots {
		isLast := i == len(snapshots)-1
		if err = s.Files.ReadSnapshot(file, r.LoadSnapshot); err != nil && !isLast {
			s.Log.Warn("passing over a snapshot", "error", err)
		} else if err != nil {
			return nil, fmt.Errorf("%w: %w, and there is no older snapshot", bucket.ErrNoPoint, err)
		} else if r.FuzzyUntil() <= r.to {
			break
		}
	}
	if r.Tree.Zxid() < r.to {
		if err := s.Files.ReadLog(ctx, bucket.Zxid(r.Tree.Zxid()+1), &r); err != nil {
			return nil, err
		}
	}
	switch reached := bucket.Zxid(r.Tree.Zxid()); {
	case reached != s.Point.Zxid:
		return nil, s.Files.brokenAfter(reached, r.damage)
	case s.Files.CheckDigest && r.Mismatch != 0 && !r.HasDoubtfulDigest():
		return nil, fmt.Errorf("the snapshot and the logs in %s do not go together: their digests disagree at %s; "+
			"check that both are from one folder or, to take them as they are, give -Ddigest.enabled=false", s.Files, zxid.Hex(r.Mismatch))
	}
	r.WaiveDigest()
	if err := r.Finish(s.TrustFuzzy, s.Log); err != nil {
		return nil, err
	}
	fmt.Fprintf(s.Prompt, "Read and verified %s\n", count(r.Tree.Size().Nodes, "znode"))
	return r.Tree, nil
}

func (f *Files) brokenAfter(last bucket.Zxid, damage error) error {
	return fmt.Errorf("%w: the log in %s breaks off after %s (%w); the nearest is zxid %s",
		bucket.ErrNoPoint, f.LogDir, last, cmp.Or(damage, errors.New("the next transaction is missing")), last)
}

// replay applies a log up to a zxid, or to its first gap.
type replay struct {
	tree.Loader
	to     int64
	damage error
}

func (r *replay) Record(record wal.Record) bool {
	if next := record.Zxid(); next > r.Tree.Zxid() && next <= r.to {
		r.damage = r.Apply(record)
	}
	return r.damage == nil && record.Zxid() < r.to
}

func (r *replay) Gap(after, last bucket.Zxid, damage error) bool {
	if last > after {
		r.damage = damage
	}
	return last <= after
}
