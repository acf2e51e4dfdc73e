package lock_test

import (
	"context"
	"fmt"
	"log"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
)

func ExampleMutex_Revocable() {
	c, closeDemo := demo()
	defer closeDemo()
	ctx := context.Background()

	m := lock.NewMutex(c, "/locks/compaction")
	err := m.Do(ctx, func(ctx context.Context, fence framework.Fence) error {
		work, stop := m.Revocable(ctx, fence)
		defer stop()
		if _, err := m.Revoke(ctx); err != nil { // as another process would
			return err
		}
		<-work.Done()
		fmt.Println(context.Cause(work))
		return nil
	})
	if err != nil {
		log.Print(err)
	}
	// Output: asked to give the lock up
}
