package node_test

import (
	"context"
	"fmt"
	"log"

	"github.com/docent-go/docent/recipes/node"
	"github.com/docent-go/docent/zktest"
)

func ExampleKeep() {
	ctx := context.Background()
	srv, err := zktest.Start(zktest.Embedded())
	if err != nil {
		log.Fatal(err)
	}
	defer srv.Close()
	c, err := srv.Connect(ctx)
	if err != nil {
		fmt.Println(err)
		return
	}

	n, err := node.Keep(ctx, c, "/workers/w1", []byte("idle"))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer n.Close()
	if err := n.Set(ctx, []byte("working")); err != nil {
		fmt.Println(err)
	}

	fmt.Print(srv.Tree())
	// Output:
	// /
	//   workers
	//     w1 (ephemeral, 7 B)
}
