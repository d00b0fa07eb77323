package txlog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/wal"
)

var typeNames = map[proto.Op]string{
	proto.OpCreate: "create", proto.OpCreate2: "create", proto.OpCreateContainer: "create", proto.OpCreateTTL: "create",
	proto.OpDelete: "delete", proto.OpDeleteContainer: "delete",
	proto.OpSetData: "setData", proto.OpSetACL: "setACL", proto.OpCheck: "check", proto.OpMulti: "multi", proto.OpReconfig: "reconfig",
	proto.OpCreateSession: "createSession", proto.OpCloseSession: "closeSession", proto.OpError: "error",
}

// resumeSession is the type of what the log holds as a refusal, and [txn.Txn.IsMove] knows for a session's new connection.
const resumeSession = "resumeSession"

// TypeNames returns the types that an [Entry] or a [Change] can have.
func TypeNames() []string {
	names := slices.AppendSeq([]string{resumeSession}, maps.Values(typeNames))
	slices.Sort(names)
	return slices.Compact(names)
}

// ID is a zxid or a session, written in hex.
type ID int64

func (id ID) String() string { return zxid.Hex(int64(id)) }

// MarshalText implements [encoding.TextMarshaler].
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// Entry is a transaction as it is shown. Programs read its JSON.
type Entry struct {
	Timeline int       `json:"timeline,omitempty"`
	Zxid     ID        `json:"zxid"`
	Time     time.Time `json:"time"`
	Session  ID        `json:"session"`
	// Author is nil if it is unknown. [Decode] leaves it so, since it takes an [AuthorFinder].
	Author *txn.Author `json:"author,omitempty"`
	Cxid   int32       `json:"cxid"`
	Type   string      `json:"type"`
	// Error is why the request was refused. Then nothing has changed.
	Error     string `json:"error,omitempty"`
	TimeoutMs int32  `json:"timeoutMs,omitempty"`
	// Changes has one for a plain write, a multi's parts, or the deletes of a session's ephemerals.
	Changes []Change `json:"changes"`
}

// Change is what a transaction did to one znode.
type Change struct {
	Type       string   `json:"type"`
	Path       string   `json:"path"`
	Mode       string   `json:"mode,omitempty"`
	TTLMs      int64    `json:"ttlMs,omitempty"`
	Version    *int32   `json:"version,omitempty"`
	DataLength *int     `json:"dataLength,omitempty"`
	Data       []byte   `json:"data,omitzero"`
	ACL        []Access `json:"acl,omitempty"`
}

// Access is one entry of an ACL.
type Access struct {
	Scheme string `json:"scheme"`
	ID     string `json:"id"`
	Perms  string `json:"perms"`
}

// Decode reads a record. Only with contents does the entry hold data and ACLs.
func Decode(record wal.Record, contents bool) (Entry, error) {
	var t txn.Txn
	if err := t.Decode(record); err != nil {
		return Entry{}, fmt.Errorf("transaction %s: %w", ID(record.Zxid()), err)
	}
	e := Entry{
		Zxid: ID(t.Zxid), Time: record.Time().UTC(), Session: ID(t.Session), Cxid: t.Cxid,
		Type: typeNames[t.Type], TimeoutMs: t.TimeoutMs, Changes: []Change{},
	}
	if t.IsMove() {
		e.Type = resumeSession
		return e, nil
	}
	parts := t.Parts
	if t.Type != proto.OpMulti {
		parts = []txn.Change{t.Change}
	}
	for _, path := range t.Ephemerals {
		parts = append(parts, txn.Change{Type: proto.OpDelete, Path: path})
	}
	failed := t.Failed()
	for _, part := range parts {
		if part.Code != proto.OK && e.Error == "" {
			e.Type, e.Error = typeNames[proto.OpError], part.Code.String()
		} else if part.Path != "" && !failed {
			e.Changes = append(e.Changes, newChange(part, contents))
		}
	}
	return e, nil
}

