package framework

import (
	"crypto/rand"
	"encoding/hex"
	"strings"

	"github.com/docent-go/docent/internal/wire"
)

// Stat is a node's metadata, under ZooKeeper's own names. A zxid numbers one
// change to the tree, and rises with each.
type Stat struct {
	Czxid, Mzxid int64 // the changes that created the node and last set its data
	Ctime, Mtime int64 // the same, in milliseconds since 1970 by the server's clock
	// How often the data, the list of children and the ACL have changed.
	Version, Cversion, Aversion int32
	EphemeralOwner              int64 // the session of an ephemeral node, or zero
	DataLength, NumChildren     int32
	Pzxid                       int64 // the change that last added or removed a child
}

// An Op is one step of a Txn, a Read or a [Session.Pipeline].
type Op struct {
	kind    wire.Op
	path    string
	data    []byte
	steps   []Op
	watcher *Watcher
	err     error // what is wrong with the Op itself
	writeOptions
}

// Result is the outcome of one [Op].
type Result struct {
	// Path is the node's, with the number if a sequential one was created.
	Path     string
	Data     []byte
	Children []string // names, in no order
	// Stat is set by a get, an exists, a set and a create. A create inside a
	// transaction, or with a fence, has only Czxid and Mzxid.
	Stat Stat
	// Zxid is the newest change that the server had applied when it answered.
	Zxid int64
	// Steps are the results of a [TxnOp] or a [ReadOp].
	Steps []Result
	// Recovered means that the reply was lost and the write was proved by a
	// node that it made. Only that node's result has its true Path and Stat.
	Recovered bool
	// Err is the server's refusal of this Op, as an [*Error].
	Err error

	acl []ACL
}

// CreateOp makes a node; see [Client.Create]. Use a [Protected] one only once.
func CreateOp(path string, data []byte, opts ...WriteOption) Op {
	op := writeOp(wire.OpCreate, path, data, opts, optCreate)
	if op.has(optProtected) && strings.HasPrefix(path, "/") {
		at := strings.LastIndexByte(path, '/') + 1
		op.path = path[:at] + "_c_" + NewID() + "-" + path[at:]
	}
	return op
}

// SetOp replaces a node's data. It takes [IfVersion].
func SetOp(path string, data []byte, opts ...WriteOption) Op {
	return writeOp(wire.OpSetData, path, data, opts, optVersion|optFence)
}

// DeleteOp removes a node that has no children. It takes [IfVersion].
func DeleteOp(path string, opts ...WriteOption) Op {
	return writeOp(wire.OpDelete, path, nil, opts, optVersion|optFence)
}

// CheckOp fails its transaction unless the node exists. It takes [IfVersion].
func CheckOp(path string, opts ...WriteOption) Op {
	op := writeOp(wire.OpCheck, path, nil, opts, optVersion)
	if op.has(optVersion) && op.version == wire.AnyVersion {
		op.err = invalid("version -1 cannot be checked without a write")
	}
	return op
}

// TxnOp is a whole transaction as the first step of a [Session.Pipeline].
func TxnOp(ops ...Op) Op { return Op{kind: wire.OpMulti, steps: ops} }

// ReadOp makes one request of a few [GetOp] and [ChildrenOp] in a [Session.Pipeline].
// They can leave no watches. Each has its own result, or refusal, in [Result.Steps].
func ReadOp(ops ...Op) Op { return Op{kind: wire.OpMultiRead, steps: ops} }

// GetOp reads a node's data and stat.
func GetOp(path string) Op { return Op{kind: wire.OpGetData, path: path} }

// ChildrenOp lists a node's children, without its stat.
func ChildrenOp(path string) Op { return Op{kind: wire.OpGetChildren, path: path} }

// ExistsOp reads a node's stat in a [Session.Pipeline]. A missing node gives [ErrNoNode].
func ExistsOp(path string) Op { return Op{kind: wire.OpExists, path: path} }

// Watch has a read in a [Session.Pipeline] leave a watch for w.
func (op Op) Watch(w *Watcher) Op {
	op.watcher = w
	return op
}

func (op *Op) name() string {
	switch {
	case op.hold != nil && op.path == "":
		return "fence"
	case op.kind == wire.OpGetChildren2:
		return wire.OpGetChildren.String()
	}
	return op.kind.String()
}

func (op *Op) writes() bool { return op.kind.IsWrite() || op.kind == wire.OpCheck }

// NewID returns a random UUID, as Curator puts in the names of its nodes.
func NewID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // It cannot fail.
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	s := hex.EncodeToString(id[:])
	return s[:8] + "-" + s[8:12] + "-" + s[12:16] + "-" + s[16:20] + "-" + s[20:]
}
