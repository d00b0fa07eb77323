package txlog

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"mvdan.cc/sh/v3/syntax"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// burstPause ends a burst. A script or a recursive delete never waits so long, and a person at a prompt does.
const burstPause = 2 * time.Second

// burst is a run of changes of one type, by one session and author, under one top-level znode. Programs read its JSON.
type burst struct {
	Timeline  int         `json:"timeline,omitempty"`
	Session   ID          `json:"session"`
	Author    *txn.Author `json:"author,omitempty"`
	Type      string      `json:"type"`
	Path      string      `json:"path"` // The deepest that they are all at or below.
	Count     int         `json:"count"`
	FirstZxid ID          `json:"firstZxid"`
	LastZxid  ID          `json:"lastZxid"`
	FirstTime time.Time   `json:"firstTime"`
	LastTime  time.Time   `json:"lastTime"`
	Undo      []string    `json:"undo,omitempty"`
	// MayBeCut says that it starts so near the start of the range that it may have begun before.
	MayBeCut bool `json:"mayBeCut,omitempty"`

	hasOlderZnode bool // One that was there before the transaction that changed it.
}

type burstKey struct {
	session           ID
	author, kind, top string
}

// bursts holds those that may yet go on.
type bursts struct {
	open  map[burstKey]*burst
	ended []*burst
	swept time.Time
	start time.Time // Of the filter's range, if that has one.
}

// noteStart takes the time of each transaction in the range.
func (bs *bursts) noteStart(f Filter, at time.Time) {
	if f.FromZxid == 0 {
		bs.start = f.FromTime
	} else if bs.start.IsZero() {
		bs.start = at
	}
}

func (l *lister) addToBursts(e Entry) error {
	if e.Time.Sub(l.bursts.swept).Abs() > burstPause {
		l.bursts.swept = e.Time
		if err := l.writeBursts(func(b *burst) bool { return b.isOverBy(e) }); err != nil {
			return err
		}
	}
	created := map[string]bool{}
	for _, c := range e.Changes {
		if c.Type == "create" {
			created[c.Path] = true
		}
		if c.Type == "check" || !l.Filter.covers(c) || !l.Filter.hasType(e.Type) && !l.Filter.hasType(c.Type) {
			continue
		}
		if e.Type == "closeSession" { // Nobody asked for these deletes, and no restore undoes them.
			c.Type = e.Type
		}
		if b := l.bursts.add(e, c); !created[c.Path] {
			b.hasOlderZnode = true
		}
	}
	return nil
}

func (b *burst) isOverBy(e Entry) bool {
	return e.Timeline != b.Timeline || e.Time.Sub(b.LastTime).Abs() > burstPause
}

func (bs *bursts) add(e Entry, c Change) *burst {
	top, _, _ := strings.Cut(strings.TrimPrefix(c.Path, "/"), "/")
	key := burstKey{e.Session, e.Author.String(), c.Type, top}
	b := bs.open[key]
	if b != nil && b.isOverBy(e) {
		bs.ended, b = append(bs.ended, b), nil
	}
	if b == nil {
		b = &burst{Timeline: e.Timeline, Session: e.Session, Author: e.Author, Type: c.Type, Path: c.Path, FirstZxid: e.Zxid, FirstTime: e.Time}
		b.MayBeCut = !bs.start.IsZero() && e.Time.Sub(bs.start) <= burstPause
		bs.open[key] = b
	}
	for !tree.IsWithin(c.Path, b.Path) && b.Path != path.Dir(b.Path) {
		b.Path = path.Dir(b.Path)
	}
	b.Count, b.LastZxid, b.LastTime = b.Count+1, e.Zxid, e.Time
	return b
}

// writeBursts prints those that have ended.
func (l *lister) writeBursts(isOver func(*burst) bool) error {
	ended := l.bursts.ended
	maps.DeleteFunc(l.bursts.open, func(_ burstKey, b *burst) bool {
		if isOver(b) {
			ended = append(ended, b)
		}
		return isOver(b)
	})
	l.bursts.ended = nil
	slices.SortFunc(ended, func(a, b *burst) int {
		return cmp.Or(cmp.Compare(a.FirstZxid, b.FirstZxid), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Path, b.Path))
	})
	for _, b := range ended {
		if err := l.writeBurst(b); err != nil {
			return err
		}
	}
	return nil
}

func (l *lister) writeBurst(b *burst) error {
	if b.Undo = b.undo(l.Restore); l.JSON {
		return WriteJSON(l.Out, b)
	}
	text := Entry{Time: b.FirstTime, Zxid: b.FirstZxid, Timeline: b.Timeline, Author: b.Author, Session: b.Session}.heading() + " " + b.summary() + "\n"
	if b.Undo != nil {
		text += "    undo: " + shellLine(b.Undo) + "\n"
		if b.Type != "delete" {
			text += "    note: that also resets all else that has changed at or below the path since\n"
		}
	}
	if b.MayBeCut {
		text += "    note: it may have begun before this listing's range; start that earlier to see all of it\n"
	}
	_, err := fmt.Fprint(l.Out, text)
	return err
}

// undo is nil for what a restore would refuse or leave as it is, and if it would reset the whole tree.
func (b *burst) undo(restore []string) []string {
	if !b.hasOlderZnode || b.Path == "/" || tree.IsWithin(b.Path, tree.SystemPath) {
		return nil
	}
	command := append(slices.Clone(restore), "--to-zxid", (b.FirstZxid - 1).String(), "--path", b.Path)
	switch b.Type {
	case "delete":
		return command
	case "setData", "setACL":
		return append(command, "--overwrite")
	}
	return nil
}

func (b *burst) summary() string {
	where := base.PrintableWord(b.Path)
	if b.LastZxid != b.FirstZxid {
		where += fmt.Sprintf(", until %s (%s)", b.LastZxid, b.LastTime.Sub(b.FirstTime))
	}
	switch b.Type {
	case "create", "delete":
		return fmt.Sprintf("%sd %s under %s", b.Type, english.Plural(b.Count, "znode", ""), where)
	case "closeSession":
		return fmt.Sprintf("ended with %s under %s", english.Plural(b.Count, "ephemeral", ""), where)
	}
	return fmt.Sprintf("ran %s %s under %s", b.Type, english.Plural(b.Count, "time", ""), where)
}

// shellLine quotes for bash, whose $'…' keeps a name from steering the terminal.
func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		pieces := strings.Split(word, "!") // Quote knows nothing of the history that a prompt expands.
		for j, piece := range pieces {
			pieces[j], _ = syntax.Quote(piece, syntax.LangBash) // It fails only on a null byte, which no path or argument has.
		}
		quoted[i] = strings.Join(pieces, `\!`)
	}
	return strings.Join(quoted, " ")
}
