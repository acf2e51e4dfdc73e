package barrier_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/barrier"
	"github.com/docent-go/docent/zktest"
)

// demo runs fn in several goroutines, each with a client of an embedded server.
func demo(workers int, fn func(context.Context, *framework.Client) error) {
	srv, err := zktest.Start(zktest.Embedded())
	if err != nil {
		log.Fatal(err)
	}
	defer srv.Close()
	var all sync.WaitGroup
	for range workers {
		all.Go(func() {
			c, err := srv.Connect(context.Background())
			if err == nil {
				err = fn(context.Background(), c)
			}
			if err != nil {
				fmt.Println(err)
			}
		})
	}
	all.Wait()
}

func ExampleBarrier() {
	demo(1, func(ctx context.Context, c *framework.Client) error {
		gate := barrier.New(c, "/migration")
		if err := gate.Set(ctx); err != nil {
			return err
		}
		fmt.Println("migrating")
		if err := gate.Lift(ctx); err != nil {
			return err
		}
		return gate.Wait(ctx) // Other processes call only this.
	})
	// Output: migrating
}

func ExampleDouble() {
	demo(3, func(ctx context.Context, c *framework.Client) error {
		member, err := barrier.NewDouble(c, "/jobs/17", 3).Enter(ctx)
		if err != nil {
			return err
		}
		fmt.Println("all three are here")
		return member.Leave(ctx)
	})
	// Output:
	// all three are here
	// all three are here
	// all three are here
}

func ExampleCyclic() {
	demo(2, func(ctx context.Context, c *framework.Client) error {
		party, err := barrier.NewCyclic(c, "/simulation", 2).Join(ctx, framework.NewID())
		if err != nil {
			return err
		}
		defer party.Close()
		for range 2 {
			round, err := party.Await(ctx)
			if broken, ok := errors.AsType[*barrier.BrokenError](err); ok {
				return fmt.Errorf("cannot go on without %v", broken.IDs)
			}
			if err != nil {
				return err
			}
			fmt.Println("round", round)
		}
		return nil
	})
	// Output:
	// round 1
	// round 1
	// round 2
	// round 2
}
