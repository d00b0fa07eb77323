package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// This file adds up znodes by subtree, and lists the largest.

// SubtreeUsage is the total at and below a path. Programs read its JSON.
type SubtreeUsage struct {
	Path  string `json:"path"`
	Count int64  `json:"count"`
	Bytes int64  `json:"bytes"` // Of paths and data.
	// Memory estimates what the znodes take of a Paddock server's heap. Writes have none.
	Memory int64 `json:"memory,omitzero"`

	children map[string]*SubtreeUsage
}

// size is what ranks a subtree: the memory of znodes, or the bytes of writes.
func (s *SubtreeUsage) size() int64 { return cmp.Or(s.Memory, s.Bytes) }

func compareSizes(a, b *SubtreeUsage) int {
	return cmp.Or(cmp.Compare(b.size(), a.size()), cmp.Compare(a.Path, b.Path))
}

// largestChildren returns the top ones in order, or with 0, all.
func (s *SubtreeUsage) largestChildren(top int) (largest []*SubtreeUsage) {
	if top <= 0 || top >= len(s.children) {
		return slices.SortedFunc(maps.Values(s.children), compareSizes)
	}
	var least *SubtreeUsage // What is smaller need not be sorted.
	trim := func() {
		slices.SortFunc(largest, compareSizes)
		largest, least = largest[:top], largest[top-1]
	}
	for _, child := range s.children {
		if least != nil && compareSizes(child, least) > 0 {
			continue
		}
		if largest = append(largest, child); len(largest) == 2*top {
			trim()
		}
	}
	trim()
	return largest
}

// UsageTally keeps totals for Root, and for Depth levels below it.
type UsageTally struct {
	Root  string
	Depth int
	Top   int // How many of a znode's children are listed; 0 is all.
	// IsDepthFirst says that each subtree comes in one run, so those that are too small to be listed can be dropped.
	IsDepthFirst bool

	total SubtreeUsage
}

// AddZnode counts a znode, unless it lies outside the root.
func (t *UsageTally) AddZnode(path string, dataLength int, mode proto.CreateMode, hasHadChildren bool) {
	t.add(path, dataLength, tree.Footprint(path, dataLength, mode, hasHadChildren))
}

// AddWrite is [UsageTally.AddZnode] for a write to one.
func (t *UsageTally) AddWrite(path string, dataLength int) { t.add(path, dataLength, 0) }

func (t *UsageTally) add(path string, dataLength, memory int) {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(t.Root, "/"))
	if !ok || rest != "" && rest[0] != '/' {
		return
	}
	for s, depth := &t.total, 0; ; depth++ {
		s.Count++
		s.Bytes += int64(len(path) + dataLength)
		s.Memory += int64(memory)
		if depth >= t.Depth || len(rest) <= 1 {
			return
		}
		name, _, _ := strings.Cut(rest[1:], "/")
		rest = rest[1+len(name):]
		if s.children == nil {
			s.children = map[string]*SubtreeUsage{}
		}
		if s.children[name] == nil {
			if t.IsDepthFirst && t.Top > 0 && len(s.children)/2 >= t.Top {
				for _, small := range s.largestChildren(0)[t.Top:] {
					delete(s.children, small.Path[strings.LastIndexByte(small.Path, '/')+1:])
				}
			}
			s.children[name] = &SubtreeUsage{Path: path[:len(path)-len(rest)]}
		}
		s = s.children[name]
	}
}

// Largest lists each subtree before its children, and those by size.
func (t *UsageTally) Largest() (list []SubtreeUsage) {
	var visit func(*SubtreeUsage)
	visit = func(s *SubtreeUsage) {
		list = append(list, *s)
		for _, child := range s.largestChildren(t.Top) {
			visit(child)
		}
	}
	t.total.Path = t.Root
	visit(&t.total)
	return list
}

// PrintUsage writes a table, whose column of counts has the heading counted.
func PrintUsage(out io.Writer, counted string, list []SubtreeUsage) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "SIZE\t%s\tPATH\n", counted)
	for _, s := range list {
		fmt.Fprintf(w, "%s\t%d\t%s\n", humanize.IBytes(uint64(s.size())), s.Count, base.PrintableName(s.Path))
	}
	return w.Flush()
}
