package lock_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
)

func ExampleSemaphore() {
	c, stop := demo()
	defer stop()
	ctx := context.Background()

	encoders := lock.NewSemaphore(c, "/pools/encoders", 8)
	err := encoders.Leases(6).Do(ctx, func(ctx context.Context, _ framework.Fence) error {
		_, err := encoders.Leases(3).TryAcquire(ctx) // only two are left
		fmt.Println(errors.Is(err, lock.ErrBusy))
		return nil
	})
	if err != nil {
		log.Print(err)
	}
	// Output: true
}
