//go:build interop

package speed

import (
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/paddock-zk/paddock/internal/cli/bench"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// appLoads imitate applications. The one that leaves most on the disk comes last.
var appLoads = []load{
	{"app-clickhouse", scenario{connections: 16, inFlight: insertsInFlight, prepare: clickHouseInserts}, []reading{{"ClickHouse's insert", 0}}},
	{"app-directory-small", relisting(10_000), []reading{{"Create, list and delete in a directory of 10,000", 0}}},
	{"app-directory-large", relisting(100_000), []reading{{"Create, list and delete in a directory of 100,000", 0}}},
	{"app-solr", scenario{connections: 4, inFlight: 4, isBulky: true, prepare: solrStates}, []reading{{"Solr's state of 90 KB", 0}}},
}

const (
	insertsInFlight = 16
	clickHouseTable = "/clickhouse/tables/01/shop/page_events"
	clickHouseLog   = clickHouseTable + "/log"
	clickHouseBlock = clickHouseTable + "/blocks"
	clickHouseParts = clickHouseTable + "/replicas/replica-1/parts"
)

// clickHouseInserts keeps three directories at one size: each insert adds to all, and deletes an old child of each.
func clickHouseInserts(f *fixture) scripter {
	for _, dir := range []string{clickHouseLog, clickHouseBlock, clickHouseParts} {
		f.directory(dir)
	}
	do(f.b, f.conn, create(clickHouseTable+"/metadata", nil))
	// A connection deletes only its own blocks and parts, since another's may still be in flight. The
	// server names the log's entries, so all delete those in one order, which stays behind what is in flight.
	kept := max(sized(16_000)/f.connections, insertsInFlight) * f.connections
	var deletedEntries atomic.Int64
	headers := bench.NewValues(64)
	f.send(kept, func(part int) proto.Request {
		return proto.Request{Op: proto.OpMulti, Parts: appendInsert(nil, part, headers)}
	})
	return func(connection int, _ *client.Conn) bench.Script {
		oldest, headers, parts := connection, bench.NewValues(64), []proto.Request(nil)
		return each(func() call {
			parts = append(appendInsert(parts[:0], oldest+kept, headers),
				remove(clickHouseLog+"/log-"+padded(int(deletedEntries.Add(1)-1))),
				remove(clickHouseBlock+"/"+blockID(oldest)),
				remove(clickHouseParts+"/"+partName(oldest)))
			oldest += f.connections
			return write(proto.Request{Op: proto.OpMulti, Parts: parts})
		})
	}
}

// appendInsert appends the check and the three creates that announce a part.
func appendInsert(parts []proto.Request, part int, headers *bench.Values) []proto.Request {
	block, name := blockID(part), partName(part)
	entry := create(clickHouseLog+"/log-", []byte("format version: 4\ncreate_time: 2027-01-01 12:00:00\nsource replica: replica-1\n"+
		"block_id: "+block+"\nget\n"+name+"\npart_type: Compact\n"))
	entry.Mode = proto.PersistentSequential
	return append(parts,
		proto.Request{Op: proto.OpCheck, Path: clickHouseTable + "/metadata", Version: 0},
		entry,
		create(clickHouseBlock+"/"+block, []byte(name)),
		create(clickHouseParts+"/"+name, append([]byte("part header format version: 1\n"), headers.Next()...)))
}

// blockID stands for two hashes of a part's rows, so these names come in no order.
func blockID(part int) string {
	const odd, otherOdd = 0x9e3779b97f4a7c15, 0xc2b2ae3d27d4eb4f
	n := uint64(part + 1)
	return "202701_" + strconv.FormatUint(n*odd, 10) + "_" + strconv.FormatUint(n*otherOdd, 10)
}

func partName(part int) string {
	number := strconv.Itoa(part)
	return "202701_" + number + "_" + number + "_0"
}

// padded writes n as a server does in a sequential name.
func padded(n int) string { return strconv.Itoa(1e10 + n)[1:] }

// relisting changes a directory before each listing, so that no listing can be used twice.
func relisting(full int) scenario {
	return scenario{connections: 4, inFlight: 1, cycle: 3, prepare: func(f *fixture) scripter {
		dir, children := f.directory("/queue"), sized(full)
		f.send(children, func(i int) proto.Request { return create(dir+"/"+itemName(2*i), nil) })
		return func(connection int, _ *client.Conn) bench.Script {
			own := dir + "/" + itemName(2*(connection*children/f.connections)+1) + strconv.Itoa(connection)
			ownSize := lengthSize + len(own) - len(dir+"/")
			list := listing(dir, children)
			list.reply.BodySize += ownSize
			list.reply.Slack = (f.connections - 1) * ownSize
			return repeat(write(create(own, nil)), list, write(remove(own)))
		}
	}}
}

func itemName(i int) string { return "item-" + padded(i) }

// listing is the call that lists a directory of items.
func listing(dir string, items int) call {
	return call{proto.Request{Op: proto.OpGetChildren, Path: dir}, bench.Expected{BodySize: lengthSize + items*(lengthSize+len(itemName(0)))}}
}

// solrStates has each connection rewrite a collection's state, with a fresh id for every replica in it.
func solrStates(f *fixture) scripter {
	const stateSize, idSize = 90_000, 16
	return func(connection int, session *client.Conn) bench.Script {
		name := fmt.Sprint("products-", connection)
		state, idsAt := fmt.Appendf(nil, `{%q:{"router":{"name":"compositeId"},"replicas":{`, name), []int(nil)
		for i := 0; len(state) < stateSize; i++ {
			state = fmt.Appendf(state, "\n  \"core_node%d\":{\n    \"core\":\"%s_shard%d_replica_n%[1]d\",\n    \"node_name\":\"10.0.%[4]d.%d:8983_solr\","+
				"\n    \"type\":\"NRT\",\n    \"state\":\"active\",\n    \"leader\":\"%t\",\n    \"id\":\"", i, name, i/3, i%7, i*37%251, i%3 == 0)
			idsAt = append(idsAt, len(state))
			state = fmt.Appendf(state, `%*s"},`, idSize, "")
		}
		state = append(state[:len(state)-1], "}}}"...)
		path := f.directory("/solr/collections/"+name) + "/state.json"
		do(f.b, session, create(path, state))
		ids := bench.NewValues(idSize * len(idsAt))
		return each(func() call {
			fresh := ids.Next()
			for i, at := range idsAt {
				copy(state[at:at+idSize], fresh[i*idSize:])
			}
			return write(setData(path, state))
		})
	}
}
