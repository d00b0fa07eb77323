package status

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// This file answers ClickHouse Keeper's words. A zxid stands for an index of its log, and an epoch for a term.

func ftfl(offer proto.Features) string {
	var b strings.Builder
	for name, isOffered := range offer.All() {
		fmt.Fprintf(&b, "%s\t%d\n", name, oneIf(isOffered))
	}
	return b.String()
}

func (r *Reporter) lgif(serving *chain.Chain) string {
	lastSnapshot, snapshotErr := r.lastSnapshot()
	logs, logErr := wal.List(r.Logs())
	if err := cmp.Or(snapshotErr, logErr); err != nil {
		return fmt.Sprintf("lgif cannot list the data directory: %v\n", err)
	}
	last := serving.State().Applied()
	first := last
	if len(logs) > 0 {
		first = min(logs[0].FirstZxid, last)
	}
	var b strings.Builder
	fmt.Fprintf(&b, "first_log_idx\t%d\nfirst_log_term\t%d\n", first, zxid.Epoch(first))
	fmt.Fprintf(&b, "last_log_idx\t%d\nlast_log_term\t%d\n", last, zxid.Epoch(last))
	fmt.Fprintf(&b, "last_committed_log_idx\t%d\nleader_committed_log_idx\t%[1]d\ntarget_committed_log_idx\t%[1]d\n", last)
	fmt.Fprintf(&b, "last_snapshot_idx\t%d\n", lastSnapshot)
	return b.String()
}

// lastSnapshot returns the zxid of the newest that is whole on the disk, or 0.
func (r *Reporter) lastSnapshot() (int64, error) {
	files, err := snapshot.List(r.Snapshots())
	if len(files) == 0 {
		return 0, err
	}
	return files[len(files)-1].Zxid, nil
}

// snapshotTurns is apart from the admin command's limit, so that no client can keep a superuser from a backup.
type snapshotTurns struct {
	sync.Mutex
	next time.Time
	last int64 // The zxid of the one that was begun last.
}

// csnp needs no superuser, as it shows nothing, and a client's writes bring snapshots about too.
func (r *Reporter) csnp(serving *chain.Chain) string {
	const failed = "Failed to schedule snapshot creation task." // Keeper's words.
	if !r.Config.Admin.Snapshot {
		return failed + " It is turned off: set admin.snapshot.enabled=true.\n"
	}
	r.snapshots.Lock()
	defer r.snapshots.Unlock()
	applied, wait := serving.State().Applied(), time.Until(r.snapshots.next)
	if stored, err := r.lastSnapshot(); err == nil && stored == applied || wait > 0 && r.snapshots.last == applied {
		return strconv.FormatInt(applied, 10)
	}
	if wait > 0 {
		return fmt.Sprintf("%s The last one was too recent: try again in %d s, or lower admin.rateLimiterIntervalInMS.\n", failed, int(wait.Seconds())+1)
	}
	begun, err := r.BeginSnapshot()
	if err != nil {
		return fmt.Sprintf("%s The cause is that %v.\n", failed, err)
	}
	r.snapshots.last, r.snapshots.next = begun, time.Now().Add(r.Config.Admin.RateInterval)
	return strconv.FormatInt(begun, 10)
}
