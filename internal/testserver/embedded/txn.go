package embedded

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docent-go/docent/internal/wire"
)

const maxTTL = 1<<40 - 1

// A txn changes the tree under one zxid. A step that fails changes nothing.
// The order of each step's checks decides which error a client sees.
type txn struct {
	tree    *tree
	client  *conn // nil when the server itself acts
	now     int64
	changes []change // for the watches, once all steps have passed
	undo    []func()
}

// begin uses up a zxid, as a real server does even for a write that fails.
func (t *tree) begin(client *conn) *txn {
	t.zxid++
	return &txn{tree: t, client: client, now: time.Now().UnixMilli()}
}

// save lets rollback restore n's fields.
func (tx *txn) save(n *node) {
	old := *n
	tx.undo = append(tx.undo, func() { *n = old })
}

func (tx *txn) rollback() {
	for _, undo := range slices.Backward(tx.undo) {
		undo()
	}
	tx.changes = nil
}

// apply runs one write, or one step of a multi.
func (tx *txn) apply(req *wire.Request, res *wire.Response) wire.Code {
	switch req.Op {
	case wire.OpDelete:
		return tx.delete(req)
	case wire.OpSetData:
		return tx.setData(req, res)
	case wire.OpSetACL:
		return tx.setACL(req, res)
	case wire.OpCheck:
		_, code := tx.versioned(req, permRead)
		return code
	case wire.OpMulti:
		return tx.multi(req, res)
	default:
		return tx.create(req, res)
	}
}

func (tx *txn) create(req *wire.Request, res *wire.Response) wire.Code {
	if !validMode(req) || !hasParent(req.Path) {
		return wire.BadArguments
	}
	acl, code := tx.client.identity.resolve(req.ACL)
	if code != wire.OK {
		return code
	}
	parentPath, _ := split(req.Path)
	parent, code := tx.tree.access(tx.client, parentPath, permCreate)
	if code != wire.OK {
		return code
	}
	path := req.Path
	switch req.Mode {
	case wire.ModePersistentSequential, wire.ModeEphemeralSequential, wire.ModeTTLSequential:
		path += fmt.Sprintf("%010d", parent.nextSequence)
	}
	switch {
	case wire.ValidatePath(path) != nil:
		return wire.BadArguments
	case tx.tree.get(path) != nil:
		return wire.NodeExists
	case parent.meta.EphemeralOwner != 0:
		return wire.NoChildrenForEphemerals
	}

	zxid := tx.tree.zxid
	n := &node{
		data: bytes.Clone(req.Data),
		acl:  acl,
		meta: wire.Stat{Czxid: zxid, Mzxid: zxid, Pzxid: zxid, Ctime: tx.now, Mtime: tx.now},
	}
	switch { // The opcode outranks the mode.
	case req.Op == wire.OpCreateContainer:
		n.container = true
	case req.Op == wire.OpCreateTTL:
		n.ttl = req.TTL
		tx.tree.sweepable[path] = struct{}{}
	case req.Mode == wire.ModeEphemeral || req.Mode == wire.ModeEphemeralSequential:
		n.meta.EphemeralOwner = tx.client.session.id
	}
	tx.insert(path, n)
	res.Path, res.Stat = path, n.stat()
	return wire.OK
}

func isTTL(mode int32) bool {
	return mode == wire.ModeTTL || mode == wire.ModeTTLSequential
}

func validMode(req *wire.Request) bool {
	if req.Op == wire.OpCreateTTL {
		return isTTL(req.Mode) && req.TTL >= 1 && req.TTL <= maxTTL
	}
	return req.Mode >= wire.ModePersistent && req.Mode <= wire.ModeContainer
}

// hasParent is all that is asked of a path before its parent is looked up.
func hasParent(path string) bool {
	return strings.Contains(path, "/") && !strings.Contains(path, "\x00")
}

func (tx *txn) insert(path string, n *node) {
	parentPath, _ := split(path)
	parent := tx.tree.get(parentPath)
	tx.save(parent)
	parent.nextSequence++
	if parent.nextSequence > parent.creates {
		parent.creates, parent.meta.Pzxid = parent.nextSequence, tx.tree.zxid
	} else {
		tx.tree.wrapped = append(tx.tree.wrapped, parent)
	}
	tx.tree.link(path, n)
	tx.undo = append(tx.undo, func() { tx.tree.unlink(path) })
	tx.changes = append(tx.changes,
		change{wire.NodeCreated, path, n.acl},
		change{wire.NodeChildrenChanged, parentPath, parent.acl})
}

