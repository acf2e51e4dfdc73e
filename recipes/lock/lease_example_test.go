package lock_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/docent-go/docent/recipes/lock"
)

func ExampleLease() {
	c, stop := demo()
	defer stop()
	ctx := context.Background()

	hourly := lock.NewLease(c, "/jobs/cleanup", "worker-3", time.Hour)
	for range 2 {
		switch term, err := hourly.Take(ctx); {
		case errors.Is(err, lock.ErrBusy):
			fmt.Println("it has run within the hour")
		case err != nil:
			log.Print(err)
		default:
			fmt.Println(term.Holder, "runs it")
		}
	}
	// Output:
	// worker-3 runs it
	// it has run within the hour
}
