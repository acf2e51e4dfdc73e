package queue_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/queue"
	"github.com/docent-go/docent/zktest"
)

// demo runs fn with a client of a server of its own.
func demo(fn func(ctx context.Context, c *framework.Client) error) {
	srv, err := zktest.Start(zktest.Embedded())
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	c, err := srv.Connect(ctx)
	if err == nil {
		err = fn(ctx, c)
	}
	if err := errors.Join(err, srv.Close()); err != nil {
		log.Fatal(err)
	}
}

type Job struct{ File string }

func Example() {
	demo(func(ctx context.Context, c *framework.Client) error {
		jobs := queue.New(c, "/jobs", codec.JSON[Job]())
		if err := jobs.Put(ctx, Job{File: "a.png"}, Job{File: "b.png"}); err != nil {
			return err
		}

		claim, err := jobs.Take(ctx)
		if err != nil {
			return err
		}
		defer func() { _ = claim.Release() }() // Gives the job back, unless it was acknowledged.
		fmt.Println("resizing", claim.Value.File)
		return claim.Ack(ctx)
	})
	// Output: resizing a.png
}

func ExamplePriority() {
	demo(func(ctx context.Context, c *framework.Client) error {
		mail := queue.NewPriority(c, "/mail", codec.String())
		if err := errors.Join(mail.Put(ctx, 9, "newsletter"), mail.Put(ctx, 1, "password reset")); err != nil {
			return err
		}
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		send := func(_ context.Context, subject string) error {
			if fmt.Println(subject); subject == "newsletter" {
				stop()
			}
			return nil
		}

		err := mail.Consume(ctx, func(ctx context.Context, subject string, _ framework.Fence) error {
			return send(ctx, subject)
		})
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	})
	// Output:
	// password reset
	// newsletter
}

func ExampleByID_Remove() {
	demo(func(ctx context.Context, c *framework.Client) error {
		reminders := queue.NewByID(c, "/reminders", codec.String())
		if err := reminders.Put(ctx, "order/17", "not paid yet"); err != nil {
			return err
		}
		removed, err := reminders.Remove(ctx, "order/17")
		fmt.Println(removed)
		return err
	})
	// Output: 1
}
