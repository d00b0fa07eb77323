// Package proto holds the records of ZooKeeper's client protocol.
package proto

// Op is the opcode of a request. Transactions use the same numbers as types.
type Op int32

// Opcodes.
const (
	OpCloseSession         Op = -11
	OpCreateSession        Op = -10
	OpError                Op = -1
	OpCreate               Op = 1
	OpDelete               Op = 2
	OpExists               Op = 3
	OpGetData              Op = 4
	OpSetData              Op = 5
	OpGetACL               Op = 6
	OpSetACL               Op = 7
	OpGetChildren          Op = 8
	OpSync                 Op = 9
	OpPing                 Op = 11
	OpGetChildren2         Op = 12
	OpCheck                Op = 13
	OpMulti                Op = 14
	OpCreate2              Op = 15
	OpReconfig             Op = 16
	OpCheckWatches         Op = 17
	OpRemoveWatches        Op = 18
	OpCreateContainer      Op = 19
	OpDeleteContainer      Op = 20
	OpCreateTTL            Op = 21
	OpMultiRead            Op = 22
	OpAuth                 Op = 100
	OpSetWatches           Op = 101
	OpSASL                 Op = 102
	OpGetEphemerals        Op = 103
	OpGetAllChildrenNumber Op = 104
	OpSetWatches2          Op = 105
	OpAddWatch             Op = 106
	OpWhoAmI               Op = 107
)

// IsCreate reports whether op makes a znode.
func (op Op) IsCreate() bool {
	return op == OpCreate || op == OpCreate2 || op == OpCreateContainer || op == OpCreateTTL || op == OpCreateIfNotExists
}

// IsDelete reports whether op is either type of transaction that removes one znode.
func (op Op) IsDelete() bool { return op == OpDelete || op == OpDeleteContainer }

// IsWrite reports whether a request with this opcode becomes a transaction.
func (op Op) IsWrite() bool {
	switch op {
	case OpDelete, OpDeleteContainer, OpSetData, OpSetACL, OpMulti, OpReconfig,
		OpCreateSession, OpCloseSession, OpRemoveRecursive, OpTryRemove:
		return true
	}
	return op.IsCreate()
}

// Reserved values of a header's xid.
const (
	XidEvent      int32 = -1
	XidPing       int32 = -2
	XidAuth       int32 = -4
	XidSetWatches int32 = -8
)

// AnyVersion matches every version of a znode.
const AnyVersion int32 = -1

// CreateMode is the kind of znode that a create asks for.
type CreateMode int32

// Create modes.
const (
	Persistent CreateMode = iota
	Ephemeral
	PersistentSequential
	EphemeralSequential
	Container
	TTL
	TTLSequential
)

// IsValid reports whether m is one of the create modes.
func (m CreateMode) IsValid() bool { return m >= Persistent && m <= TTLSequential }

// IsEphemeral reports whether the znode goes with its session.
func (m CreateMode) IsEphemeral() bool { return m == Ephemeral || m == EphemeralSequential }

// IsTTL reports whether the znode goes when left alone for its time to live.
func (m CreateMode) IsTTL() bool { return m == TTL || m == TTLSequential }

// IsSequential reports whether a counter is added to the znode's name.
func (m CreateMode) IsSequential() bool {
	return m == PersistentSequential || m == EphemeralSequential || m == TTLSequential
}

// Values of [Request.WatchKind] in addWatch.
const (
	AddPersistent int32 = iota
	AddRecursive
)

// Values of [Request.WatchKind] in checkWatches and removeWatches.
const (
	WatchChildren int32 = iota + 1
	WatchData
	WatchAny
	WatchPersistent
	WatchRecursive
)

// EventType says what happened to a watched znode.
type EventType int32

// Event types.
const (
	NodeCreated EventType = iota + 1
	NodeDeleted
	NodeDataChanged
	NodeChildrenChanged
)
