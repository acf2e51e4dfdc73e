// Scheduler runs a periodic job on one instance only. Start several against the
// same servers and stop the one that leads: another takes over the schedule.
//
//	go run ./examples/scheduler
//	go run ./examples/scheduler -servers zk1:2181,zk2:2181 -every 1m
//
// Without -servers it starts an embedded server.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/leader"
	"github.com/docent-go/docent/retry"
	"github.com/docent-go/docent/zktest"
)

const (
	electionPath = "/scheduler/election"
	lastRunPath  = "/scheduler/last-run"
)

func main() {
	host, _ := os.Hostname() // The id is only for people to read.
	servers := flag.String("servers", "", "ZooKeeper servers; by default, an embedded one")
	id := flag.String("id", fmt.Sprintf("%s-%d", host, os.Getpid()), "this instance's name")
	every := flag.Duration("every", 2*time.Second, "the job's period")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal kills.
	if err := run(ctx, *servers, schedule{id: *id, every: *every, job: report}); err != nil {
		log.Fatal(err)
	}
}

// report is the job. One that is cut short is run again by the next leader, so
// a real one should stop when ctx ends, and use due to recognise a repeat.
func report(_ context.Context, due time.Time) error {
	slog.Info("running the job", "due", due)
	return nil
}

type schedule struct {
	id    string
	every time.Duration
	job   func(ctx context.Context, due time.Time) error
}

// run stands for election until ctx ends.
func run(ctx context.Context, servers string, s schedule) error {
	if s.every <= 0 {
		return fmt.Errorf("-every must be positive, not %v", s.every)
	}
	if servers == "" {
		server, err := zktest.Start(zktest.Embedded())
		if err != nil {
			return err
		}
		defer server.Close()
		servers = server.Addr()
	}
	c, err := framework.New(servers, framework.WithLogger(slog.Default()))
	if err != nil {
		return err
	}
	defer c.Close()

	// If the job fails, Run logs that and lets another instance try.
	err = leader.New(c, electionPath, s.id).Run(ctx, func(ctx context.Context, fence framework.Fence) error {
		slog.Info("leading", "id", s.id)
		defer slog.Info("no longer leading", "id", s.id)
		return s.lead(ctx, c, fence)
	})
	if ctx.Err() != nil {
		return nil // A signal is the normal way to stop.
	}
	return err
}

// lead runs the job once in each period. The last run is kept in ZooKeeper, so
// a new leader neither repeats a finished one nor starts the period afresh.
// Periods that pass with no leader are skipped.
func (s schedule) lead(ctx context.Context, c *framework.Client, fence framework.Fence) error {
	var last time.Time
	switch data, _, err := c.Get(ctx, lastRunPath); {
	case errors.Is(err, framework.ErrNoNode):
	case err != nil:
		return err
	case last.UnmarshalText(data) != nil:
		slog.Warn("ignoring a last run that is not a time", "path", lastRunPath)
	}
	for {
		due := time.Now().UTC().Truncate(s.every)
		if due.After(last) {
			if err := s.job(ctx, due); err != nil {
				return err
			}
			if err := record(c, fence, due); err != nil {
				return err
			}
			last = due
		}
		if err := retry.Sleep(ctx, time.Until(due.Add(s.every))); err != nil {
			return err
		}
	}
}

// record notes a finished run. The fence's context outlasts a signal, and the
// fence itself keeps a replaced leader from turning the schedule back.
func record(c *framework.Client, fence framework.Fence, due time.Time) error {
	ctx, cancel := context.WithTimeout(fence.Context(), 10*time.Second)
	defer cancel()
	_, err := c.Put(ctx, lastRunPath, []byte(due.Format(time.RFC3339Nano)), fence)
	return err
}
