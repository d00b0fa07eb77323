package console

import "github.com/paddock-zk/paddock/internal/zk/proto"

// operations has one name for all the opcodes that a client's one call can become.
var operations = map[proto.Op]string{
	proto.OpCreateSession: "connect", proto.OpCloseSession: "close", proto.OpPing: "ping", proto.OpSync: "sync",
	proto.OpAuth: "auth", proto.OpSASL: "sasl", proto.OpWhoAmI: "whoAmI",
	proto.OpCreate: "create", proto.OpCreate2: "create", proto.OpCreateContainer: "create", proto.OpCreateTTL: "create",
	proto.OpDelete: "delete", proto.OpDeleteContainer: "delete", proto.OpSetData: "setData", proto.OpSetACL: "setACL",
	proto.OpCheck: "check", proto.OpMulti: "multi", proto.OpMultiRead: "multiRead", proto.OpReconfig: "reconfig",
	proto.OpExists: "exists", proto.OpGetData: "getData", proto.OpGetACL: "getACL",
	proto.OpGetChildren: "getChildren", proto.OpGetChildren2: "getChildren",
	proto.OpGetAllChildrenNumber: "getAllChildrenNumber", proto.OpGetEphemerals: "getEphemerals",
	proto.OpSetWatches: "setWatches", proto.OpSetWatches2: "setWatches", proto.OpAddWatch: "addWatch",
	proto.OpCheckWatches: "checkWatches", proto.OpRemoveWatches: "removeWatches",
}
