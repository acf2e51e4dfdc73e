package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/barrier"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/recipes/leader"
	"github.com/docent-go/docent/recipes/lock"
	"github.com/docent-go/docent/retry"
)

// step is how long a piece of pretended work takes.
const step = 100 * time.Millisecond

// lock has each worker add to a balance. Without the lock they would overwrite each other.
func (t *tour) lock(ctx context.Context) error {
	if _, err := t.clients[cast[0]].Put(ctx, "/balance", []byte("0")); err != nil {
		return err
	}
	return t.everyone(ctx, func(ctx context.Context, _ int, name string) error {
		c := t.clients[name]
		return lock.NewMutex(c, "/lock").Do(ctx, func(ctx context.Context, fence framework.Fence) error {
			data, _, err := c.Get(ctx, "/balance")
			if err != nil {
				return err
			}
			balance, err := strconv.Atoi(string(data))
			if err != nil {
				return err
			}
			t.say(name, "holds the lock with token %d, and reads a balance of %d", fence.Token(), balance)
			if err := retry.Sleep(ctx, step); err != nil {
				return err
			}
			if _, err := c.Set(ctx, "/balance", []byte(strconv.Itoa(balance+10)), fence); err != nil {
				return err
			}
			t.say(name, "writes %d, and lets go", balance+10)
			return nil
		})
	})
}

// election cuts a leader off from ZooKeeper, and lets it back in once it has been replaced.
func (t *tour) election(ctx context.Context) error {
	const first, second = "leader-1", "leader-2"
	// A short session keeps the wait short. Servers may grant a longer one.
	unlucky, err := t.connect(ctx, framework.WithSessionTimeout(2*time.Second))
	if err != nil {
		return err
	}
	defer unlucky.Close()
	rival, network := t.clients[cast[1]], t.server.Link(unlucky)

	successor := func(ctx context.Context, fence framework.Fence) error {
		t.say(second, "leads with token %d", fence.Token())
		_, err := rival.Put(ctx, "/plan", []byte(second), fence)
		return retry.Permanent(err)
	}
	var stale framework.Fence
	replaced, errCutOff := make(chan error, 1), errors.New("cut off")
	err = leader.New(unlucky, "/election", first).Run(ctx, func(term context.Context, fence framework.Fence) error {
		t.say(first, "leads with token %d", fence.Token())
		if _, err := unlucky.Put(term, "/plan", []byte(first), fence); err != nil {
			return retry.Permanent(err)
		}
		go func() { replaced <- leader.New(rival, "/election", second).Run(ctx, successor) }()
		network.Partition()
		t.say("network", "drops everything to and from %s, while %s stands by", first, second)
		<-term.Done()
		t.say(first, "stops: %v", context.Cause(term))
		stale = fence
		return retry.Permanent(errCutOff) // Any other error would have it stand again.
	})
	if errors.Is(err, errCutOff) {
		err = <-replaced
	}
	network.Heal()
	if err != nil {
		return err
	}
	t.say("network", "is back")

	_, err = unlucky.Put(ctx, "/plan", []byte(first), stale)
	if !errors.Is(err, framework.ErrHoldLost) {
		return errors.Join(errors.New("the old fence was not refused"), err)
	}
	t.say(first, "writes with its old token %d, and is refused", stale.Token())
	plan, _, err := rival.Get(ctx, "/plan")
	if err != nil {
		return err
	}
	t.say(second, "finds that the plan is %s's", plan)
	return nil
}

type config struct {
	MaxOrders int `json:"maxOrders"`
}

// cache has one client change a setting, and another notice without asking.
func (t *tour) cache(ctx context.Context) error {
	publish := func(json string) error {
		t.say("operator", "publishes %s", json)
		_, err := t.clients[cast[0]].Put(ctx, "/config/orders", []byte(json))
		return err
	}
	if err := publish(`{"maxOrders": 100}`); err != nil {
		return err
	}
	reader := cast[2]
	tree, err := cache.OpenTree(ctx, t.clients[reader], "/config", codec.JSON[config]())
	if err != nil {
		return err
	}
	defer tree.Close()
	for event, err := range tree.Events(ctx) {
		if err != nil {
			return err
		}
		switch event.Type {
		case cache.Added:
			t.say(reader, "has cached %s, where maxOrders is %d", event.Path, event.New.Value.MaxOrders)
			if err := publish(`{"maxOrders": 250}`); err != nil {
				return err
			}
		case cache.Changed:
			t.say(reader, "sees maxOrders go from %d to %d", event.Old.Value.MaxOrders, event.New.Value.MaxOrders)
			return nil
		case cache.Failed:
			return fmt.Errorf("%s: %w", event.Path, event.Err)
		}
	}
	return nil
}

// barrier has workers of different speeds start together and finish together.
func (t *tour) barrier(ctx context.Context) error {
	return t.everyone(ctx, func(ctx context.Context, i int, name string) error {
		pace := time.Duration(i+1) * step
		if err := retry.Sleep(ctx, pace); err != nil {
			return err
		}
		t.say(name, "arrives")
		member, err := barrier.NewDouble(t.clients[name], "/barrier", len(cast)).Enter(ctx)
		if err != nil {
			return err
		}
		t.say(name, "starts its part")
		if err = retry.Sleep(ctx, pace); err == nil {
			t.say(name, "is done, and waits for the rest")
		}
		if err := errors.Join(err, member.Leave(ctx)); err != nil {
			return err
		}
		t.say(name, "leaves")
		return nil
	})
}
