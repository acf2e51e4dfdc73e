package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

const asProgram = "CONFIG_EXAMPLE_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

// launch runs the program. expect waits for a line; stop sends SIGTERM and requires a clean exit.
func launch(t *testing.T, args ...string) (expect func(text string), stop func()) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Args[0], append(args, "-every", "20ms")...)
	cmd.Env, cmd.Stderr = append(os.Environ(), asProgram+"=1"), os.Stderr
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	lines := bufio.NewScanner(stdout)
	expect = func(text string) {
		t.Helper()
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return
			}
		}
		require.FailNow(t, "the program never printed "+text)
	}
	return expect, func() {
		require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		expect("stopping")
		require.NoError(t, cmd.Wait())
	}
}

func TestRunsWithNoSetUpAndStopsOnASignal(t *testing.T) {
	t.Parallel()
	expect, stop := launch(t)
	expect("good evening from 2")
	stop()
}

func TestKeepsTheLastGoodValue(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	operator, link := srv.Client(t), srv.NewLink()
	write := func(text string) {
		_, err := operator.Put(t.Context(), "/config/greeter", []byte(text))
		require.NoError(t, err)
	}
	link.Refuse()
	expect, stop := launch(t, "-servers", link.Addr())
	expect("hello from 1")
	write("\uFEFF{\"greeting\": \"hi\",\r\n\"workers\": 3}\r\n")
	link.Heal()
	expect("hi from 3")

	survives := func(reason string) {
		t.Helper()
		expect(reason)
		expect("hi from 3")
	}
	write(`{"greeting": "ho", "workers": `)
	survives("decode /config/greeter")
	write(`{"greeting": "ho", "workers": 0}`)
	survives("at least one worker")
	require.NoError(t, operator.Delete(t.Context(), "/config", framework.Recursive()))
	survives("gone or empty")
	link.Refuse()
	survives("out of touch")

	write(`{"greeting": "back", "workers": 2}`)
	link.Heal()
	expect("back from 2")
	stop()
}

func TestRefusesABadPath(t *testing.T) {
	t.Parallel()
	assert.ErrorIs(t, run(t.Context(), "", "no-slash", time.Second, io.Discard), framework.ErrInvalidPath)
}
