package group_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/group"
	"github.com/docent-go/docent/zktest"
)

// demo runs an example with a client of a server of its own.
func demo(example func(ctx context.Context, c *framework.Client) error) {
	srv, err := zktest.Start(zktest.Embedded())
	if err != nil {
		log.Fatal(err)
	}
	c, err := srv.Connect(context.Background())
	if err == nil {
		err = example(context.Background(), c)
	}
	if err := errors.Join(err, srv.Close()); err != nil {
		log.Fatal(err)
	}
}

func ExampleJoin() {
	demo(func(ctx context.Context, c *framework.Client) error {
		type Worker struct{ Zone string }
		me, err := group.Join(ctx, c, "/workers", "w1", Worker{Zone: "eu-1"}, codec.JSON[Worker]())
		if err != nil {
			return err
		}
		defer me.Close()

		for _, peer := range me.Members() {
			fmt.Println(peer.ID, "is in", peer.Payload.Zone)
		}
		return nil
	})
	// Output: w1 is in eu-1
}

func ExamplePartitioner() {
	demo(func(ctx context.Context, c *framework.Client) error {
		// The example ends once it has started on every shard.
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		var started sync.WaitGroup
		started.Add(3)
		go func() { started.Wait(); stop() }()
		consume := func(ctx context.Context, shard string, _ int64) error {
			fmt.Println("consuming", shard)
			started.Done()
			<-ctx.Done()
			return nil
		}

		p := group.NewPartitioner(c, "/billing", "worker-1", []string{"asia", "europe", "americas"})
		err := p.Run(ctx, func(ctx context.Context, shard string, fence framework.Fence) error {
			return consume(ctx, shard, fence.Token()) // until ctx ends
		})
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	})
	// Unordered output:
	// consuming asia
	// consuming europe
	// consuming americas
}
