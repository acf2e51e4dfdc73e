package node

import (
	"context"
	"errors"

	"github.com/docent-go/docent/framework"
)

const (
	touchName = "touch"
	// touchesPerTTL lets one heartbeat be late by twice its interval.
	touchesPerTTL = 3
)

// touch renews the child that keeps a TTL node from expiring.
func (k *keeper) touch(ctx context.Context, s *framework.Session) error {
	path := framework.Join(k.made, touchName)
	for {
		_, err := s.Set(ctx, path, nil)
		if errors.Is(err, framework.ErrNoNode) {
			_, err = s.Create(ctx, path, nil, framework.TTL(k.mode.ttl))
		}
		switch {
		case errors.Is(err, framework.ErrNodeExists):
			return nil // Another process keeps it too.
		case errors.Is(err, framework.ErrNoNode):
			return nil // The parent has just gone, and its watch has fired.
		case !overtaken(s, err):
			return err
		}
	}
}
