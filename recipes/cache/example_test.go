package cache_test

import (
	"context"
	"fmt"
	"log"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/zktest"
)

// connect stands in for framework.Connect.
func connect(ctx context.Context) (c *framework.Client, stop func()) {
	srv, err := zktest.Start(zktest.Embedded())
	if err == nil {
		c, err = srv.Connect(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
	return c, func() { _ = srv.Close() }
}

func put(ctx context.Context, c *framework.Client, path, data string) {
	if _, err := c.Put(ctx, path, []byte(data)); err != nil {
		log.Fatal(err)
	}
}

func ExampleOpenTree() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()
	put(ctx, c, "/limits/orders", `{"PerSecond": 50}`)

	type Limit struct{ PerSecond int }
	tree, err := cache.OpenTree(ctx, c, "/limits", codec.JSON[Limit]())
	if err != nil {
		log.Print(err)
		return
	}
	defer tree.Close()
	if node, ok := tree.Get("/limits/orders"); ok {
		fmt.Println(node.Value.PerSecond)
	}
	// Output: 50
}

func ExampleCache_Events() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()
	put(ctx, c, "/flags/checkout", "off")
	flags, err := cache.OpenChildren(ctx, c, "/flags", codec.String())
	if err != nil {
		log.Print(err)
		return
	}
	defer flags.Close()

	for event, err := range flags.Events(ctx) {
		if err != nil {
			log.Print(err) // ctx or the cache has ended.
			return
		}
		switch event.Type {
		case cache.Added:
			fmt.Println(event.Path, "is", event.New.Value)
		case cache.Synced:
			put(ctx, c, "/flags/checkout", "on")
		case cache.Changed:
			fmt.Println(event.Path, "went from", event.Old.Value, "to", event.New.Value)
			return
		}
	}
	// Output:
	// /flags/checkout is off
	// /flags/checkout went from off to on
}

// The node need not exist yet.
func ExampleWatchNode() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()

	for event, err := range cache.WatchNode(ctx, c, "/primary", codec.String()) {
		if err != nil {
			log.Print(err)
			return
		}
		switch event.Type {
		case cache.Synced:
			put(ctx, c, "/primary", "db1:5432")
		case cache.Added, cache.Changed:
			fmt.Println("the primary is", event.New.Value)
			return
		}
	}
	// Output: the primary is db1:5432
}

// A child subscription ignores changes to data.
func ExampleWatchChildren() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()
	put(ctx, c, "/workers/a", "idle")

	for event, err := range cache.WatchChildren(ctx, c, "/workers") {
		if err != nil {
			log.Print(err)
			return
		}
		switch event.Type {
		case cache.Synced:
			put(ctx, c, "/workers/a", "busy") // No event.
			put(ctx, c, "/workers/b", "idle")
		case cache.Changed:
			fmt.Println(event.Old.Value, "became", event.New.Value)
			return
		}
	}
	// Output: [a] became [a b]
}
