// Shards runs a job in phases. A team of workers shares its shards, and meets
// before each phase. If a worker dies, the others finish its shards, and wait
// at the next meeting for a replacement.
//
//	go run ./examples/shards
//
// That runs the whole team in one process, on an embedded server. To spread it
// out, start this three times:
//
//	go run ./examples/shards -servers zk1:2181,zk2:2181 -workers 1 -team 3
//
// The results stay under -job, so a job that is started again carries on.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/retry"
	"github.com/docent-go/docent/zktest"
)

func main() {
	j := job{process: process}
	servers := flag.String("servers", "", "ZooKeeper servers; by default, an embedded one")
	workers := flag.Int("workers", 3, "workers in this process")
	flag.StringVar(&j.path, "job", "/shards-job", "the job's node")
	flag.IntVar(&j.team, "team", 0, "workers in all processes; by default, -workers")
	flag.IntVar(&j.shards, "shards", 6, "number of shards")
	flag.IntVar(&j.phases, "phases", 3, "number of phases")
	flag.Parse()
	j.team = cmp.Or(j.team, *workers)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal kills.
	if err := run(ctx, *servers, *workers, j); err != nil && ctx.Err() == nil {
		log.Fatal(err)
	}
}

// process stands in for the real work on one shard in one phase.
func process(ctx context.Context, phase int, shard string) ([]byte, error) {
	return fmt.Appendf(nil, "%s after phase %d", shard, phase), retry.Sleep(ctx, 300*time.Millisecond)
}

// run returns when the job is finished, or ctx ends.
func run(ctx context.Context, servers string, workers int, j job) error {
	if min(workers, j.shards, j.phases) < 1 || j.team < workers {
		return errors.New("-workers, -shards and -phases must be positive, and -team at least -workers")
	}
	if servers == "" {
		demo, err := zktest.Start(zktest.Embedded())
		if err != nil {
			return err
		}
		defer demo.Close()
		servers = demo.Addr()
	}
	client, err := framework.New(servers, framework.WithNamespace(j.path), framework.WithLogger(slog.Default()))
	if err != nil {
		return err
	}
	defer client.Close()

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var team sync.WaitGroup
	for range workers {
		w := &worker{job: j, client: client, id: "worker-" + framework.NewID()[:8]}
		team.Go(func() {
			if err := w.run(ctx); err != nil {
				fail(err)
			}
		})
	}
	team.Wait()
	return context.Cause(ctx)
}
