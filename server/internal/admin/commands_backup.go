package admin

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/server/internal/recovery"
)

// beginBackup does what comes before a snapshot or a restore, in Apache's order.
func (r *request) beginBackup(name string, enabled bool, limit *rateLimit, limited *metrics.Counter) (end func(counted bool), err error) {
	if err := r.authorize(); err != nil {
		r.Log.Warn("refused an admin command", "command", name, "client", r.http.RemoteAddr, "reason", err)
		return nil, err
	}
	if r.Replica != nil {
		return nil, failure(http.StatusConflict, "This server is a replica, and has no disk: send this to a member, or use 'paddock restore'")
	}
	if !enabled {
		return nil, failure(http.StatusServiceUnavailable, "This command is turned off: set admin."+name+".enabled=true")
	}
	if end, err = r.acquire(limit); err != nil {
		limited.Add(1)
	}
	return end, err
}

func (r *request) snapshot() (fields, error) {
	counts := &r.Metrics.Admin
	end, err := r.beginBackup("snapshot", r.Config.Admin.Snapshot, &r.snapshots, &counts.SnapshotsLimited)
	if err != nil {
		return nil, err
	}
	file, err := r.Snapshot()
	end(true)
	if err != nil {
		counts.SnapshotErrors.Add(1)
		return nil, err
	}
	defer file.Close()
	r.Log.Info("took a snapshot for an admin client", "client", r.http.RemoteAddr, "zxid", zxid.Hex(file.Zxid))
	header, size := r.reply.Header(), strconv.FormatInt(file.Size, 10)
	header["last_zxid"] = []string{zxid.Hex(file.Zxid)} // Set would change the names' case.
	header["snapshot_size"] = []string{size}
	if query := r.http.URL.Query(); query.Has("streaming") && !strings.EqualFold(query.Get("streaming"), "true") {
		return fields{}, nil
	}
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Length", size) // So that a download which is cut short fails.
	if _, err := io.Copy(transfer{r}, file); err != nil {
		r.Log.Warn("could not send a snapshot", "client", r.http.RemoteAddr, "error", err)
	}
	return nil, nil
}

func (r *request) restore() (fields, error) {
	counts, began := &r.Metrics.Admin, time.Now()
	end, err := r.beginBackup("restore", r.Config.Admin.Restore, &r.restores, &counts.RestoresLimited)
	if err != nil {
		return nil, err
	}
	result, err := r.loadAndRestore()
	_, refused := errors.AsType[Refusal](err)
	end(!refused)
	if err != nil {
		counts.RestoreErrors.Add(1)
		r.Log.Warn("a restore failed", "client", r.http.RemoteAddr, "error", err)
		return nil, err
	}
	counts.RestoreTime.Observe(time.Since(began))
	return result, nil
}

// loadAndRestore returns a [Refusal] only if it has disturbed nothing.
func (r *request) loadAndRestore() (fields, error) {
	if r.serving.IsReadOnly() { // The root's ACL here may be stale.
		return nil, failure(http.StatusConflict, "This member is read-only: restore on one that has a leader")
	}
	limit := r.Config.Admin.MaxRestoreBytes
	tooLarge := failure(http.StatusRequestEntityTooLarge, "The snapshot is larger than "+humanize.IBytes(uint64(limit))+
		"; nothing was changed: if the server has the memory for it beside its own tree, raise admin.restore.maxSize")
	if r.http.ContentLength > limit {
		return nil, tooLarge
	}
	upload, err := tree.ReadUnnamedSnapshot(transfer{r}, limit)
	if _, passed := errors.AsType[*http.MaxBytesError](err); passed {
		return nil, tooLarge
	}
	if err != nil {
		return nil, failure(http.StatusBadRequest, "The body is no whole snapshot: "+err.Error()+
			"; nothing was changed: send the file as it is, as curl --data-binary does")
	}
	// With digests off, this server's own snapshots have none.
	if err := upload.CheckWhole(r.Config.Tree.Digest); err != nil && r.http.URL.Query().Get("trust_fuzzy") != "true" {
		return nil, failure(http.StatusBadRequest, "Nothing was changed, since "+err.Error()+"; to restore it as it is, add ?trust_fuzzy=true")
	}
	last := upload.Tree.Zxid()
	r.Log.Warn("restoring a snapshot for an admin client", "client", r.http.RemoteAddr, "zxid", zxid.Hex(last))
	err = r.Restore(r.http.Context(), upload.Tree)
	if errors.Is(err, recovery.ErrNoRestore) {
		return nil, failure(http.StatusConflict, err.Error())
	}
	return fields{"last_zxid": last}, err
}
