package auth

import (
	"bytes"
	"context"
	"log/slog"
	"strconv"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/vfs"
)

// auditOutput writes events to audit.file, and those that it does not take to the server's log.
type auditOutput struct {
	log     *base.AsyncLog
	file    vfs.File // It may be nil.
	lines   []byte
	failing bool
	torn    bool // A failed write has left part of a line.
}

func (o *auditOutput) write(events []auditEvent) {
	if o.file != nil {
		events = events[o.appendToFile(events):]
	}
	// Going straight to the handler keeps a quiet log level or a full queue from dropping an event.
	for _, e := range events {
		record := slog.NewRecord(e.at, slog.LevelInfo, "audit", 0)
		record.AddAttrs(e.fields()...)
		_ = o.log.Output.Handle(context.Background(), record) // There is nowhere left to report it.
	}
}

// appendToFile returns how many of the events the file has taken whole.
func (o *auditOutput) appendToFile(events []auditEvent) int {
	o.lines = o.lines[:0]
	if o.torn {
		o.lines = append(o.lines, '\n')
	}
	first := len(o.lines)
	for _, e := range events {
		o.lines = e.appendLine(o.lines)
	}
	n, err := o.file.Write(o.lines)
	if n > 0 {
		o.torn = o.lines[n-1] != '\n'
	}
	if err != nil && !o.failing {
		o.log.Error("cannot write to audit.file, so its events come here; make room for it", "error", err)
	}
	o.failing = err != nil
	return bytes.Count(o.lines[first:max(first, n)], []byte{'\n'})
}

func (e auditEvent) appendLine(b []byte) []byte {
	b = e.at.UTC().AppendFormat(b, "2006-01-02T15:04:05.000Z")
	for _, field := range e.fields() {
		quoted := strconv.Quote(field.Value.String())
		b = append(append(append(append(b, '\t'), field.Key...), '='), quoted[1:len(quoted)-1]...)
	}
	return append(b, '\n')
}
