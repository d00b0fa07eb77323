package console

import (
	"bytes"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/admin"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

// previewBytes is as much of a value as comes with its znode.
const previewBytes = 64 << 10

// znodes is the tree that a request reads: the one that is served, or a past one.
type znodes interface {
	Browse(who *auth.Principal, path string) (tree.Node, iter.Seq[tree.Child], proto.Code)
	Descendants(path string) int
}

var modes = map[proto.CreateMode]string{
	proto.Persistent: "persistent", proto.Ephemeral: "ephemeral", proto.Container: "container", proto.TTL: "ttl",
}

type znodeView struct {
	Path    string     `json:"path"`
	Mode    string     `json:"mode"`
	TTLMs   int64      `json:"ttlMs,omitempty"`
	Stat    statView   `json:"stat"`
	ACL     []aclEntry `json:"acl"`
	Preview []byte     `json:"preview"` // Nil for null data.
	// Indented is the data for people to read, if it is JSON.
	Indented string `json:"indented,omitempty"`
}

type statView struct {
	Czxid          bucket.Zxid      `json:"czxid"`
	Mzxid          bucket.Zxid      `json:"mzxid"`
	Pzxid          bucket.Zxid      `json:"pzxid"`
	Ctime          time.Time        `json:"ctime"`
	Mtime          time.Time        `json:"mtime"`
	Version        int32            `json:"version"`
	CVersion       int32            `json:"cversion"`
	AVersion       int32            `json:"aversion"`
	EphemeralOwner health.SessionID `json:"ephemeralOwner,omitempty"`
	DataLength     int32            `json:"dataLength"`
	NumChildren    int32            `json:"numChildren"`
}

type aclEntry struct {
	identity
	Permissions []string `json:"permissions"`
}

type childView struct {
	Name        childName `json:"name"`
	Mode        string    `json:"mode"`
	DataLength  int       `json:"dataLength"`
	NumChildren int32     `json:"numChildren"`
}

// childName is the tree's own bytes, since most are passed over.
type childName []byte

func (n childName) MarshalText() ([]byte, error) { return n, nil }

func (r *request) path() (string, error) {
	path := r.query.Get("path")
	if !strings.HasPrefix(path, "/") {
		return "", badRequest("a path begins with /")
	}
	return path, nil
}

// browse is the only way to a znode.
func (r *request) browse() (tree.Node, iter.Seq[tree.Child], error) {
	path, err := r.path()
	if err != nil {
		return tree.Node{}, nil, err
	}
	n, children, code := r.znodes.Browse(r.who, path)
	switch code {
	case proto.OK:
		return n, children, nil
	case proto.NoNode:
		return n, nil, admin.Refuse(http.StatusNotFound, "no-node", "it has been deleted, or the path is mistyped")
	}
	return n, nil, admin.Refuse(http.StatusForbidden, "no-auth", r.explainDenial("open it", "its ACL does not let you read it; sign in as a user that it names"))
}

func (r *request) znode() (any, error) {
	n, _, err := r.browse()
	if err != nil {
		return nil, err
	}
	mode, ttlMs := n.Mode()
	return znodeView{
		Path: r.query.Get("path"), Mode: modes[mode], TTLMs: ttlMs, Stat: describeStat(n.ClientStat()),
		ACL: r.describeACL(n.ACL), Preview: n.Data[:min(len(n.Data), previewBytes)],
		Indented: string(indentedJSON(n.Data, previewBytes)),
	}, nil
}

// describeACL needs no check, since whoever may read a znode may read its ACL.
func (r *request) describeACL(list acl.List) []aclEntry {
	entries := []aclEntry{}
	for _, entry := range r.who.Show(list) {
		entries = append(entries, aclEntry{identity{entry.Scheme, entry.ID}, permissionNames(entry.Perms)})
	}
	return entries
}

func describeStat(s proto.Stat) statView {
	return statView{
		Czxid: bucket.Zxid(s.Czxid), Mzxid: bucket.Zxid(s.Mzxid), Pzxid: bucket.Zxid(s.Pzxid),
		Ctime: time.UnixMilli(s.Ctime).UTC(), Mtime: time.UnixMilli(s.Mtime).UTC(),
		Version: s.Version, CVersion: s.CVersion, AVersion: s.AVersion,
		EphemeralOwner: health.SessionID(s.EphemeralOwner), DataLength: s.DataLength, NumChildren: s.NumChildren,
	}
}

func permissionNames(perms int32) []string {
	names := []string{}
	for bit, name := range []string{"read", "write", "create", "delete", "admin"} {
		if perms&(acl.Read<<bit) != 0 {
			names = append(names, name)
		}
	}
	return names
}

func (r *request) data() (any, error) {
	n, _, err := r.browse()
	return download(n.Data), err
}

var filters = map[string]proto.Filter{
	"": proto.AllChildren, "all": proto.AllChildren, "persistent": proto.PersistentChildren, "ephemeral": proto.EphemeralChildren,
}

func (r *request) filter() (proto.Filter, error) {
	filter, ok := filters[r.query.Get("kind")]
	if !ok {
		return 0, badRequest("kind must be all, persistent or ephemeral")
	}
	return filter, nil
}

func describeChild(child tree.Child) childView {
	mode, _ := child.Mode()
	return childView{child.Name, modes[mode], len(child.Data), child.Children}
}

func compareNames(a, b childView) int { return bytes.Compare(a.Name, b.Name) }

// sequenceOrder is that in which sequential children were made, after all others by name.
// No sequence number is as high as the parent's counter, which tells most other digits apart.
func sequenceOrder(counter int32) func(a, b childView) int {
	const digits = 10
	above := fmt.Appendf(nil, "%0*d", digits, counter)
	sequence := func(name []byte) []byte {
		suffix := name[max(len(name)-digits, 0):]
		if len(suffix) < digits || bytes.Compare(suffix, above) >= 0 || len(bytes.TrimLeft(suffix, "0123456789")) > 0 {
			return nil
		}
		return suffix
	}
	return func(a, b childView) int {
		if order := bytes.Compare(sequence(a.Name), sequence(b.Name)); order != 0 {
			return order
		}
		return compareNames(a, b)
	}
}

func (r *request) children() (any, error) {
	filter, err := r.filter()
	if err != nil {
		return nil, err
	}
	parent, children, err := r.browse()
	if err != nil {
		return nil, err
	}
	order, isKnown := map[string]func(a, b childView) int{
		"": compareNames, "name": compareNames, "sequence": sequenceOrder(parent.CVersion),
	}[r.query.Get("order")]
	if !isKnown {
		return nil, badRequest("order must be name or sequence")
	}
	page, err := r.paging("after", "upTo")
	if err != nil {
		return nil, err
	}
	found, visible := newList(page, childView{Name: childName(page.cursor)}, order), r.serving.VisibleTo(r.who)
	prefix, search := []byte(r.query.Get("prefix")), []byte(r.query.Get("search"))
	for child := range children {
		if visible.Hides(child.ACL) {
			found.Hidden++
		} else if bytes.HasPrefix(child.Name, prefix) && bytes.Contains(child.Name, search) && filter.Passes(child.IsEphemeral()) {
			found.add(describeChild(child))
		}
	}
	return found.finish(func(c childView) string { return string(c.Name) }), nil
}
