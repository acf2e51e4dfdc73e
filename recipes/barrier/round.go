package barrier

import (
	"context"
	"slices"
	"strings"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/errutil"
)

const readyName = "ready"

// isMember knows Curator's names and ours, and kazoo's, which have no dashes.
func isMember(name string) bool {
	return len(name) >= 32 && len(name) <= 36 && strings.Trim(name, "0123456789abcdef-") == ""
}

// newMemberName returns a UUID that sorts after Curator's. Its members expect
// the lowest node to go last, and ours go at once.
func newMemberName() string { return "ffffffff" + framework.NewID()[8:] }

// A round is one look at a double barrier's folder. It runs while ready exists,
// and has admitted the members that are older than the last write to ready.
type round struct {
	session *framework.Session
	folder  framework.Result
	ready   framework.Stat // zero if it is missing
	members []string       // paths
	zxid    int64
}

// survey sends first and looks at the folder, in one round trip. It returns
// the results of first too, and has w, if there is one, watch ready.
func (d *Double) survey(ctx context.Context, s *framework.Session, w *framework.Watcher, first ...framework.Op) (*round, []framework.Result, error) {
	ops := append(slices.Clip(first),
		framework.GetOp(d.path),
		framework.ExistsOp(framework.Join(d.path, readyName)).Watch(w),
		framework.ChildrenOp(d.path))
	results, err := look(ctx, s, ops[0], ops[1:]...)
	if err != nil {
		return nil, nil, err
	}
	folder, ready, listing := results[len(first)], results[len(first)+1], results[len(first)+2]
	r := &round{session: s, folder: folder, ready: ready.Stat, zxid: ready.Zxid}
	for _, name := range listing.Children {
		if isMember(name) {
			r.members = append(r.members, framework.Join(d.path, name))
		}
	}
	return r, results[:len(first)], nil
}

func (r *round) running() bool { return r.ready.Czxid != 0 }

func (r *round) readyPath() string { return framework.Join(r.folder.Path, readyName) }

// open starts the round, unless a member that it counts on has just given up.
func (r *round) open(ctx context.Context, size int) error {
	ops := []framework.Op{framework.CreateOp(r.readyPath(), nil)}
	for _, member := range r.members[:size] {
		ops = append(ops, framework.CheckOp(member))
	}
	_, err := r.session.Txn(ctx, ops...)
	return unlessRace(err)
}

// joinOrEnd admits all who are waiting if a member is still inside. Otherwise
// ready was left by a round whose members died, and must let nobody through.
func (r *round) joinOrEnd(ctx context.Context) error {
	inside, err := r.membersBy(ctx, r.ready.Mzxid)
	if err != nil {
		return err
	}
	if len(inside) == 0 {
		return unlessRace(r.end(ctx))
	}
	_, err = r.session.Txn(ctx, framework.CheckOp(inside[0]), framework.SetOp(r.readyPath(), nil, framework.IfVersion(r.ready.Version)))
	return unlessRace(err)
}

// end deletes ready. The folder's version counts the rounds that have ended,
// so that a slow member cannot delete the next round's.
func (r *round) end(ctx context.Context) error {
	_, err := r.session.Txn(ctx,
		framework.SetOp(r.folder.Path, r.folder.Data, framework.IfVersion(r.folder.Stat.Version)),
		framework.DeleteOp(r.readyPath(), framework.IfVersion(r.ready.Version)))
	return err
}

// membersBy returns the members that had arrived by zxid, and are still there.
func (r *round) membersBy(ctx context.Context, zxid int64) ([]string, error) {
	if len(r.members) == 0 {
		return nil, nil
	}
	reads := make([]framework.Op, len(r.members))
	for i, member := range r.members {
		reads[i] = framework.GetOp(member)
	}
	nodes, err := r.session.Read(ctx, reads...)
	var early []string
	for _, node := range nodes {
		if err := errutil.Except(node.Err, framework.ErrNoNode); err != nil {
			return nil, err
		}
		if node.Err == nil && node.Stat.Czxid <= zxid {
			early = append(early, node.Path)
		}
	}
	return early, err
}
