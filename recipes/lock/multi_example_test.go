package lock_test

import (
	"context"
	"fmt"
	"log"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
)

func ExampleMulti() {
	c, stop := demo()
	defer stop()
	ctx := context.Background()

	accounts := lock.NewKeyed(c, "/locks/accounts").Multi("bob", "alice")
	err := accounts.Do(ctx, func(ctx context.Context, fence framework.Fence) error {
		_, err := c.Put(ctx, "/transfers/17", []byte("done"), fence) // checks both locks
		fmt.Println(accounts.Part(fence, "alice").Token() > 0)       // the token for alice's row
		return err
	})
	if err != nil {
		log.Print(err)
	}
	// Output: true
}
