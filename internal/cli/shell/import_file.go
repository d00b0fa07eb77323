package shell

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/cli/subtree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// importFile is an export that has been checked whole.
type importFile struct {
	root string
	// creates are in the order of an export, with paths below the root. Each one's number is its sequence.
	creates requestSpool
	facts   []znodeFacts // For each of creates.
}

// znodeFacts is what only a znode's children can tell.
type znodeFacts struct {
	counter  int32 // What its sequence counter must reach.
	isParent bool
}

func (f *importFile) read(ctx context.Context, text io.Reader, withACL bool, stage *progress) (err error) {
	defer stage.end()
	last, isSorted := "", true
	f.root, err = readExport(text, func(n *exported) error {
		create, err := n.create(withACL)
		if err != nil {
			return err
		}
		last, isSorted = n.Path, isSorted && comparePaths(last, n.Path) <= 0
		stage.add(1)
		return cmp.Or(ctx.Err(), f.creates.add(create, n.Sequence))
	})
	if err == nil && !isSorted {
		err = f.sort()
	}
	if err != nil {
		return err
	}
	return f.findFacts()
}

func (n *exported) create(withACL bool) (req proto.Request, err error) {
	switch {
	case !path.IsAbs(n.Path) || path.Clean(n.Path) != n.Path:
		return req, fmt.Errorf(`%q is no path; each znode needs one such as "/a/b"`, n.Path)
	case withACL && n.ACL != nil && len(n.ACL) == 0:
		return req, fmt.Errorf("%q has an empty acl; give it an entry, or leave it out to make the znode open", n.Path)
	case n.Sequence < 0:
		return req, fmt.Errorf("%q has a negative sequence", n.Path)
	case n.Text != nil && n.Base64 != nil:
		return req, fmt.Errorf("%q has both text and base64", n.Path)
	}
	req = proto.Request{Op: proto.OpCreate, Path: n.Path, Data: n.Base64, ACL: openACL}
	if n.Text != nil {
		req.Data = append([]byte{}, *n.Text...)
	}
	if withACL && len(n.ACL) > 0 {
		req.ACL, err = parseACL(n.ACL)
	}
	return req, err
}

// comparePaths puts "/a/b" before "/a-b", so that a subtree stays together.
func comparePaths(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return cmp.Compare(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b))
}

// sort puts an edited file into the order of an export. It holds every path, but no data.
func (f *importFile) sort() error {
	type place struct {
		path   string
		offset int64
	}
	places, offset := make([]place, 0, f.creates.count), int64(0)
	err := f.creates.each(func(create proto.Request, _ int32) error {
		places = append(places, place{create.Path, offset})
		offset += f.creates.lastSize
		return nil
	})
	if err != nil {
		return err
	}
	byPath := func(a, b place) int { return comparePaths(a.path, b.path) }
	slices.SortFunc(places, byPath)
	unsorted := f.creates
	defer unsorted.close()
	f.creates = requestSpool{}
	for _, p := range places {
		if i, found := slices.BinarySearchFunc(places, place{path: path.Dir(p.path)}, byPath); found && places[i].offset > p.offset {
			return orphanError(p.path)
		}
		if err := unsorted.readOne(unsorted.from(p.offset), f.creates.add); err != nil {
			return err
		}
	}
	return nil
}

func orphanError(path string) error {
	return fmt.Errorf(`%q comes before its parent; paths are below the root, which comes first, as "/"`, path)
}

// findFacts also checks that the paths make a tree. It holds only the znodes above the present one.
func (f *importFile) findFacts() error {
	type parent struct {
		index, pathLength int
		children          subtree.ChildNames
	}
	var above []parent
	leave := func() {
		p := above[len(above)-1]
		facts := &f.facts[p.index]
		facts.counter, above = p.children.Needed(cmp.Or(facts.counter, p.children.Next)), above[:len(above)-1]
	}
	last := ""
	f.facts = make([]znodeFacts, 0, f.creates.count)
	err := f.creates.each(func(create proto.Request, sequence int32) error {
		if create.Path == last {
			return fmt.Errorf("%q comes twice", last)
		}
		if dir := path.Dir(create.Path); create.Path != "/" {
			for len(above) > 0 && above[len(above)-1].pathLength > len(dir) {
				leave()
			}
			if len(above) == 0 || above[len(above)-1].pathLength != len(dir) || !strings.HasPrefix(last, dir) {
				return orphanError(create.Path)
			}
			p := &above[len(above)-1]
			p.children.Add(create.Path)
			f.facts[p.index].isParent = true
		}
		last, above = create.Path, append(above, parent{index: len(f.facts), pathLength: len(create.Path)})
		f.facts = append(f.facts, znodeFacts{counter: sequence})
		return nil
	})
	for len(above) > 0 {
		leave()
	}
	return err
}
