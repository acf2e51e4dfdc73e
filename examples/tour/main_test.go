package main

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func requireStory(t *testing.T, servers string) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), servers, &out))
	rest := out.String()
	for _, want := range []string{
		"balance of 0", "writes 10", "balance of 10", "writes 20", "balance of 20", "writes 30",
		"leader-1  leads", "leader-1  stops: hold lost", "leader-2  leads", "is refused", "the plan is leader-2's",
		"maxOrders is 100", "from 100 to 250",
		"arrives", "arrives", "arrives", "starts", "starts", "starts",
	} {
		var found bool
		_, rest, found = strings.Cut(rest, want)
		require.True(t, found, "%q is missing or out of order in:\n%s", want, &out)
	}
	assert.Equal(t, 3, strings.Count(rest[strings.LastIndex(rest, "is done"):], "leaves"))
}

func TestTourNeedsNoSetUp(t *testing.T) {
	t.Parallel()
	requireStory(t, "")
}

func TestTourLeavesNothingOnGivenServers(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	requireStory(t, srv.Addr())
	assert.Empty(t, srv.Paths())
}

// An interrupter ends the tour when it prints a given text.
type interrupter struct {
	at     string
	cancel context.CancelFunc
}

func (i interrupter) Write(line []byte) (int, error) {
	if strings.Contains(string(line), i.at) {
		i.cancel()
	}
	return len(line), nil
}

func TestInterruptedTourLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, at := range []string{"holds the lock", "drops everything", "publishes", "starts its part"} {
		t.Run(at, func(t *testing.T) {
			t.Parallel()
			srv := zktest.NewServer(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			require.ErrorIs(t, run(ctx, srv.Addr(), interrupter{at, cancel}), context.Canceled)
			assert.Empty(t, srv.Paths())
		})
	}
}
