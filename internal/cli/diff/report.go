package diff

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/base/textdiff"
	"github.com/paddock-zk/paddock/internal/cli/txlog"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// Report prints the znodes that differ.
type Report struct {
	JSON bool
	// Contents adds data and ACLs, which may hold secrets.
	Contents bool
	// Writes adds who made each change, unless it is nil. Author needs it.
	Writes Writes
	Author txlog.AuthorFilter
	Out    io.Writer
}

// Totals counts znodes.
type Totals struct {
	Created, Deleted, Changed int
	Doubtful                  int // Left out, as their authors are unknown.
}

// entry is a change as it is shown. Programs read its JSON.
type entry struct {
	Type    string   `json:"type"`
	Path    string   `json:"path"`
	Differs []string `json:"differs,omitempty"`
	Before  *state   `json:"before,omitempty"`
	After   *state   `json:"after,omitempty"`
	Write   *write   `json:"write,omitempty"`
}

type state struct {
	Zxid       txlog.ID       `json:"zxid"`
	Time       time.Time      `json:"time"`
	Mode       string         `json:"mode,omitempty"`
	Session    txlog.ID       `json:"session,omitempty"`
	TTLMs      int64          `json:"ttlMs,omitempty"`
	DataLength int            `json:"dataLength"`
	Data       []byte         `json:"data,omitzero"`
	ACL        []txlog.Access `json:"acl,omitempty"`
}

var modes = map[proto.CreateMode]string{proto.Ephemeral: "ephemeral", proto.Container: "container", proto.TTL: "ttl"}

// Write compares two subtrees that are both at root.
func (r Report) Write(root string, before, after tree.Subtree) (totals Totals, err error) {
	for c := range changes(root, before, after) {
		e := entry{Path: c.path, Differs: c.differs, Before: r.describe(c.before), After: r.describe(c.after), Write: r.Writes[c.path]}
		switch isByAuthor, isDoubtful := r.Author.Match(e.author()); {
		case isDoubtful:
			totals.Doubtful++
			continue
		case !isByAuthor:
			continue
		case c.before == nil:
			e.Type, totals.Created = "created", totals.Created+1
		case c.after == nil:
			e.Type, totals.Deleted = "deleted", totals.Deleted+1
		default:
			e.Type, totals.Changed = "changed", totals.Changed+1
		}
		if err := r.write(e); err != nil {
			return totals, err
		}
	}
	return totals, nil
}

func (e entry) author() *txn.Author {
	if e.Write == nil {
		return nil
	}
	return e.Write.Author
}

func (r Report) describe(n *tree.Node) *state {
	if n == nil {
		return nil
	}
	mode, ttlMs := n.Mode()
	s := &state{
		Zxid: txlog.ID(n.Mzxid), Time: time.UnixMilli(n.Mtime).UTC(), DataLength: len(n.Data),
		Mode: modes[mode], Session: txlog.ID(n.ClientStat().EphemeralOwner), TTLMs: ttlMs,
	}
	if r.Contents {
		s.Data, s.ACL = n.Data, txlog.DescribeACL(n.ACL)
	}
	return s
}

func (r Report) write(e entry) error {
	if r.JSON {
		return txlog.WriteJSON(r.Out, e)
	}
	text := e.Type + " " + base.PrintableWord(e.Path)
	if e.Differs != nil {
		text += " (" + strings.Join(e.Differs, ", ") + ")"
	}
	if e.Write != nil {
		text += " zxid=" + e.Write.Zxid.String()
	}
	if r.Writes != nil {
		text += " " + e.author().String()
	}
	if e.Write != nil && e.Write.IsShared {
		text += " (others wrote to it too)"
	}
	if text += "\n"; r.Contents {
		text += contentsDiff(e.Before, e.After)
	}
	_, err := io.WriteString(r.Out, text)
	return err
}

// contentsDiff indents its lines, so that no value can pass for a change.
func contentsDiff(before, after *state) string {
	var out strings.Builder
	if old, current := before.attributes(), after.attributes(); old != current {
		for _, line := range [][2]string{{"before:", old}, {"after: ", current}} {
			if line[1] != "" {
				fmt.Fprintf(&out, "    %s %s\n", line[0], line[1])
			}
		}
	}
	old, current := before.data(), after.data()
	if !bytes.Equal(old, current) && (!utf8.Valid(old) || !utf8.Valid(current)) {
		return out.String() + "    The data is not text; --json has it in base64.\n"
	}
	for line := range textdiff.Lines(old, current) {
		fmt.Fprintf(&out, "    %s%s\n", line[:1], base.PrintableLines(line[1:]))
	}
	return out.String()
}

func (s *state) data() []byte {
	if s == nil {
		return nil
	}
	return s.Data
}

func (s *state) attributes() string {
	if s == nil {
		return ""
	}
	fields := []string{"mode=" + cmp.Or(s.Mode, "persistent")}
	if s.Session != 0 {
		fields = append(fields, "session="+s.Session.String())
	}
	if s.TTLMs != 0 {
		fields = append(fields, fmt.Sprint("ttlMs=", s.TTLMs))
	}
	if s.Data == nil {
		fields = append(fields, "data=null")
	}
	for _, a := range s.ACL {
		fields = append(fields, "acl="+a.String())
	}
	return strings.Join(fields, " ")
}
