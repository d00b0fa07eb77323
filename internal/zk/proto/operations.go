package proto

import "iter"

// Operations yields the parts of a multi, or else req itself, each with its share of req's size in bytes.
func (req *Request) Operations(size int) iter.Seq2[*Request, int] {
	return func(yield func(*Request, int) bool) {
		if len(req.Parts) == 0 {
			yield(req, size)
			return
		}
		for i := range req.Parts {
			size -= len(req.Parts[i].Path) + len(req.Parts[i].Data)
		}
		for i := range req.Parts {
			part, share := &req.Parts[i], size/(len(req.Parts)-i)
			if size -= share; !yield(part, share+len(part.Path)+len(part.Data)) {
				return
			}
		}
	}
}

// Call returns the name of the client's call that op stands for.
func (op Op) Call() string { return callNames[op] }

// callNames has one name for all the opcodes that a client's one call can become.
var callNames = map[Op]string{
	OpCreateSession: "connect", OpCloseSession: "close", OpPing: "ping", OpSync: "sync",
	OpAuth: "auth", OpSASL: "sasl", OpWhoAmI: "whoAmI",
	OpCreate: "create", OpCreate2: "create", OpCreateContainer: "create", OpCreateTTL: "create",
	OpDelete: "delete", OpDeleteContainer: "delete", OpSetData: "setData", OpSetACL: "setACL",
	OpCheck: "check", OpMulti: "multi", OpMultiRead: "multiRead", OpReconfig: "reconfig",
	OpExists: "exists", OpGetData: "getData", OpGetACL: "getACL",
	OpGetChildren: "getChildren", OpGetChildren2: "getChildren",
	OpGetAllChildrenNumber: "getAllChildrenNumber", OpGetEphemerals: "getEphemerals",
	OpSetWatches: "setWatches", OpSetWatches2: "setWatches", OpAddWatch: "addWatch",
	OpCheckWatches: "checkWatches", OpRemoveWatches: "removeWatches",
	OpFilteredList: "filteredList", OpDetailedList: "detailedList", OpListRecursive: "listRecursive", OpListPage: "listPage",
	OpCheckNotExists: "checkNotExists", OpCheckStat: "checkStat",
	OpCreateIfNotExists: "createIfNotExists", OpRemoveRecursive: "removeRecursive", OpTryRemove: "tryRemove",
}
