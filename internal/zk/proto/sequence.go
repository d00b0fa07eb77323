package proto

import (
	"path"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/zk/acl"
)

// counterMarker begins the name of a child that exists only inside a multi.
const counterMarker = "paddock-counter-"

// SequenceCounter returns the number that the znode's next sequential child gets.
// CVersion counts creates and deletes, and overflows before the counter does.
func (s *Stat) SequenceCounter() int32 { return int32(uint32(s.CVersion+s.NumChildren) / 2) }

// RaiseCounter returns two parts for a multi, which create and delete a child of
// parent. On any server, that raises the parent's sequence counter by one. For a
// superuser, a Paddock leader also raises it to at least counter.
func RaiseCounter(parent string, counter int32) []Request {
	child := path.Join(parent, counterMarker+strconv.Itoa(int(counter)))
	return []Request{
		{Op: OpCreate, Path: child, ACL: acl.Open.Entries()},
		{Op: OpDelete, Path: child, Version: AnyVersion},
	}
}

// RaisedCounter returns the counter that parts ask for, if they begin as
// [RaiseCounter] makes them, or else 0. A create alone asks for nothing, so a
// superuser can safely copy a znode that someone has given such a name.
func RaisedCounter(parts []Request) int32 {
	if len(parts) < 2 || parts[0].Op != OpCreate || parts[1].Op != OpDelete || parts[0].Path != parts[1].Path {
		return 0
	}
	digits, isMarker := strings.CutPrefix(path.Base(parts[0].Path), counterMarker)
	if counter, err := strconv.ParseUint(digits, 10, 31); isMarker && err == nil {
		return int32(counter)
	}
	return 0
}
