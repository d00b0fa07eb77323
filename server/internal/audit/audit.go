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
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/vfs"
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
		err := l.appendLine(formatLine(time.Now(), fields))
		wasFailing := l.failing.Swap(err != nil)
		if err == nil {
			return
		}
		if !wasFailing {
			l.log.Error("cannot write to audit.file, so its events come here; make room for it", "error", err)
		}
	}
	// Going straight to the handler keeps a quiet log level from dropping the event.
	record := slog.NewRecord(time.Now(), slog.LevelInfo, "audit", 0)
	record.AddAttrs(fields...)
	_ = l.log.Handler().Handle(context.Background(), record) // There is nowhere left to report it.
}

// appendLine first ends any line that a failed write has left open.
func (l *Log) appendLine(line []byte) error {
	wasTorn := l.torn.Swap(false)
	if wasTorn {
		line = append([]byte{'\n'}, line...)
	}
	n, err := l.file.Write(line)
	if err != nil && (n > 0 || wasTorn) {
		l.torn.Store(true)
	}
	return err
}

func formatLine(at time.Time, fields []slog.Attr) []byte {
	line := at.UTC().AppendFormat(nil, "2006-01-02T15:04:05.000Z")
	for _, field := range fields {
		quoted := strconv.Quote(field.Value.String())
		line = fmt.Appendf(line, "\t%s=%s", field.Key, quoted[1:len(quoted)-1])
	}
	return append(line, '\n')
}
