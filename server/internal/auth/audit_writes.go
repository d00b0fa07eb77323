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

// Write records a client's write, and x, its outcome. A nil x means that it was refused before it was prepared.
// The channel closes once the events are written, and is nil if there are none.
func (l *AuditLog) Write(session int64, who *Principal, req *proto.Request, x *txn.Txn) (written <-chan struct{}) {
	from := auditEvent{session: zxid.Hex(session), result: "success"}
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
		return l.recordChange(from, req, req.Path)
	case x.Type == proto.OpMulti:
		for op, span := range x.Spans(req) {
			for i := span.First; i <= span.Last && x.Parts[i].Type != proto.OpCheck; i++ {
				written = cmp.Or(l.recordChange(from, op, x.Parts[i].Path), written)
			}
		}
		return written
	}
	return l.recordChange(from, req, x.Path)
}

// The end of a session cannot wait for room in the audit log. Once the backlog is past both
// of these, its events go to the server's log.
const (
	auditOverflowBytes = 16 * auditFullBytes
	auditOverflowDelay = time.Second
)

// EphemeralGone records that a znode went with its session. It returns as [AuditLog.Write] does.
func (l *AuditLog) EphemeralGone(session int64, path string) (written <-chan struct{}) {
	e := auditEvent{session: zxid.Hex(session), user: l.self, operation: "ephemeralZNodeDeletionOnSessionCloseOrExpire", znode: path, result: "success"}
	if backlog := l.queue.Backlog(); backlog.Bytes > auditOverflowBytes && backlog.Age > auditOverflowDelay {
		l.log.LogAttrs(context.Background(), slog.LevelError, "the audit log has stalled, so this event comes here", e.fields()...)
		return nil
	}
	return l.record(e)
}

var (
	auditOperations = map[proto.Op]string{
		proto.OpCreate: "create", proto.OpCreate2: "create", proto.OpCreateContainer: "create", proto.OpCreateTTL: "create",
		proto.OpDelete: "delete", proto.OpDeleteContainer: "delete", proto.OpSetData: "setData", proto.OpSetACL: "setAcl",
		proto.OpMulti: "multiOperation", proto.OpReconfig: "reconfig",
	}
	auditModes = map[proto.CreateMode]string{
		proto.Persistent: "persistent", proto.PersistentSequential: "persistent_sequential",
		proto.Ephemeral: "ephemeral", proto.EphemeralSequential: "ephemeral_sequential", proto.Container: "container",
		proto.TTL: "persistent_with_ttl", proto.TTLSequential: "persistent_sequential_with_ttl",
	}
)

func (l *AuditLog) recordChange(e auditEvent, req *proto.Request, path string) (written <-chan struct{}) {
	e.operation, e.znode = auditOperations[req.Op.Plain()], path
	switch {
	case e.operation == "":
		return nil
	case req.Op.IsCreate():
		e.znodeType = auditModes[req.Mode]
	case req.Op == proto.OpSetACL:
		e.acl = describeACL(req.ACL)
	}
	return l.record(e)
}

// describeACL writes entries as zkCli takes them, with "x" for each password hash.
func describeACL(entries []acl.Entry) string {
	texts := make([]string, len(entries))
	for i, entry := range entries {
		if user, _, hasSecret := strings.Cut(entry.ID, ":"); hasSecret && (entry.Scheme == "digest" || entry.Scheme == "auth") {
			entry.ID = user + ":x"
		}
		texts[i] = entry.Scheme + ":" + entry.ID + ":" + acl.FormatPerms(entry.Perms)
	}
	return strings.Join(texts, ",")
}
