package commands

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/paddock-zk/paddock/internal/image"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/zxid"
	"github.com/paddock-zk/paddock/server/internal/recovery"
)

// begin does what comes before a snapshot or a restore, in Apache's order.
func (r *request) begin(name string, enabled bool, t *turns, limited *metrics.Counter) (end func(spent bool), err error) {
	if err := r.authorize(); err != nil {
		r.Log.Warn("refused an admin command", "command", name, "client", r.http.RemoteAddr, "reason", err)
		return nil, err
	}
	if !enabled {
		return nil, failure{http.StatusServiceUnavailable, "This command is turned off: set admin." + name + ".enabled=true"}
	}
	if end, err = r.takeTurn(t); err != nil {
		limited.Add(1)
	}
	return end, err
}

func (r *request) snapshot() (fields, error) {
	counts := &r.Metrics.Admin
	end, err := r.begin("snapshot", r.Config.Admin.Snapshot, &r.snapshots, &counts.SnapshotsLimited)
	if err != nil {
		return nil, err
	}
	file, err := r.Snapshot()
	if end(true); err != nil {
		counts.SnapshotErrors.Add(1)
		return nil, err
	}
	defer file.Close()
	r.Log.Info("took a snapshot for an admin client", "client", r.http.RemoteAddr, "zxid", zxid.Hex(file.Zxid))
	header, size := r.reply.Header(), strconv.FormatInt(file.Size, 10)
	header["last_zxid"], header["snapshot_size"] = []string{zxid.Hex(file.Zxid)}, []string{size} // Set would change their case.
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
	end, err := r.begin("restore", r.Config.Admin.Restore, &r.restores, &counts.RestoresLimited)
	if err != nil {
		return nil, err
	}
	result, err := r.loadAndRestore()
	_, refused := errors.AsType[failure](err)
	if end(!refused); err != nil {
		counts.RestoreErrors.Add(1)
		r.Log.Warn("a restore failed", "client", r.http.RemoteAddr, "error", err)
		return nil, err
	}
	counts.RestoreTime.Observe(time.Since(began))
	return result, nil
}

// loadAndRestore returns a [failure] only if it has disturbed nothing.
func (r *request) loadAndRestore() (fields, error) {
	if r.serving.IsReadOnly() { // The root's ACL here may be stale.
		return nil, failure{http.StatusConflict, "This member is read-only: restore on one that has a leader"}
	}
	limit := r.Config.Admin.MaxRestoreBytes
	tooLarge := failure{http.StatusRequestEntityTooLarge, "The snapshot is larger than " + humanize.IBytes(uint64(limit)) +
		"; nothing was changed: if the server has the memory for it beside its own tree, raise admin.restore.maxSize"}
	if r.http.ContentLength > limit {
		return nil, tooLarge
	}
	t, err := image.ReadUnnamed(transfer{r}, limit)
	if _, passed := errors.AsType[*http.MaxBytesError](err); passed {
		return nil, tooLarge
	} else if err != nil {
		return nil, failure{http.StatusBadRequest, "The body is no whole snapshot: " + err.Error() +
			"; nothing was changed: send the file as it is, as curl --data-binary does"}
	}
	last := t.Zxid()
	r.Log.Warn("restoring a snapshot for an admin client", "client", r.http.RemoteAddr, "zxid", zxid.Hex(last))
	err = r.Restore(r.http.Context(), t)
	if errors.Is(err, recovery.ErrNoRestore) {
		return nil, failure{http.StatusConflict, err.Error()}
	}
	return fields{"last_zxid": last}, err
}

// transfer is the body of a request or its reply. It may take any time, but
// fails once it stands still for admin.idleTimeout.
type transfer struct{ *request }

func (t transfer) Read(b []byte) (int, error) {
	conn := http.NewResponseController(t.reply)
	_ = conn.SetReadDeadline(t.deadline()) // It fails only on a closed connection, as the read then does.
	n, err := t.http.Body.Read(b)
	if errors.Is(err, io.EOF) { // The client has nothing more to say, and may wait long for its answer.
		_ = conn.SetReadDeadline(time.Time{})
	}
	return n, err
}

func (t transfer) Write(b []byte) (int, error) {
	_ = http.NewResponseController(t.reply).SetWriteDeadline(t.deadline())
	return t.reply.Write(b)
}

func (t transfer) deadline() (never time.Time) {
	if limit := t.Config.Admin.IdleTimeout; limit > 0 {
		return time.Now().Add(limit)
	}
	return never
}
