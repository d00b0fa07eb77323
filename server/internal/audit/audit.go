// Package audit records who changed what, with Apache's fields and words.
//
// Invariants: an event is one line, whatever a user or a znode is called. No
// znode's data and no password hash is recorded.
package audit

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/acl"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/proto"
	"github.com/paddock-zk/paddock/internal/txn"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zxid"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

// Log is safe for concurrent use. Only Started and Close may be called on a nil one.
type Log struct {
	log     *slog.Logger
	file    vfs.File // Nil sends events to log.
	self    string
	started bool
	closed  atomic.Bool
	failing atomic.Bool
	torn    atomic.Bool // A failed write has left part of a line.
}

// Open returns nil if auditing is off. Self is the name under which the server acts.
func Open(cfg config.Audit, disk vfs.Disk, self string, log *slog.Logger) (*Log, error) {
	if !cfg.Enabled {
		return nil, nil
	}
	l := &Log{log: log, self: self}
	if cfg.File != "" {
		var err error
		dir, name := disk.Split(cfg.File)
		if l.file, err = dir.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE|vfs.Private); err != nil {
			return nil, fmt.Errorf("%w; set audit.file to a path that can be written", err)
		}
	}
	return l, nil
}

// Started records that the server has started.
func (l *Log) Started() {
	if l != nil {
		l.started = true
		l.record(event{user: l.self, operation: "serverStart", result: "success"})
	}
}

// Close records that the server has stopped, or that it never started. Only the first call counts.
func (l *Log) Close() error {
	if l == nil || l.closed.Swap(true) {
		return nil
	}
	if l.started {
		l.record(event{user: l.self, operation: "serverStop", result: "invoked"})
	} else {
		l.record(event{user: l.self, operation: "serverStart", result: "failure"})
	}
	if l.file == nil {
		return nil
	}
	return l.file.Close()
}

// Write records a client's write, and x, its outcome. Nil means that it was refused unjudged.
func (l *Log) Write(session int64, who *auth.Principal, req *proto.Request, x *txn.Txn) {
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
		l.change(from, req, req.Path)
	case req.Op == proto.OpMulti:
		for i := range x.Parts {
			l.change(from, &req.Parts[i], x.Parts[i].Path)
		}
	default:
		l.change(from, req, x.Path)
	}
}

// EphemeralGone records that a znode went with its session.
func (l *Log) EphemeralGone(session int64, path string) {
	l.record(event{
		session: zxid.Hex(session), user: l.self, operation: "ephemeralZNodeDeletionOnSessionCloseOrExpire", znode: path, result: "success",
	})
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

func (l *Log) change(e event, req *proto.Request, path string) {
	e.operation, e.znode = operations[req.Op], path
	switch {
	case e.operation == "":
		return
	case req.Op.IsCreate():
		e.znodeType = modes[req.Mode]
	case req.Op == proto.OpSetACL:
		e.acl = describe(req.ACL)
	}
	l.record(e)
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

type event struct{ session, user, ip, operation, znode, znodeType, acl, result string }

func (e event) fields() (fields []slog.Attr) {
	for _, field := range [][2]string{
		{"session", e.session}, {"user", e.user}, {"ip", e.ip}, {"operation", e.operation},
		{"znode", e.znode}, {"znode_type", e.znodeType}, {"acl", e.acl}, {"result", e.result},
	} {
		if field[1] != "" {
			fields = append(fields, slog.String(field[0], field[1]))
		}
	}
	return fields
}

func (l *Log) record(e event) {
	fields := e.fields()
	if l.file != nil {
		line := formatLine(time.Now(), fields)
		if l.torn.Swap(false) {
			line = append([]byte{'\n'}, line...)
		}
		n, err := l.file.Write(line)
		if err != nil && (n > 0 || line[0] == '\n') {
			l.torn.Store(true)
		}
		if wasFailing := l.failing.Swap(err != nil); err == nil {
			return
		} else if !wasFailing {
			l.log.Error("cannot write to audit.file, so its events come here; make room for it", "error", err)
		}
	}
	// Going straight to the handler keeps a quiet log level from dropping the event.
	record := slog.NewRecord(time.Now(), slog.LevelInfo, "audit", 0)
	record.AddAttrs(fields...)
	_ = l.log.Handler().Handle(context.Background(), record) // There is nowhere left to report it.
}

func formatLine(at time.Time, fields []slog.Attr) []byte {
	line := at.UTC().AppendFormat(nil, "2006-01-02T15:04:05.000Z")
	for _, field := range fields {
		quoted := strconv.Quote(field.Value.String())
		line = fmt.Appendf(line, "\t%s=%s", field.Key, quoted[1:len(quoted)-1])
	}
	return append(line, '\n')
}
