//go:build unix

package examples_test

import (
	"bufio"
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/zktest"
)

// A program that was killed, or that exits without closing its client, leaves
// its ephemeral nodes until the session expires.
func TestProgramsStopCleanlyOnSIGTERM(t *testing.T) {
	bin := t.TempDir()
	built, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", bin, "./...").CombinedOutput()
	require.NoError(t, err, "%s", built)

	for name, program := range map[string]struct {
		busy string // what it prints once it is at work
		args []string
	}{
		"config":    {busy: "following"},
		"naming":    {busy: "3 serving"},
		"orders":    {busy: "serving", args: []string{"-listen", "127.0.0.1:0", "-linger", "0"}},
		"scheduler": {busy: "running the job"},
		"shards":    {busy: "shard finished", args: []string{"-phases", "1000"}},
		"tour":      {busy: "worker-"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			srv := zktest.NewServer(t, zktest.Embedded())
			cmd := exec.CommandContext(ctx, filepath.Join(bin, name), append(program.args, "-servers", srv.Addr())...)
			output, err := cmd.StdoutPipe()
			require.NoError(t, err)
			cmd.Stderr = cmd.Stdout
			require.NoError(t, cmd.Start())

			lines := bufio.NewReader(output)
			for line := ""; !strings.Contains(line, program.busy); {
				line, err = lines.ReadString('\n')
				require.NoError(t, err, "it never printed %q", program.busy)
			}
			require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
			rest, err := io.ReadAll(lines)
			require.NoError(t, err)
			require.NoError(t, cmd.Wait(), "%s", rest)

			for node, err := range srv.Client(t).Walk(ctx, "/") {
				require.NoError(t, err)
				assert.Zero(t, node.Stat.EphemeralOwner, "%s is left", node.Path)
			}
		})
	}
}
