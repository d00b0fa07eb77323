//go:build interop

package speed

import (
	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/cli/bench"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// These loads give Paddock one of Keeper's extensions, and Apache the one request that does the same. For
// a subtree that favours Apache, whose clients would first have to list it.

const keeperChildren = 100

func byKind(o *owner, extension, plain call) call {
	if o.kind == rig.Paddock {
		return extension
	}
	return plain
}

func multiOf(parts ...proto.Request) call {
	return write(proto.Request{Op: proto.OpMulti, Parts: parts})
}

func checkAbsence(o *owner) bench.Script {
	absent := o.dir + "/absent"
	return repeat(byKind(o,
		multiOf(proto.Request{Op: proto.OpCheckNotExists, Path: absent, Version: proto.AnyVersion}), multiOf(create(absent, nil), remove(absent))))
}

func listWithData(o *owner) bench.Script {
	dir, gets := o.directory(o.dir+"-values"), proto.Request{Op: proto.OpMultiRead}
	for i := range keeperChildren {
		o.do(create(dir+"/"+itemName(i), o.values.Next()))
		gets.Parts = append(gets.Parts, proto.Request{Op: proto.OpGetData, Path: dir + "/" + itemName(i)})
	}
	values := keeperChildren * o.get().reply.BodySize
	list := proto.Request{Op: proto.OpDetailedList, Path: dir, Details: proto.Details{WithStat: true, WithData: true}}
	return repeat(byKind(o,
		call{list, bench.Expected{BodySize: listing(dir, keeperChildren).reply.BodySize + proto.StatSize + 2*lengthSize + values}},
		call{gets, bench.Expected{BodySize: (keeperChildren+1)*multiHeaderSize + values}}))
}

// buildAndRemove does both in one multi, so that the load leaves nothing behind.
func buildAndRemove(o *owner) bench.Script {
	root := o.dir + "/subtree"
	creates, deletes := []proto.Request{create(root, nil)}, []proto.Request(nil)
	for i := range keeperChildren {
		creates, deletes = append(creates, create(root+"/"+itemName(i), nil)), append(deletes, remove(root+"/"+itemName(i)))
	}
	return repeat(byKind(o,
		multiOf(append(creates, proto.Request{Op: proto.OpRemoveRecursive, Path: root, Limit: proto.NoLimit})...),
		multiOf(append(append(creates, deletes...), remove(root))...)))
}
