package docs_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

// awaitValue returns once the node at path has the given value.
func awaitValue(ctx context.Context, c *framework.Client, path, want string) error {
	return c.InSession(ctx, func(ctx context.Context, s *framework.Session) error {
		w := s.NewWatcher()
		defer w.Close()
		for {
			found, _, err := w.Exists(ctx, path)
			if found {
				var data []byte
				if data, _, err = s.Get(ctx, path); err == nil && string(data) == want {
					return nil
				}
			}
			if err != nil && !errors.Is(err, framework.ErrNoNode) {
				return err
			}
			if _, err := w.Next(ctx); err != nil {
				return err // If the session was lost, InSession starts again.
			}
		}
	})
}

// claimAlone holds path if nobody else is there, and otherwise gives ErrBusy.
// Two that come at the same moment may both be refused, but never both let in.
func claimAlone(ctx context.Context, c *framework.Client, path string) (*framework.Hold, error) {
	wait := func(ctx context.Context, s *framework.Session) (framework.Grant, error) {
		create := framework.CreateOp(framework.Join(path, "claim"), nil,
			framework.Ephemeral(), framework.Protected(), framework.ContainerParents())
		results, err := s.Pipeline(ctx, create, framework.ChildrenOp(path))
		if err != nil {
			return framework.Grant{}, err
		}
		node, listing := results[0], results[1]
		if node.Err != nil {
			return framework.Grant{}, node.Err
		}
		if listing.Err != nil || len(listing.Children) > 1 {
			return framework.Grant{}, errors.Join(framework.ErrBusy, listing.Err, s.Discard(node.Path).Wait(ctx))
		}
		return framework.Grant{Nodes: []string{node.Path}, Token: node.Stat.Czxid}, nil
	}
	return c.Contend(ctx, framework.Claim{Kind: "alone", Path: path, Wait: wait})
}

func Example_recipes() {
	srv, err := zktest.Start(zktest.Embedded())
	if err != nil {
		log.Fatal(err)
	}
	defer srv.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	c, err := srv.Connect(ctx)
	if err != nil {
		log.Print(err)
		return
	}

	hold, err := claimAlone(ctx, c, "/deploy")
	if err != nil {
		log.Print(err)
		return
	}
	_, err = claimAlone(ctx, c, "/deploy")
	fmt.Println(err)

	seen := make(chan error)
	go func() { seen <- awaitValue(ctx, c, "/phase", "done") }()
	_, err = c.Put(ctx, "/phase", []byte("done"), hold.Fence())
	fmt.Println(err, <-seen, hold.Release())
	// Output:
	// acquire alone /deploy: held by another
	// <nil> <nil> <nil>
}
