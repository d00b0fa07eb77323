package auth

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/vfs"
)

// This file records who changed what, with Apache's fields and terms.
//
// Invariants: an event is one line, whatever a user or a znode is called. No
// znode's data and no password hash is recorded. Recording an event never waits
// for the output, so it is safe under any lock.

const (
	// auditFullBytes is the backlog at which clients' writes must wait.
	auditFullBytes = 4 << 20
	// auditEventBytes is about what a queued event takes, besides its text.
	auditEventBytes = 200
)

// AuditLog is safe for concurrent use. Only Started and Close may be called on a nil one.
type AuditLog struct {
	log     *base.AsyncLog
	file    vfs.File // Nil sends events to log.
	queue   *base.WriteQueue[auditEvent]
	self    string
	started bool
	closed  atomic.Bool
}

// OpenAuditLog returns nil if auditing is off. Self is the name under which the server acts.
func OpenAuditLog(cfg config.Audit, disk vfs.Disk, self string, log *base.AsyncLog) (*AuditLog, error) {
	if !cfg.Enabled {
		return nil, nil
	}
	l := &AuditLog{log: log, self: self}
	if cfg.File != "" {
		var err error
		dir, name := disk.Split(cfg.File)
		if l.file, err = dir.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE|vfs.Private); err != nil {
			return nil, fmt.Errorf("%w; set audit.file to a path that can be written", err)
		}
	}
	l.queue = base.NewWriteQueue((&auditOutput{log: log, file: l.file}).write)
	return l, nil
}

// Full returns nil if there is room for more writes, and otherwise a channel that closes when there may be.
func (l *AuditLog) Full() <-chan struct{} {
	if backlog := l.queue.Backlog(); backlog.Bytes > auditFullBytes {
		return backlog.Shrunk
	}
	return nil
}

// Delay returns how long the oldest event has waited to be written.
func (l *AuditLog) Delay() time.Duration { return l.queue.Backlog().Age }

// Started records that the server has started.
func (l *AuditLog) Started() {
	if l != nil {
		l.started = true
		l.record(auditEvent{user: l.self, operation: "serverStart", result: "success"})
	}
}

// Close records that the server has stopped, or that it never started. Only the first call counts.
func (l *AuditLog) Close() error {
	if l == nil || l.closed.Swap(true) {
		return nil
	}
	if l.started {
		l.record(auditEvent{user: l.self, operation: "serverStop", result: "invoked"})
	} else {
		l.record(auditEvent{user: l.self, operation: "serverStart", result: "failure"})
	}
	var err error
	if !l.queue.Drain() {
		err = fmt.Errorf("the audit log has stalled, and lacks the events of the last %s: check audit.file, or what reads the server's log",
			l.Delay().Round(time.Second))
	}
	if l.file == nil {
		return err
	}
	return errors.Join(err, l.file.Close())
}

type auditEvent struct {
	at time.Time

	session, user, ip, operation, znode, znodeType, acl, result string
}

func (e auditEvent) fields() (fields []slog.Attr) {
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

func (l *AuditLog) record(e auditEvent) (written <-chan struct{}) {
	e.at = time.Now()
	return l.queue.Add(e, auditEventBytes+len(e.user)+len(e.znode)+len(e.acl))
}
