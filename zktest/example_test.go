package zktest_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/docent-go/docent/zktest"
)

func ExampleStart() {
	if err := demo(context.Background()); err != nil {
		fmt.Println(err)
	}
	// Output:
	// /
	//   app
	//     config (5 B)
}

func demo(ctx context.Context) (err error) {
	srv, err := zktest.Start()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, srv.Close()) }()

	c, err := srv.Connect(ctx)
	if err != nil {
		return err
	}
	if _, err := c.Put(ctx, "/app/config", []byte("hello")); err != nil {
		return err
	}
	fmt.Print(srv.Tree())
	return nil
}

func ExampleLink_LoseNextReply() {
	ctx := context.Background()
	srv, err := zktest.Start()
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = srv.Close() }()
	c, err := srv.Connect(ctx)
	if err != nil {
		fmt.Println(err)
		return
	}

	link := srv.Link(c)
	link.LoseNextReply(zktest.Op("getData"))
	if _, _, err := c.Get(ctx, "/"); err != nil {
		fmt.Println(err)
	}
	for _, f := range link.Requests(zktest.Op("getData")) {
		fmt.Println(f, "on connection", f.Conn)
	}
	// Output:
	// request getData / on connection 1
	// request getData / on connection 2
}
