package auth

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

// Write records a client's write, and x, its outcome. A nil x means that it was refused unjudged.
// The channel closes once the events are written, and is nil if there are none.
func (l *AuditLog) Write(session int64, who *Principal, req *proto.Request, x *txn.Txn) (written <-chan struct{}) {
	from := event{session: zxid.Hex(session), result: "success"}
	var users []string
	for _, id := range who.Identities() {
		if id.Scheme == "ip" {
			from.ip = id.User
		}
		if id.User != "" {
			users = append(users, id.User)
		}
	}
	from.user = strings.Join(users, ",")
	switch {
	case x == nil || x.Failed():
		from.result = "failure"
		return l.change(from, req, req.Path)
	case req.Op == proto.OpMulti:
		for i := range x.Parts {
			written = cmp.Or(l.change(from, &req.Parts[i], x.Parts[i].Path), written)
		}
		return written
	}
	return l.change(from, req, x.Path)
}

// Sessions end whether there is room or not. Past both of these, their events go to the server's log.
const (
	overflowBytes = 16 * fullBytes
	overflowDelay = time.Second
)

// EphemeralGone records that a znode went with its session. It returns as [AuditLog.Write] does.
func (l *AuditLog) EphemeralGone(session int64, path string) (written <-chan struct{}) {
	e := event{session: zxid.Hex(session), user: l.self, operation: "ephemeralZNodeDeletionOnSessionCloseOrExpire", znode: path, result: "success"}
	if backlog := l.queue.Backlog(); backlog.Bytes > overflowBytes && backlog.Age > overflowDelay {
		l.log.LogAttrs(context.Background(), slog.LevelError, "the audit log has stalled, so this event comes here", e.fields()...)
		return nil
	}
	return l.record(e)
}

var (
	operations = map[proto.Op]string{
		proto.OpCreate: "create", proto.OpCreate2: "create", proto.OpCreateContainer: "create", proto.OpCreateTTL: "create",
		proto.OpDelete: "delete", proto.OpDeleteContainer: "delete", proto.OpSetData: "setData", proto.OpSetACL: "setAcl",
		proto.OpMulti: "multiOperation", proto.OpReconfig: "reconfig",
	}
	modes = map[proto.CreateMode]string{
		proto.Persistent: "persistent", proto.PersistentSequential: "persistent_sequential",
		proto.Ephemeral: "ephemeral", proto.EphemeralSequential: "ephemeral_sequential", proto.Container: "container",
		proto.TTL: "persistent_with_ttl", proto.TTLSequential: "persistent_sequential_with_ttl",
	}
)

func (l *AuditLog) change(e event, req *proto.Request, path string) (written <-chan struct{}) {
	e.operation, e.znode = operations[req.Op], path
	switch {
	case e.operation == "":
		return nil
	case req.Op.IsCreate():
		e.znodeType = modes[req.Mode]
	case req.Op == proto.OpSetACL:
		e.acl = describe(req.ACL)
	}
	return l.record(e)
}

// describe writes entries as zkCli takes them, with "x" for each password hash.
func describe(entries []acl.Entry) string {
	texts := make([]string, len(entries))
	for i, entry := range entries {
		if user, _, hasSecret := strings.Cut(entry.ID, ":"); hasSecret && (entry.Scheme == "digest" || entry.Scheme == "auth") {
			entry.ID = user + ":x"
		}
		texts[i] = entry.Scheme + ":" + entry.ID + ":" + acl.FormatPerms(entry.Perms)
	}
	return strings.Join(texts, ",")
}
