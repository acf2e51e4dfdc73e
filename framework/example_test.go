package framework_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/retry"
	"github.com/docent-go/docent/zktest"
)

// runExample stands in for a program's main: it starts a server and connects to it.
func runExample(example func(ctx context.Context, c *framework.Client) error) {
	ctx := context.Background()
	srv, err := zktest.Start(zktest.Embedded())
	if err != nil {
		log.Fatal(err)
	}
	c, err := srv.Connect(ctx)
	if err == nil {
		err = example(ctx, c)
	}
	if err := errors.Join(err, srv.Close()); err != nil {
		log.Fatal(err)
	}
}

func ExampleConnect() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	c, err := framework.Connect(ctx, "zk1.example:2181,zk2.example:2181/app",
		framework.WithRetry(retry.UntilElapsed(time.Minute, time.Second)))
	if err != nil {
		log.Print(err)
		return
	}
	defer c.Close()
}

// A node's life, with each watch firing once.
func ExampleClient_WatchData() {
	runExample(func(ctx context.Context, c *framework.Client) error {
		_, _, created, err := c.WatchExists(ctx, "/colour")
		if err != nil {
			return err
		}
		if _, err := c.Create(ctx, "/colour", []byte("red")); err != nil {
			return err
		}
		fmt.Println((<-created).Type)

		data, stat, changed, err := c.WatchData(ctx, "/colour")
		if err != nil {
			return err
		}
		fmt.Printf("%s, version %d\n", data, stat.Version)
		if _, err := c.Set(ctx, "/colour", []byte("green"), framework.IfVersion(stat.Version)); err != nil {
			return err
		}
		for event := range changed { // One event, and then the channel is closed.
			fmt.Println(event.Type)
		}

		fmt.Println(c.Delete(ctx, "/colour", framework.IfVersion(stat.Version)))
		_, stat, deleted, err := c.WatchData(ctx, "/colour")
		if err != nil {
			return err
		}
		if err := c.Delete(ctx, "/colour", framework.IfVersion(stat.Version)); err != nil {
			return err
		}
		fmt.Println((<-deleted).Type)
		return nil
	})
	// Output:
	// node created
	// red, version 0
	// data changed
	// delete /colour: node has another version
	// node deleted
}

// A deep path, made and removed in one call each.
func ExampleClient_Delete() {
	runExample(func(ctx context.Context, c *framework.Client) error {
		if _, err := c.Create(ctx, "/a/b/c", nil, framework.Parents()); err != nil {
			return err
		}
		for node, err := range c.Walk(ctx, "/a") {
			if err != nil {
				return err
			}
			fmt.Println(node.Path)
		}
		if err := c.Delete(ctx, "/a", framework.Recursive()); err != nil {
			return err
		}
		found, _, err := c.Exists(ctx, "/a")
		fmt.Println(found)
		return err
	})
	// Output:
	// /a
	// /a/b
	// /a/b/c
	// false
}

func ExampleClient_AddDigestAuth() {
	runExample(func(ctx context.Context, c *framework.Client) error {
		onlyAlice := framework.NodeACL(framework.DigestACL(framework.PermAll, "alice", "secret"))
		if _, err := c.Create(ctx, "/diary", []byte("dear diary"), onlyAlice); err != nil {
			return err
		}
		_, _, err := c.Get(ctx, "/diary")
		fmt.Println(err) // framework.ErrNoAuth

		if err := c.AddDigestAuth(ctx, "alice", "secret"); err != nil {
			return err
		}
		data, _, err := c.Get(ctx, "/diary")
		fmt.Println(string(data))
		return err
	})
	// Output:
	// getData /diary: the ACL does not allow this
	// dear diary
}

func ExampleWithTLS() {
	ctx, servers := context.Background(), os.Getenv("ZK_SERVERS")
	pair, err := tls.LoadX509KeyPair("app.crt", "app.key")
	if err != nil {
		log.Fatal(err)
	}
	c, err := framework.Connect(ctx, servers, framework.WithTLS(&tls.Config{Certificates: []tls.Certificate{pair}}))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
}

// A receipt settles whether a write was applied, even if its reply is lost.
func ExampleProtected() {
	runExample(func(ctx context.Context, c *framework.Client) error {
		results, err := c.Txn(ctx,
			framework.CreateOp("/receipt", nil, framework.Ephemeral(), framework.Protected()),
			framework.CreateOp("/order-", []byte("tea"), framework.Sequential()),
		)
		if err != nil {
			return err
		}
		return c.Delete(ctx, results[0].Path, framework.Guaranteed())
	})
	// Output:
}

func ExampleClient_Txn() {
	runExample(func(ctx context.Context, c *framework.Client) error {
		results, err := c.Txn(ctx,
			framework.CreateOp("/jobs", nil),
			framework.CreateOp("/jobs/job-", []byte("resize"), framework.Sequential()),
			framework.SetOp("/jobs", []byte("open"), framework.IfVersion(0)),
		)
		if err != nil {
			return err
		}
		fmt.Println(results[1].Path)
		return nil
	})
	// Output: /jobs/job-0000000000
}

func ExampleValue_Update() {
	type Limits struct{ Workers int }
	runExample(func(ctx context.Context, c *framework.Client) error {
		limits := framework.NewValue(c, "/config/limits", codec.JSON[Limits]())
		now, err := limits.Update(ctx, func(l Limits) (Limits, error) {
			l.Workers += 4
			return l, nil
		})
		fmt.Println(now.Workers)
		return err
	})
	// Output: 4
}

func ExampleClient_States() {
	runExample(func(ctx context.Context, c *framework.Client) error {
		changes := c.States(ctx)
		if err := c.Shutdown(ctx); err != nil {
			return err
		}
		for change := range changes {
			fmt.Println(change.State)
		}
		return nil
	})
	// Output:
	// connected
	// closed
}
