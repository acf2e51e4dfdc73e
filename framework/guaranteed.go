package framework

import (
	"context"
	"errors"
	"fmt"

	"github.com/docent-go/docent/internal/errutil"
)

// deleteSurely hands op to the client, and waits for it while there is a connection.
func (v *view) deleteSurely(ctx context.Context, op Op) error {
	c := v.core
	conn, err := v.connection()
	if err = errors.Join(err, ValidatePath(op.path)); err != nil {
		return err
	}
	outcome := make(chan error, 1)
	finished := c.busy(&c.work)
	c.telemetry.PendingDeletes.Add(ctx, 1)
	client, seen := &Client{view{core: c, prefix: v.prefix}}, conn.session.driver.LastZxid()
	if !c.tasks.spawn(func() {
		defer finished()
		err := client.deleteOnce(op, conn, seen)
		c.telemetry.PendingDeletes.Add(c.ctx, -1)
		outcome <- err
		if errutil.Except(err, ErrNoNode, ErrClosed) != nil {
			c.log.Warn("a guaranteed delete was refused", "error", err)
		}
	}) {
		return context.Cause(c.ctx)
	}
	err = ErrConnectionLost
	if conn.link != nil {
		select {
		case err = <-outcome:
			return err
		case <-conn.changed:
		case <-ctx.Done():
			err = ContextError(ctx)
		}
	}
	if c.ctx.Err() != nil {
		return fmt.Errorf("%w: %w", ErrUnknownOutcome, context.Cause(c.ctx))
	}
	return fmt.Errorf("%w: the client will finish it: %w", ErrUnknownOutcome, err)
}

// deleteOnce deletes the node that it first finds at op's path, and never a
// successor. asked and seen are the connection and its last zxid at the call.
func (c *Client) deleteOnce(op Op, asked connection, seen int64) error {
	var czxid int64
	return c.InSession(c.core.ctx, func(ctx context.Context, s *Session) error {
		for {
			node, err := s.one(ctx, ExistsOp(op.path))
			if czxid != 0 && (errors.Is(err, ErrNoNode) || err == nil && node.Stat.Czxid != czxid) {
				return nil
			}
			if err != nil {
				return err
			}
			// After an outage, another session's new ephemeral node is not the one that was meant.
			now, _ := s.connection()
			owner := node.Stat.EphemeralOwner
			if now.link != asked.link && node.Stat.Czxid > seen && owner != 0 && owner != asked.session.driver.ID() {
				return nil
			}
			czxid = node.Stat.Czxid
			if op.has(optRecursive) {
				err = s.deleteTree(ctx, op)
			} else {
				_, err = s.one(ctx, op)
			}
			if !errors.Is(err, ErrUnknownOutcome) {
				return err
			}
		}
	})
}
