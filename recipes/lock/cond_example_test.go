package lock_test

import (
	"context"
	"fmt"
	"log"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
)

func ExampleCond() {
	c, stop := demo()
	defer stop()
	ctx := context.Background()

	m := lock.NewMutex(c, "/locks/mailbox")
	filled := lock.NewCond(m, "/conditions/mailbox-filled")

	sent := make(chan error)
	go func() {
		sent <- m.Do(ctx, func(ctx context.Context, fence framework.Fence) error {
			if _, err := c.Put(ctx, "/mailbox", []byte("hello"), fence); err != nil {
				return err
			}
			return filled.Signal(ctx)
		})
	}()

	hasMail := func(ctx context.Context) (bool, error) {
		exists, _, err := c.Exists(ctx, "/mailbox")
		return exists, err
	}
	err := filled.When(ctx, hasMail, func(ctx context.Context, fence framework.Fence) error {
		return c.Delete(ctx, "/mailbox", fence)
	})
	if err != nil {
		log.Print(err)
	}
	fmt.Println(err, <-sent)
	// Output: <nil> <nil>
}
