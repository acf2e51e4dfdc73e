package counter_test

import (
	"context"
	"fmt"
	"log"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/counter"
	"github.com/docent-go/docent/zktest"
)

func connect() (context.Context, *framework.Client, *zktest.Server) {
	srv, err := zktest.Start(zktest.Embedded())
	if err != nil {
		log.Fatal(err)
	}
	c, err := srv.Connect(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	return context.Background(), c, srv
}

func Example() {
	ctx, c, srv := connect()
	defer srv.Close()

	total, err := counter.New(c, "/stats/visits").Add(ctx, 1)
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println("visitor", total)
	// Output: visitor 1
}

func ExampleIDs() {
	ctx, c, srv := connect()
	defer srv.Close()

	orders := counter.New(c, "/ids/orders").IDs(1000)
	id, err := orders.Next(ctx) // One write for every 1,000 ids.
	fmt.Println(id, err)
	// Output: 1 <nil>
}

func ExampleShared() {
	ctx, c, srv := connect()
	defer srv.Close()

	workers, err := counter.OpenSharedCount(ctx, c, "/limits/workers", 4)
	if err != nil {
		log.Print(err)
		return
	}
	defer workers.Close()
	if err := workers.Set(ctx, 8); err != nil {
		log.Print(err)
	}
	if node, ok := workers.Get(); ok { // From memory.
		fmt.Println(node.Value)
	}
	// Output: 8
}
