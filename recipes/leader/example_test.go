package leader_test

import (
	"context"
	"fmt"
	"log"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/leader"
	"github.com/docent-go/docent/zktest"
)

// demo runs fn with a client of an embedded server.
func demo(fn func(context.Context, *framework.Client) error) {
	ctx := context.Background()
	srv, err := zktest.Start(zktest.Embedded())
	if err != nil {
		log.Fatal(err)
	}
	defer srv.Close()
	c, err := srv.Connect(ctx)
	if err == nil {
		err = fn(ctx, c)
	}
	if err != nil {
		fmt.Println(err)
	}
}

func ExampleElection_Run() {
	demo(func(ctx context.Context, c *framework.Client) error {
		election := leader.New(c, "/planner/election", "host-1")
		return election.Run(ctx, func(ctx context.Context, fence framework.Fence) error {
			fmt.Println("leading")
			_, err := c.Put(ctx, "/planner/plan", []byte("v1"), fence)
			return err // A service would loop here until ctx ends.
		})
	})
	// Output: leading
}

func ExampleLatch() {
	demo(func(ctx context.Context, c *framework.Client) error {
		latch := leader.NewLatch(c, "/api/election", "host-1")
		defer latch.Close()
		if _, err := latch.Await(ctx); err != nil {
			return err
		}
		fmt.Println(latch.IsLeader())
		return nil
	})
	// Output: true
}

func ExampleObserver_Follow() {
	demo(func(ctx context.Context, c *framework.Client) error {
		defer leader.NewLatch(c, "/api/election", "host-1").Close()

		for status, err := range leader.NewObserver(c, "/api/election").Follow(ctx) {
			if err != nil {
				return err
			}
			if !status.Vacant {
				fmt.Println(status.Leader.ID, "leads")
				break
			}
		}
		return nil
	})
	// Output: host-1 leads
}
