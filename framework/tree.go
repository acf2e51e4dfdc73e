package framework

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/docent-go/docent/internal/errutil"
)

// Node is a node as [Client.Walk] found it.
type Node struct {
	Path string
	Data []byte
	Stat Stat
}

// walkChunk bounds how many values a walk holds at once.
const walkChunk = 512

// Walk yields root and every node below it, parents before their children. It
// is not a snapshot: nodes deleted meanwhile are left out. A missing root, or
// any other error, is the last pair.
func (v *view) Walk(ctx context.Context, root string) iter.Seq2[Node, error] {
	return func(yield func(Node, error) bool) {
		err := v.traced(ctx, "walk", root, 1, func(ctx context.Context) error {
			for todo := []string{root}; len(todo) > 0; {
				chunk := todo[:min(len(todo), walkChunk)]
				nodes, err := v.readPresent(ctx, GetOp, chunk, root)
				if err != nil {
					return err
				}
				var folders []string
				for _, node := range nodes {
					if !yield(Node{node.Path, node.Data, node.Stat}, nil) {
						return nil
					}
					if node.Stat.NumChildren > 0 {
						folders = append(folders, node.Path)
					}
				}
				below, err := v.below(ctx, folders, "")
				if err != nil {
					return err
				}
				todo = append(todo[len(chunk):], below...)
			}
			return nil
		})
		if err != nil {
			yield(Node{}, err)
		}
	}
}

// readPresent reads paths and leaves out those that are missing, unless that is the required one.
func (v *view) readPresent(ctx context.Context, read func(string) Op, paths []string, required string) ([]Result, error) {
	ops := make([]Op, len(paths))
	for i, path := range paths {
		ops[i] = read(path)
	}
	results, err := v.Read(ctx, ops...)
	results = slices.DeleteFunc(results, func(r Result) bool { return errors.Is(r.Err, ErrNoNode) && r.Path != required })
	for _, r := range results {
		if r.Err != nil {
			return nil, r.Err
		}
	}
	return results, err
}

// below returns the paths of the folders' children.
func (v *view) below(ctx context.Context, folders []string, required string) ([]string, error) {
	listings, err := v.readPresent(ctx, ChildrenOp, folders, required)
	var paths []string
	for _, listing := range listings {
		slices.Sort(listing.Children)
		for _, name := range listing.Children {
			paths = append(paths, Join(listing.Path, name))
		}
	}
	return paths, err
}

// subtree returns root and all paths below it, level by level.
func (v *view) subtree(ctx context.Context, root string) ([]string, error) {
	paths := []string{root}
	for done := 0; done < len(paths); {
		level, err := v.below(ctx, paths[done:], root)
		if err != nil {
			return nil, err
		}
		done, paths = len(paths), append(paths, level...)
	}
	return paths, nil
}

// deleteBatch is how many deletes go in one transaction.
const deleteBatch = 1000

// deleteTree deletes from the leaves up, and lists again for as long as other
// writers keep the root from going. A root made after the first is left alone.
func (v *view) deleteTree(ctx context.Context, root Op) error {
	first, err := v.one(ctx, ExistsOp(root.path))
	for node := first; err == nil && node.Stat.Czxid == first.Stat.Czxid; {
		failure := v.deleteFound(ctx, root, node.Stat.NumChildren > 0)
		if !errors.Is(failure, ErrNotEmpty) && !errors.Is(failure, ErrUnknownOutcome) {
			return errutil.Except(failure, ErrNoNode)
		}
		if node, err = v.one(ctx, ExistsOp(root.path)); errors.Is(err, ErrNoNode) {
			return nil
		} else if err != nil && errors.Is(failure, ErrUnknownOutcome) {
			return failure
		}
	}
	return err
}

// deleteFound deletes what one listing of the tree finds.
func (v *view) deleteFound(ctx context.Context, root Op, hasChildren bool) (err error) {
	paths := []string{root.path}
	if hasChildren {
		if paths, err = v.subtree(ctx, root.path); err != nil {
			return err
		}
	}
	slices.Reverse(paths)
	for batch := range slices.Chunk(paths, deleteBatch) {
		if err = v.deleteAll(ctx, root, batch); errutil.Except(err, ErrNotEmpty) != nil {
			break
		}
	}
	return err
}

// deleteAll deletes paths in one transaction, under root's fence and version.
// If another writer spoils it, the halves are tried alone.
func (v *view) deleteAll(ctx context.Context, root Op, paths []string) error {
	txn := TxnOp()
	if root.hold != nil {
		txn.steps = append(txn.steps, root.hold.Fence().Check())
	}
	if root.has(optVersion) {
		txn.steps = append(txn.steps, CheckOp(root.path, IfVersion(root.version)))
	}
	for _, path := range paths {
		txn.steps = append(txn.steps, DeleteOp(path))
	}
	_, err := v.one(ctx, txn)
	if len(paths) == 1 || !errors.Is(err, ErrNoNode) && !errors.Is(err, ErrNotEmpty) && !errors.Is(err, ErrTooLarge) {
		return errutil.Except(err, ErrNoNode)
	}
	if err := v.deleteAll(ctx, root, paths[:len(paths)/2]); errutil.Except(err, ErrNotEmpty) != nil {
		return err
	}
	return v.deleteAll(ctx, root, paths[len(paths)/2:])
}

// setTreeACL lists first, since the new ACL may shut us out, and returns the root's stat.
func (v *view) setTreeACL(ctx context.Context, op Op) (stat Stat, err error) {
	root := op.path
	op.flags |= optRepeatable
	err = v.traced(ctx, op.name(), root, 1, func(ctx context.Context) error {
		paths, err := v.subtree(ctx, root)
		if err != nil {
			return err
		}
		for _, op.path = range slices.Backward(paths) {
			r, err := v.one(ctx, op)
			if err != nil && (op.path == root || !errors.Is(err, ErrNoNode)) {
				return err
			}
			stat = r.Stat
		}
		return nil
	})
	return stat, err
}