func newChange(part txn.Change, contents bool) Change {
	c := Change{Type: typeNames[part.Type], Path: part.Path, TTLMs: part.TTLMs}
	setsData := part.Type == proto.OpSetData || part.Type == proto.OpReconfig
	switch {
	case part.Type == proto.OpCreateContainer:
		c.Mode = "container"
	case part.Type == proto.OpCreateTTL:
		c.Mode = "ttl"
	case part.Ephemeral:
		c.Mode = "ephemeral"
	case setsData || part.Type == proto.OpSetACL:
		c.Version = &part.Version
	}
	if setsData || part.Type.IsCreate() {
		c.DataLength = new(len(part.Data))
	}
	if contents {
		c.Data = bytes.Clone(part.Data)
	}
	if contents && (part.Type.IsCreate() || part.Type == proto.OpSetACL) {
		c.ACL = DescribeACL(part.ACL)
	}
	return c
}

// DescribeACL returns the entries of list, with their hashes.
func DescribeACL(list acl.List) (entries []Access) {
	for entry := range list.All() {
		entries = append(entries, Access{entry.Scheme, entry.ID, permLetters(entry.Perms)})
	}
	return entries
}

func (a Access) String() string { return base.PrintableWord(a.Scheme + ":" + a.ID + ":" + a.Perms) }

// permLetters spells permissions as zkCli takes them. Programs may rely on the order, which is that of the bits.
func permLetters(perms int32) string {
	var granted []rune
	for bit, letter := range "rwcda" {
		if perms&(1<<bit) != 0 {
			granted = append(granted, letter)
		}
	}
	return string(granted)
}

// Actions says what e did, in a line for each znode.
func (e Entry) Actions() []string {
	switch {
	case e.Error != "":
		return []string{e.Type + " " + e.Error}
	case e.TimeoutMs != 0:
		return []string{fmt.Sprintf("%s timeoutMs=%d", e.Type, e.TimeoutMs)}
	case len(e.Changes) == 0:
		return []string{e.Type}
	}
	lines := make([]string, len(e.Changes))
	for i, c := range e.Changes {
		lines[i] = c.String()
		if c.Type != e.Type {
			lines[i] = e.Type + ": " + lines[i]
		}
	}
	return lines
}

func (c Change) String() string {
	fields := []string{c.Type, base.PrintableWord(c.Path)}
	if c.Mode != "" {
		fields = append(fields, "mode="+c.Mode)
	}
	if c.TTLMs != 0 {
		fields = append(fields, fmt.Sprint("ttlMs=", c.TTLMs))
	}
	if c.Version != nil {
		fields = append(fields, fmt.Sprint("version=", *c.Version))
	}
	if c.DataLength != nil {
		fields = append(fields, fmt.Sprint("bytes=", *c.DataLength))
	}
	for _, a := range c.ACL {
		fields = append(fields, "acl="+a.String())
	}
	if c.Data != nil {
		fields = append(fields, "data="+strconv.Quote(string(c.Data)))
	}
	return strings.Join(fields, " ")
}

func (e Entry) write(out io.Writer, asJSON bool) error {
	if asJSON {
		return WriteJSON(out, e)
	}
	var text []byte
	head := e.heading()
	for _, action := range e.Actions() {
		text = fmt.Appendf(text, "%s %s\n", head, action)
	}
	_, err := out.Write(text)
	return err
}

// hasAuthor is false of what begins a connection, which comes before any login and is never given one.
func (e Entry) hasAuthor() bool {
	return e.Type != typeNames[proto.OpCreateSession] && e.Type != resumeSession
}

func (e Entry) heading() string {
	words := []string{base.FormatTime(e.Time), e.Zxid.String()}
	if e.Timeline != 0 {
		words = append(words, "timeline="+strconv.Itoa(e.Timeline))
	}
	if e.hasAuthor() {
		words = append(words, e.Author.String())
	}
	return strings.Join(append(words, "session="+e.Session.String()), " ")
}

// WriteJSON writes v as one line that is safe on a terminal.
func WriteJSON(out io.Writer, v any) error {
	line, err := json.Marshal(v)
	if err == nil {
		_, err = out.Write(append(base.PrintableJSON(line), '\n'))
	}
	return err
}
