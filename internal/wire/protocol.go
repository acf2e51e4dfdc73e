// Package wire reads and writes ZooKeeper's frames and records.
//
// Each record's layout is described once, by a method that both encodes and
// decodes it, so the client and the test servers cannot disagree.
package wire

import "strconv"

// MaxFrame is the largest frame that a default server accepts, and the largest
// that a default Java client reads, without the four bytes of length.
const MaxFrame = 1<<20 - 1

// Op is a request's opcode.
type Op int32

// The opcodes.
const (
	OpError           Op = -1 // a failed step of a multi
	OpClose           Op = -11
	OpCreate          Op = 1
	OpDelete          Op = 2
	OpExists          Op = 3
	OpGetData         Op = 4
	OpSetData         Op = 5
	OpGetACL          Op = 6
	OpSetACL          Op = 7
	OpGetChildren     Op = 8
	OpSync            Op = 9
	OpPing            Op = 11
	OpGetChildren2    Op = 12
	OpCheck           Op = 13
	OpMulti           Op = 14
	OpCreate2         Op = 15
	OpRemoveWatches   Op = 18
	OpCreateContainer Op = 19
	OpCreateTTL       Op = 21
	OpMultiRead       Op = 22
	OpAuth            Op = 100
	OpSetWatches      Op = 101
	OpSASL            Op = 102
	OpSetWatches2     Op = 105
	OpAddWatch        Op = 106
)

var opNames = map[Op]string{
	OpError: "error", OpClose: "close", OpCreate: "create", OpDelete: "delete", OpExists: "exists",
	OpGetData: "getData", OpSetData: "setData", OpGetACL: "getACL", OpSetACL: "setACL",
	OpGetChildren: "getChildren", OpSync: "sync", OpPing: "ping", OpGetChildren2: "getChildren2",
	OpCheck: "check", OpMulti: "multi", OpCreate2: "create2", OpRemoveWatches: "removeWatches",
	OpCreateContainer: "createContainer", OpCreateTTL: "createTTL", OpMultiRead: "multiRead",
	OpAuth: "auth", OpSetWatches: "setWatches", OpSASL: "sasl", OpSetWatches2: "setWatches2",
	OpAddWatch: "addWatch",
}

func (o Op) String() string {
	if name, ok := opNames[o]; ok {
		return name
	}
	return "op " + strconv.Itoa(int(o))
}

// IsCreate reports whether o is one of the four opcodes that make a node.
func (o Op) IsCreate() bool {
	return o == OpCreate || o == OpCreate2 || o == OpCreateContainer || o == OpCreateTTL
}

// IsWrite reports whether o asks the ensemble to commit a change to the tree.
func (o Op) IsWrite() bool {
	return o.IsCreate() || o == OpDelete || o == OpSetData || o == OpSetACL || o == OpMulti
}

// The xids that the protocol reserves.
const (
	XidEvent int32 = -1
	XidPing  int32 = -2
	XidAuth  int32 = -4
)

// Code is the outcome that a server reports.
type Code int32

// The codes.
const (
	OK                      Code = 0
	SystemError             Code = -1
	RuntimeInconsistency    Code = -2
	ConnectionLoss          Code = -4
	MarshallingError        Code = -5
	Unimplemented           Code = -6
	OperationTimeout        Code = -7
	BadArguments            Code = -8
	UnknownSession          Code = -12
	NoNode                  Code = -101
	NoAuth                  Code = -102
	BadVersion              Code = -103
	NoChildrenForEphemerals Code = -108
	NodeExists              Code = -110
	NotEmpty                Code = -111
	SessionExpired          Code = -112
	InvalidACL              Code = -114
	AuthFailed              Code = -115
	SessionMoved            Code = -118
	NotReadOnly             Code = -119
	NoWatcher               Code = -121
	AuthRequired            Code = -124
	QuotaExceeded           Code = -125
	Throttled               Code = -127
)

// Create modes. They are values, not bits.
const (
	ModePersistent int32 = iota
	ModeEphemeral
	ModePersistentSequential
	ModeEphemeralSequential
	ModeContainer
	ModeTTL
	ModeTTLSequential
)

// Modes of addWatch.
const (
	AddPersistent int32 = iota
	AddRecursive
)

// Modes of removeWatches.
const (
	RemoveChildren int32 = iota + 1
	RemoveData
	RemoveAny
)

// EventType says why a watch fired.
type EventType int32

// The event types.
const (
	NodeCreated EventType = iota + 1
	NodeDeleted
	NodeDataChanged
	NodeChildrenChanged
)

// StateConnected is the state that a server puts in every event.
const StateConnected int32 = 3

// AnyVersion makes a write unconditional.
const AnyVersion int32 = -1
