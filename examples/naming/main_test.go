package main

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/zktest"
)

const asProgram = "NAMING_AS_PROGRAM"

// TestMain lets the test binary stand in for the program, so that a test can signal it.
func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

// runUntilReplaced runs the program until an instance's successor has answered.
func runUntilReplaced(t *testing.T, args ...string) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, os.Args[0], append(args, "-lifetime=300ms")...)
	cmd.Env, cmd.Stderr = append(os.Environ(), asProgram+"=1"), t.Output()
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())

	var last string
	signalled := false
	for lines := bufio.NewScanner(out); lines.Scan(); {
		last = lines.Text()
		if !signalled && strings.Contains(last, "hello from") && !strings.HasSuffix(last, "version 1") {
			signalled = true
			require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		}
	}
	require.NoError(t, cmd.Wait())
	assert.True(t, signalled)
	assert.Contains(t, last, "stopped")
}

func TestRunsWithNoSetUp(t *testing.T) {
	t.Parallel()
	runUntilReplaced(t)
}

func TestLeavesNothingOnAGivenServer(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	runUntilReplaced(t, "-servers", srv.Addr())
	assert.Eventually(t, func() bool { return len(srv.Paths()) == 0 }, time.Minute, 10*time.Millisecond)
}
