package framework

import (
	"context"
	"errors"

	"github.com/docent-go/docent/internal/errutil"
	"github.com/docent-go/docent/internal/wire"
)

// Get returns a node's data and stat, or [ErrNoNode].
func (v *view) Get(ctx context.Context, path string) ([]byte, Stat, error) {
	r, err := v.one(ctx, GetOp(path))
	return r.Data, r.Stat, err
}

// Exists reports whether a node exists, and if so returns its stat.
func (v *view) Exists(ctx context.Context, path string) (bool, Stat, error) {
	r, err := v.one(ctx, ExistsOp(path))
	return err == nil, r.Stat, errutil.Except(err, ErrNoNode)
}

// Children returns the names of a node's children, in no order, and its stat.
func (v *view) Children(ctx context.Context, path string) ([]string, Stat, error) {
	r, err := v.one(ctx, listOp(path))
	return r.Children, r.Stat, err
}

func listOp(path string) Op { return Op{kind: wire.OpGetChildren2, path: path} }

// Create makes a node and returns its path, which [Sequential] and [Protected]
// change. The node is persistent unless it is [Ephemeral], a [Container] or has
// a [TTL]. Create also takes [Parents], [ContainerParents], [NodeACL] and a
// [Fence]. It fails with [ErrNodeExists], or [ErrNoNode] for a missing parent.
//
// If the outcome is unknown for an ephemeral node whose name you could not
// know, the client deletes that node in the background.
func (v *view) Create(ctx context.Context, path string, data []byte, opts ...WriteOption) (string, error) {
	r, err := v.one(ctx, CreateOp(path, data, opts...))
	if err != nil {
		return "", err
	}
	return r.Path, nil
}

// Set replaces the data of a node that exists. It takes [IfVersion] and a [Fence].
func (v *view) Set(ctx context.Context, path string, data []byte, opts ...WriteOption) (Stat, error) {
	r, err := v.one(ctx, SetOp(path, data, opts...))
	return r.Stat, err
}

// Put creates a persistent node, with its parents, or replaces the data of the
// one that is there. It takes a [Fence], and [NodeACL] for when it creates.
func (v *view) Put(ctx context.Context, path string, data []byte, opts ...WriteOption) (Stat, error) {
	create := writeOp(wire.OpCreate, path, data, opts, optACL|optFence)
	set := create
	set.kind = wire.OpSetData
	create.flags |= optParents
	var r Result
	err := v.traced(ctx, "put", path, 1, func(ctx context.Context) (err error) {
		for {
			if r, err = v.one(ctx, set); !errors.Is(err, ErrNoNode) {
				return err
			}
			if r, err = v.one(ctx, create); !errors.Is(err, ErrNodeExists) {
				return err
			}
		}
	})
	return r.Stat, err
}

// Delete removes a node. It takes [IfVersion], [Recursive], [Guaranteed] and a
// [Fence], and fails with [ErrNoNode] or [ErrNotEmpty].
func (v *view) Delete(ctx context.Context, path string, opts ...WriteOption) error {
	op := writeOp(wire.OpDelete, path, nil, opts, optVersion|optRecursive|optGuaranteed|optFence)
	if op.err == nil && v.absolute(path) == "/" {
		op.err = invalid("the root cannot be deleted")
	}
	if op.err != nil || !op.has(optRecursive|optGuaranteed) {
		_, err := v.one(ctx, op)
		return err
	}
	return v.traced(ctx, op.name(), path, 1, func(ctx context.Context) error {
		if op.has(optGuaranteed) {
			return v.deleteSurely(ctx, op)
		}
		return v.deleteTree(ctx, op)
	})
}

// Txn applies all of ops or none, and returns a result for each. If the server
// refuses a step, the error names it, and that step's result has it too.
func (v *view) Txn(ctx context.Context, ops ...Op) ([]Result, error) {
	r, err := v.one(ctx, TxnOp(ops...))
	return r.Steps, err
}

// Sync has the client's server catch up with the leader, so that the next read
// sees what other clients wrote before the call. A leader that has lost its
// quorum and does not know it yet still answers.
func (v *view) Sync(ctx context.Context, path string) error {
	_, err := v.one(ctx, Op{kind: wire.OpSync, path: path})
	return err
}

// Pipeline sends first, which may be a write, and the reads back to back, in
// one round trip. Each sees the effect of those before it. What the server
// refuses is in that step's [Result]; the error is for a pipeline that could
// not be finished.
func (s *Session) Pipeline(ctx context.Context, first Op, reads ...Op) ([]Result, error) {
	return s.exchange(ctx, append([]Op{first}, reads...)...)
}
