package bucket

import (
	"bytes"
	"strings"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/wal"
)

// parentOfDeleted returns the parent of the znode that c deletes, or "" if it deletes none.
func parentOfDeleted(c *txn.Change) string {
	slash := strings.LastIndexByte(c.Path, '/')
	if slash < 0 || !c.Type.IsDelete() {
		return ""
	}
	return c.Path[:max(slash, 1)]
}

func (q *VersionQuery) matches(c *txn.Change) bool {
	return q.Kinds != DeletedChildren && c.Path == q.Path || q.Kinds != OwnChanges && q.Path != "" && parentOfDeleted(c) == q.Path
}

// room is what a page can still take.
type room struct {
	versions int
	bytes    int64
}

func (r room) fits(versions int, bytes int64) bool { return versions <= r.versions && bytes <= r.bytes }

func (v *Version) size() int64 {
	size := len(v.Path) + len(v.Data)
	if v.ACL != (acl.List{}) {
		size += v.ACL.Size()
	}
	return int64(size)
}

// findings is the newest versions in a run of records, which can only be read oldest first.
type findings struct {
	query    *VersionQuery
	path     []byte
	timeline int
	room     room
	// upTo is the last transaction that counts, and lastParts how many of its changes do.
	upTo      int64
	lastParts int

	versions   []Version // Oldest first.
	bytes      int64
	overflowed bool // Older ones were dropped.
	authors    authorReader
	txn        txn.Txn
}

func (f *findings) visit(record wal.Record) (more bool, err error) {
	if record.Zxid() > f.upTo {
		return false, nil
	}
	author := f.authors.next(record)
	if !bytes.Contains(record, f.path) {
		return true, nil
	}
	t := &f.txn
	if err := t.Decode(record); err != nil {
		return false, err
	}
	for part, c := range t.Changes() {
		if f.query.matches(c) && (t.Zxid < f.upTo || part < f.lastParts) {
			f.add(Version{
				Change: *c, Within: t.Type, Timeline: f.timeline, Zxid: Zxid(t.Zxid), Time: record.Time().UTC(),
				Session: t.Session, Cxid: t.Cxid, Author: author, part: part, needsLookBack: f.authors.dependsOnEarlier(),
			})
		}
	}
	return true, nil
}

func (f *findings) add(v Version) {
	v.Data = bytes.Clone(v.Data)
	f.versions, f.bytes = append(f.versions, v), f.bytes+v.size()
	for len(f.versions) > 1 && !f.room.fits(len(f.versions), f.bytes) {
		f.bytes -= f.versions[0].size()
		f.versions[0], f.versions, f.overflowed = Version{}, f.versions[1:], true
	}
}
