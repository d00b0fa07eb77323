package console

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

// This file lists a subtree a page at a time, in the order of the shell's ls -R. It opens only
// the directories that lie on the page or lead to it, so a page costs no more in a larger tree.

const (
	// maxSteps ends a page that a filter keeps from filling. A step is about the work of looking at a child.
	maxSteps     = 1 << 20
	bytesPerStep = 16 // Of the path of a directory that is opened.
	stepsPerOpen = 16
	// pickedAtOnce is how many children one pass over a directory gives. It is more than a page holds.
	pickedAtOnce = 4 * maxLimit
)

// descendantsView names each znode by its path from the root of the subtree.
type descendantsView struct {
	Items []childView `json:"items"`
	neighbours
	// Total counts all, as getAllChildrenNumber does for the same viewer.
	Total int `json:"total"`
	// Hidden counts the children that the viewer may not see, in the directories that were opened.
	Hidden int `json:"hidden"`
}

type descent struct {
	descendantsView
	*request
	visible *chain.Visibility
	filter  proto.Filter
	prefix  string // The subtree's path, with a slash at its end.
	search  []byte
	page    paging

	last         string // Of the znodes that have been passed, shown or not.
	far          string // The cursor at which the page has ended.
	bytes, steps int
}

func (r *request) descendants() (_ any, err error) {
	d := &descent{request: r, visible: r.serving.VisibleTo(r.who), descendantsView: descendantsView{Items: []childView{}}}
	d.search = []byte(r.query.Get("search"))
	if d.page, err = r.paging("after", "upTo"); err != nil {
		return nil, err
	}
	if d.filter, err = r.filter(); err != nil {
		return nil, err
	}
	if _, _, err := r.browse(); err != nil {
		return nil, err
	}
	root := r.query.Get("path")
	d.Total, d.prefix = r.znodes.Descendants(root), strings.TrimSuffix(root, "/")+"/"
	if d.open(root, d.page.cursor); d.page.isBackward {
		slices.Reverse(d.Items)
	}
	d.neighbours = d.page.neighbours(d.far)
	return d.descendantsView, nil
}

// open goes through dir from a cursor within it, or else through all of it. It returns false if the page has ended first.
func (d *descent) open(dir, cursor string) bool {
	name, rest, _ := strings.Cut(cursor, "/")
	from, above := []byte(name), strings.TrimSuffix(dir, "/")+"/"
	for isFirst := true; ; isFirst = false {
		picked, more := d.pick(dir, from, isFirst)
		for _, child := range picked {
			if !d.visit(above, child, string(child.Name) == name, rest) {
				return false
			}
		}
		if more == 0 {
			return true
		}
		from = picked[len(picked)-1].Name
	}
}

// visit passes a znode and those below it. If it holds the cursor, rest is the cursor's path from there on.
func (d *descent) visit(above string, child childView, holdsCursor bool, rest string) bool {
	if !holdsCursor {
		rest = ""
	}
	descend := func() bool { return child.NumChildren == 0 || d.open(above+string(child.Name), rest) }
	if d.page.isBackward {
		return (holdsCursor && rest == "" || descend()) && d.add(above, child)
	}
	return (holdsCursor || d.add(above, child)) && descend()
}

// pick returns the next children that are to be shown or opened. Only a directory's first pass takes from itself.
func (d *descent) pick(dir string, from []byte, isFirst bool) (picked []childView, more int) {
	_, children, code := d.znodes.Browse(d.who, dir)
	if code != proto.OK { // It has gone or been closed meanwhile.
		return nil, 0
	}
	least, steps := base.NewLeast(pickedAtOnce, directed(d.page, compareNames)), stepsPerOpen+len(dir)/bytesPerStep
	compare := directed(d.page, bytes.Compare)
	for child := range children {
		steps++
		switch order := compare(child.Name, from); {
		case d.visible.Hides(child.ACL):
			if isFirst {
				d.Hidden++
			}
		case (len(from) == 0 || order > 0 || order == 0 && isFirst) && (child.Children > 0 || d.passes(child.Name, child.IsEphemeral())):
			least.Add(describeChild(child))
		}
	}
	if d.last != "" { // The way to the page is free, or a page might never get past it.
		d.steps += steps
	}
	return least.Sorted()
}

func (d *descent) passes(name []byte, isEphemeral bool) bool {
	return d.filter.Passes(isEphemeral) && bytes.Contains(name, d.search)
}

// add returns false if the page is full.
func (d *descent) add(above string, child childView) bool {
	path := above[len(d.prefix):] + string(child.Name)
	if len(d.Items) == d.page.limit || d.bytes >= fullBytes || d.steps >= maxSteps {
		if d.far = d.last; d.page.isBackward {
			d.far = path
		}
		return false
	}
	d.last = path
	if d.passes(child.Name, child.Mode == modes[proto.Ephemeral]) {
		child.Name = childName(d.last)
		text, _ := json.Marshal(child) // A failure comes again when the list is sent.
		d.Items, d.bytes = append(d.Items, child), d.bytes+len(text)
	}
	return true
}
