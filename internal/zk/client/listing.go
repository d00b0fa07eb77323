package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Listing says which children of a znode to go through. They come sorted by their bytes.
type Listing struct {
	Path   string
	After  string // Only names that sort after this one are listed.
	Limit  uint32 // How many are listed; 0 is all.
	Filter proto.Filter
	Watch  bool // Whether to set a watch on the children.
}

// Listed is what a [Listing] found besides names.
type Listed struct {
	Stat proto.Stat // Of the directory, when the listing began.
	// Unreadable is the path of the first child that the filter could not judge, and so left out.
	Unreadable string
}

// RefusedError means that the server would not list a directory, or the rest of it.
type RefusedError struct {
	Path string
	Code proto.Code
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("list %s: the server answered %v", e.Path, e.Code)
}

// ErrStop is for a visitor that needs no more names. [Pipeline.List] then succeeds.
var ErrStop = errors.New("the listing was stopped")

type lister struct {
	Listing
	Listed
	pipeline *Pipeline
	visit    func(name []byte) error
	hasPages bool

	count   uint32
	query   pageQuery // The latest.
	arrived *rawReply // Its reply, once that has been handled.
}

// List calls visit for each child, and holds two pages of them at most. One that is there throughout
// is visited once. The visitor may use the pipeline, and must not keep its argument.
func (p *Pipeline) List(ctx context.Context, how Listing, visit func(name []byte) error) (_ Listed, err error) {
	l := &lister{Listing: how, pipeline: p, visit: visit}
	if l.hasPages, err = p.hasPages(ctx, how.Path); err == nil {
		err = l.run(ctx)
	}
	if err == nil {
		return l.Listed, p.Wait(ctx)
	}
	if p.Abandon(); errors.Is(err, ErrStop) {
		err = nil
	}
	return l.Listed, err
}

func (l *lister) run(ctx context.Context) error {
	filtered := proto.Details{Filter: l.Filter}
	if err := l.ask(ctx, pageQuery{after: []byte(l.After), details: filtered, watch: l.Watch}, 0); err != nil {
		return err
	}
	for isFirst := true; ; isFirst = false {
		raw, err := l.await(ctx)
		switch {
		case err != nil:
			return err
		case raw.Code == proto.NoNode && !isFirst: // Its children went before it did.
			return nil
		case raw.Code != proto.OK:
			return &RefusedError{l.Path, raw.Code}
		}
		names, stat, err := decodePage(raw)
		if err != nil {
			return l.pipeline.explain(err, l.Path)
		}
		if isFirst {
			l.Stat = stat
		}
		isUnjudged := l.Filter != proto.AllChildren && (!l.hasPages || l.query.details != filtered)
		// The server makes the next page while this one is visited.
		hasMore := names.next != nil && (l.Limit == 0 || isUnjudged || len(names.starts) < int(l.Limit-l.count))
		if hasMore {
			err = l.ask(ctx, pageQuery{after: names.next, details: filtered}, len(names.starts))
		}
		if err == nil {
			err = l.visitPage(ctx, &names, isUnjudged)
		}
		if err != nil || !hasMore {
			return err
		}
	}
}

// ask is told how many names are yet to be visited before the page.
func (l *lister) ask(ctx context.Context, q pageQuery, unvisited int) error {
	if q.path = l.Path; l.Limit > 0 && l.Filter == proto.AllChildren { // A server counts before it filters.
		q.limit = l.Limit - l.count - uint32(unvisited)
	}
	l.query, l.arrived = q, nil
	defer l.pipeline.flush()
	return l.pipeline.send(ctx, q.request(l.hasPages), 0, func(raw rawReply) error {
		l.arrived = &raw
		return nil
	})
}

func (l *lister) await(ctx context.Context) (rawReply, error) {
	if err := l.pipeline.Wait(ctx); err != nil {
		return rawReply{}, err
	}
	if !mayBeRefusedForChild(*l.arrived, l.query.details) {
		return *l.arrived, nil
	}
	l.query.details = proto.Details{}
	if err := l.ask(ctx, l.query, 0); err != nil {
		return rawReply{}, err
	}
	return l.await(ctx)
}

func (l *lister) visitPage(ctx context.Context, names *page, isUnjudged bool) (err error) {
	after := []byte(l.After)
	var batch [][]byte
	for err == nil && !names.isEmpty() {
		switch name, _ := names.take(); {
		case bytes.Compare(name, after) <= 0:
		case !isUnjudged:
			err = l.show(name)
		default:
			if batch = append(batch, name); len(batch) == MaxInFlight || names.isEmpty() {
				batch, err = batch[:0], l.showPassing(ctx, batch)
			}
		}
	}
	return err
}

// showPassing applies the filter where the server has not.
func (l *lister) showPassing(ctx context.Context, names [][]byte) (err error) {
	type verdict struct {
		code   proto.Code
		passes bool
	}
	verdicts := make([]verdict, len(names))
	pathOf := func(name []byte) string { return strings.TrimSuffix(l.Path, "/") + "/" + string(name) }
	for i := 0; i < len(names) && err == nil; i++ {
		err = l.pipeline.Send(ctx, proto.Request{Op: proto.OpExists, Path: pathOf(names[i])}, 0, func(reply Reply) error {
			verdicts[i] = verdict{reply.Code, l.Filter.Passes(reply.Stat.EphemeralOwner != 0)}
			return nil
		})
	}
	if err == nil {
		err = l.pipeline.Wait(ctx)
	}
	for i := 0; i < len(names) && err == nil; i++ {
		switch v := verdicts[i]; {
		case v.code == proto.OK && v.passes:
			err = l.show(names[i])
		case v.code == proto.NoAuth && l.Unreadable == "":
			l.Unreadable = pathOf(names[i])
		case v.code != proto.OK && v.code != proto.NoAuth && v.code != proto.NoNode:
			err = &RefusedError{pathOf(names[i]), v.code}
		}
	}
	return err
}

func (l *lister) show(name []byte) error {
	if err := l.visit(name); err != nil {
		return err
	}
	if l.count++; l.count == l.Limit {
		return ErrStop
	}
	return nil
}
