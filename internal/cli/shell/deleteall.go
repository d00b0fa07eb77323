package shell

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// deleteall first walks the subtree, and spools a delete for each znode, children first. The
// deletes of any subtree are then in one run, for which a recursive remove can stand.

// defaultBatch is more deletes than fit in a transaction under the default jute.maxbuffer.
const defaultBatch = 1 << 16

func (s *Shell) deleteAll(flags *pflag.FlagSet) action {
	batch := flags.IntP("batch", "b", defaultBatch, "have at most this `number` of deletes in flight")
	return s.onExactPath(func(ctx context.Context, path string, _ []string) error {
		if path == s.serverPath("/") || path == tree.SystemPath {
			return failf(statusUsage, "%s cannot be deleted; name the subtrees below it", base.PrintableName(path))
		}
		d := deletion{batch: max(*batch, 1), maxBytes: s.MaxRequest}
		defer d.deletes.close()
		if s.isConnected() { // What a server offers changes with the members of its ensemble.
			if err := s.link.AskFeatures(ctx); err != nil {
				return err
			}
		}
		if err := s.walkToChange(ctx, client.Traversal{Root: path}, d.add); err != nil {
			return err
		}
		if !s.link.Features().Has(proto.FeatureRemoveRecursive) {
			d.runs = nil
		}
		return s.applyDeletion(ctx, &d)
	})
}

type deletion struct {
	batch, maxBytes int // What one recursive remove may have of znodes, and take of its transaction.

	deletes requestSpool
	runs    []run    // The largest subtrees that fit in a recursive remove, but for leaves.
	below   []amount // For each depth, what has been added there whose parent has not.
}

// run is the deletes of a subtree, by their places in the spool.
type run struct{ first, last int32 }

type amount struct{ znodes, bytes int }

func (d *deletion) add(n *client.Visit) error {
	for len(d.below) <= n.Depth+1 {
		d.below = append(d.below, amount{})
	}
	children := d.below[n.Depth+1]
	subtree := amount{children.znodes + 1, children.bytes + proto.DeleteSize + len(n.Path)}
	d.below[n.Depth+1] = amount{}
	d.below[n.Depth].znodes += subtree.znodes
	d.below[n.Depth].bytes += subtree.bytes
	if subtree.znodes > 1 && subtree.znodes <= d.batch && subtree.bytes <= d.maxBytes {
		r := run{int32(d.deletes.count - children.znodes), int32(d.deletes.count)}
		for len(d.runs) > 0 && d.runs[len(d.runs)-1].first >= r.first {
			d.runs = d.runs[:len(d.runs)-1]
		}
		d.runs = append(d.runs, r)
	}
	return d.deletes.add(proto.Request{Op: proto.OpDelete, Path: n.Path, Version: proto.AnyVersion}, 1)
}

// writesFrom leaves out the first deletes, which must not end inside a run.
func (d *deletion) writesFrom(first int32) writeSource {
	return func(use func(proto.Request, int32) error) error {
		at, runs := int32(-1), d.runs
		return d.deletes.each(func(req proto.Request, _ int32) error {
			switch at++; {
			case at < first:
			case len(runs) == 0 || at < runs[0].first:
				return use(req, 1)
			case at == runs[0].last:
				znodes := at - runs[0].first + 1
				runs = runs[1:]
				// With this limit, it fails if the subtree has grown since it was checked.
				return use(proto.Request{Op: proto.OpRemoveRecursive, Path: req.Path, Limit: uint32(znodes)}, znodes)
			}
			return nil
		})
	}
}

var errNotRemoved = errors.New("a recursive remove was not made")

// applyDeletion goes on with plain deletes once a recursive remove has failed for its size or
// for its opcode. The server's jute.maxbuffer may be less than the shell knows.
func (s *Shell) applyDeletion(ctx context.Context, d *deletion) error {
	stage := s.beginStage("Deleted", d.deletes.count)
	judge := func(req proto.Request, reply client.Reply) error {
		if req.Op == proto.OpRemoveRecursive && (reply.Code == proto.NotEmpty || reply.Code == proto.Unimplemented) {
			return errNotRemoved
		}
		if req.Op == proto.OpRemoveRecursive && reply.Code == proto.NoAuth {
			return fmt.Errorf("%w; it may be a znode below that one that you may not delete", refusal(req, reply.Code))
		}
		return refusalUnless(req, reply, proto.NoNode)
	}
	err := s.applyWrites(ctx, d.writesFrom(0), stage, d.batch, judge)
	if errors.Is(err, errNotRemoved) {
		d.runs = nil
		err = s.applyWrites(ctx, d.writesFrom(int32(stage.done)), stage, d.batch, judge)
	}
	return err
}
