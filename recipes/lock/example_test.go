package lock_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
	"github.com/docent-go/docent/zktest"
)

// demo returns a client of a server that lives in this process.
func demo() (c *framework.Client, stop func()) {
	srv, err := zktest.Start(zktest.Embedded())
	if err != nil {
		log.Fatal(err)
	}
	if c, err = srv.Connect(context.Background()); err != nil {
		log.Fatal(err)
	}
	return c, func() { _ = srv.Close() }
}

func publish(ctx context.Context, servers string, report []byte) error {
	c, err := framework.Connect(ctx, servers) // such as "zk1:2181,zk2:2181/app"
	if err != nil {
		return err
	}
	defer c.Close()

	return lock.NewMutex(c, "/locks/report").Do(ctx, func(ctx context.Context, fence framework.Fence) error {
		// ctx ends before anybody else can get the lock.
		_, err := c.Put(ctx, "/report", report, fence) // refused if the lock is gone
		return err
	})
}

func Example() {
	srv, err := zktest.Start(zktest.Embedded())
	if err != nil {
		log.Fatal(err)
	}
	defer srv.Close()

	fmt.Println(publish(context.Background(), srv.Addr(), []byte("all well")))
	// Output: <nil>
}

func ExampleMutex() {
	c, stop := demo()
	defer stop()
	ctx := context.Background()

	m := lock.NewMutex(c, "/locks/report", lock.WithData([]byte("host-1")))
	hold, err := m.Acquire(ctx)
	if err != nil {
		log.Print(err)
		return
	}
	defer hold.Release()

	if _, err := m.TryAcquire(ctx); errors.Is(err, lock.ErrBusy) {
		contenders, _ := m.Contenders(ctx)
		fmt.Printf("held by %s\n", contenders[0].Data)
	}
	// Output: held by host-1
}

func ExampleKeyed() {
	c, stop := demo()
	defer stop()
	ctx, orderID := context.Background(), "eu/2027-0042"
	save := func(_ context.Context, id string, _ int64) error {
		fmt.Println("saved", id)
		return nil
	}

	orders := lock.NewKeyed(c, "/orders", lock.WithName("orders"), lock.MaxWait(2*time.Second))
	err := orders.Do(ctx, orderID, func(ctx context.Context, fence framework.Fence) error {
		return save(ctx, orderID, fence.Token())
	})
	switch {
	case errors.Is(err, framework.ErrHoldLost):
		log.Print("the work ran, but the lock ended first: ", err)
	case errors.Is(err, lock.ErrBusy):
		log.Print("the work never ran: ", err)
	case err != nil:
		log.Print(err)
	}
	// Output: saved eu/2027-0042
}

func ExampleReentrant() {
	c, stop := demo()
	defer stop()
	ctx := context.Background()

	r, job := lock.NewReentrant(c, "/locks/ledger"), lock.NewOwner("job 17")
	err := r.Do(ctx, job, func(ctx context.Context, _ framework.Fence) error {
		return r.Do(ctx, job, func(context.Context, framework.Fence) error {
			fmt.Println("inside twice")
			return nil
		})
	})
	if err != nil {
		log.Print(err)
	}
	// Output: inside twice
}

func ExampleHerd() {
	c, stop := demo()
	defer stop()

	err := lock.NewHerd(c, "/locks/migrate").Do(context.Background(), func(context.Context, framework.Fence) error {
		fmt.Println("migrating")
		return nil
	})
	if err != nil {
		log.Print(err)
	}
	// Output: migrating
}

func ExampleRWMutex() {
	c, stop := demo()
	defer stop()
	ctx := context.Background()

	rw := lock.NewRWMutex(c, "/locks/index")
	var read *framework.Hold
	err := rw.Writer().Do(ctx, func(ctx context.Context, fence framework.Fence) (err error) {
		if _, err = c.Put(ctx, "/index", []byte("v2"), fence); err == nil {
			read, err = rw.Downgrade(ctx, fence)
		}
		return err
	})
	if read != nil {
		defer read.Release()
	}
	if err != nil {
		log.Print(err)
		return
	}
	index, _, err := c.Get(read.Context(), "/index") // no writer has come between
	fmt.Println(string(index), err)
	// Output: v2 <nil>
}