func (tx *txn) delete(req *wire.Request) wire.Code {
	if !hasParent(req.Path) || slices.Contains(reserved, req.Path) {
		return wire.BadArguments
	}
	parentPath, _ := split(req.Path)
	if _, code := tx.tree.access(tx.client, parentPath, permDelete); code != wire.OK {
		return code
	}
	switch n := tx.tree.get(req.Path); {
	case n == nil:
		return wire.NoNode
	case !versionMatches(req.Version, n.meta.Version):
		return wire.BadVersion
	case len(n.children) > 0:
		return wire.NotEmpty
	}
	tx.remove(req.Path)
	return wire.OK
}

func (tx *txn) remove(path string) {
	parentPath, _ := split(path)
	n, parent := tx.tree.get(path), tx.tree.get(parentPath)
	tx.save(parent)
	parent.meta.Pzxid = tx.tree.zxid
	if parent.container || parent.ttl > 0 {
		tx.tree.sweepable[parentPath] = struct{}{}
	}
	tx.tree.unlink(path)
	tx.undo = append(tx.undo, func() { tx.tree.link(path, n) })
	tx.changes = append(tx.changes,
		change{wire.NodeDeleted, path, n.acl},
		change{wire.NodeChildrenChanged, parentPath, parent.acl})
}

func versionMatches(asked, actual int32) bool {
	return asked == wire.AnyVersion || asked == actual
}

// versioned finds the node that req names, at the data version that it expects.
func (tx *txn) versioned(req *wire.Request, perm int32) (*node, wire.Code) {
	if wire.ValidatePath(req.Path) != nil {
		return nil, wire.BadArguments
	}
	n, code := tx.tree.access(tx.client, req.Path, perm)
	if code == wire.OK && !versionMatches(req.Version, n.meta.Version) {
		return nil, wire.BadVersion
	}
	return n, code
}

func (tx *txn) setData(req *wire.Request, res *wire.Response) wire.Code {
	n, code := tx.versioned(req, permWrite)
	if code != wire.OK {
		return code
	}
	tx.save(n)
	n.data = bytes.Clone(req.Data)
	n.meta.Version++
	n.meta.Mzxid, n.meta.Mtime = tx.tree.zxid, tx.now
	tx.changes = append(tx.changes, change{wire.NodeDataChanged, req.Path, n.acl})
	res.Stat = n.stat()
	return wire.OK
}

// setACL needs no undo, as it cannot be part of a multi.
func (tx *txn) setACL(req *wire.Request, res *wire.Response) wire.Code {
	if wire.ValidatePath(req.Path) != nil {
		return wire.BadArguments
	}
	acl, code := tx.client.identity.resolve(req.ACL)
	if code != wire.OK {
		return code
	}
	n, code := tx.tree.access(tx.client, req.Path, permAdmin)
	if code != wire.OK {
		return code
	}
	if !versionMatches(req.Version, n.meta.Aversion) {
		return wire.BadVersion
	}
	n.acl = acl
	n.meta.Aversion++
	res.Stat = n.stat()
	return wire.OK
}

// multi reports a failed step in the results, not in the header.
func (tx *txn) multi(req *wire.Request, res *wire.Response) wire.Code {
	for i := range req.Ops {
		if !prepareStep(&req.Ops[i]) {
			return wire.MarshallingError
		}
	}
	res.Results = make([]wire.Response, len(req.Ops))
	for i := range req.Ops {
		step, result := &req.Ops[i], &res.Results[i]
		result.Op = step.Op
		if step.Op == wire.OpCreateContainer || step.Op == wire.OpCreateTTL {
			result.Op = wire.OpCreate2
		}
		if code := tx.apply(step, result); code != wire.OK {
			tx.rollback()
			failSteps(res.Results, i, code)
			break
		}
	}
	return wire.OK
}

// prepareStep reports whether a multi may hold step. There the mode outranks
// a create's opcode, so it rewrites the opcode.
func prepareStep(step *wire.Request) bool {
	switch {
	case !step.Op.IsCreate():
		return step.Op == wire.OpDelete || step.Op == wire.OpSetData || step.Op == wire.OpCheck
	case isTTL(step.Mode):
		return step.Op == wire.OpCreateTTL
	case step.Mode == wire.ModeContainer:
		step.Op = wire.OpCreateContainer
	default:
		step.Op = wire.OpCreate
	}
	return true
}

func failSteps(results []wire.Response, failed int, code wire.Code) {
	for i := range results {
		results[i] = wire.Response{Op: wire.OpError}
		if i > failed {
			results[i].Err = wire.RuntimeInconsistency
		}
	}
	results[failed].Err = code
}
