package queue

import (
	"context"
	"errors"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/errs"
)

// An itemLock is a claim's two ephemeral nodes. Curator's has the item's name,
// which the next consumer uses again, so a uniquely named witness comes with it.
type itemLock struct {
	session       *framework.Session
	path, witness string
	czxid         int64
}

// lockItem takes an item's lock and reads the item, in one round trip. It fails
// with ErrNodeExists if another has the lock, and ErrNoNode if the item is gone.
func lockItem(ctx context.Context, s *framework.Session, cfg *config, name string) (itemLock, framework.Result, error) {
	l := itemLock{session: s, path: cfg.lock(name)}
	results, err := s.Pipeline(ctx,
		framework.TxnOp(cfg.uniqueOp("claim"), framework.CreateOp(l.path, nil, framework.Ephemeral())),
		framework.GetOp(cfg.item(name)))
	if err != nil {
		return l, framework.Result{}, err
	}
	txn, read := results[0], results[1]
	if txn.Err != nil {
		return l, read, txn.Err
	}
	l.witness, l.czxid = txn.Steps[0].Path, txn.Steps[0].Stat.Czxid
	if errors.Is(read.Err, framework.ErrNoNode) {
		s.CleanUp(l.drop)
		return l, read, read.Err
	}
	return l, read, nil
}

// drop removes the lock of an item that is gone, as a rule with one write.
func (l itemLock) drop(ctx context.Context) error {
	if _, err := l.session.Txn(ctx, framework.DeleteOp(l.witness), framework.DeleteOp(l.path)); err != nil {
		return l.giveBack(ctx)
	}
	return nil
}

// giveBack looks before it deletes: if an operator has removed our lock, the one
// there now is another consumer's.
func (l itemLock) giveBack(ctx context.Context) error {
	l.session.Discard(l.witness)
	for {
		_, stat, err := l.session.Exists(ctx, l.path)
		if err != nil || stat.Czxid != l.czxid {
			return err
		}
		if err := l.session.Delete(ctx, l.path); !errors.Is(err, framework.ErrUnknownOutcome) {
			return errs.ExceptMissing(err)
		}
	}
}
