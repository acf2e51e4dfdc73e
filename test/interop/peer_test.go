package interop

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/require"
)

// A peer is a process with one session of another library. It reads lines of
// "actor, verb, arguments" and answers each with "actor, ok or failed, text",
// all parted by tabs. It ends when its input does.
type peer struct {
	name, needs string
	cmd         *exec.Cmd
	input       io.WriteCloser
	exited      chan struct{}
	lastActor   atomic.Int64
	replies     sync.Map // by actor, a chan string
}

func startCurator(servers string) (*peer, error) {
	var jars []string
	for _, name := range []string{
		"curator-client", "curator-framework", "curator-recipes", "curator-x-discovery", "zookeeper", "guava", "slf4j-simple",
	} {
		jars = append(jars, "/usr/share/java/"+name+".jar")
	}
	// Given a source file, java compiles and runs it in one process.
	return startPeer("Curator", "default-jdk-headless, libcurator-recipes-java and libcurator-discovery-java",
		"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		// A consumer logs a stack trace when it is closed.
		"-Dorg.slf4j.simpleLogger.log.org.apache.curator.framework.recipes.queue=off",
		"-Dzookeeper.sasl.client=false", "-cp", strings.Join(jars, ":"), "testdata/Peer.java", servers)
}

func startKazoo(servers string) (*peer, error) {
	return startPeer("kazoo", "python3-kazoo", "/usr/bin/python3", "-X", "utf8", "testdata/peer.py", servers)
}

func startPeer(name, needs, program string, args ...string) (*peer, error) {
	p := &peer{name: name, needs: needs, cmd: exec.Command(program, args...), exited: make(chan struct{})}
	p.cmd.Stderr = os.Stderr
	input, inputErr := p.cmd.StdinPipe()
	output, outputErr := p.cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, p.cmd.Start()); err != nil {
		return nil, p.missing(err)
	}
	p.input = input
	go p.route(output)
	return p, nil
}

func (p *peer) missing(cause error) error {
	return fmt.Errorf("the %s peer is not running (it needs Debian's %s): %w", p.name, p.needs, cause)
}

func (p *peer) route(output io.Reader) {
	defer close(p.exited)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		actor, reply, _ := strings.Cut(lines.Text(), "\t")
		if replies, ok := p.replies.Load(actor); ok {
			replies.(chan string) <- reply
		}
	}
}

func (p *peer) stop() error {
	_ = p.input.Close()
	<-p.exited
	return p.cmd.Wait()
}

// An actor is a thread in a peer, with the one recipe that it has opened. It
// takes one command at a time.
type actor struct {
	*scene
	peer    *peer
	id      string
	replies chan string
}

// open makes an actor for the peer's recipe of that kind, until the test ends.
func (s *scene) open(start func() (*peer, error), kind string, args ...any) *actor {
	s.Helper()
	p, err := start()
	require.NoError(s, err)
	a := &actor{s, p, strconv.FormatInt(p.lastActor.Add(1), 10), make(chan string, 2)}
	p.replies.Store(a.id, a.replies)
	a.must("open", append([]any{kind}, args...)...)
	s.Cleanup(func() { _ = a.send("close") })
	return a
}

func (a *actor) send(verb string, args ...any) error {
	line := a.id + "\t" + verb
	for _, arg := range args {
		line += fmt.Sprint("\t", arg)
	}
	if _, err := io.WriteString(a.peer.input, line+"\n"); err != nil {
		return a.peer.missing(err)
	}
	return nil
}

// ask is safe off the test's goroutine.
func (a *actor) ask(verb string, args ...any) (string, error) {
	if err := a.send(verb, args...); err != nil {
		return "", err
	}
	select {
	case reply := <-a.replies:
		outcome, text, _ := strings.Cut(reply, "\t")
		if outcome != "ok" {
			return "", fmt.Errorf("%s: %s: %s", a.peer.name, verb, text)
		}
		return text, nil
	case <-a.peer.exited:
		return "", a.peer.missing(io.EOF)
	case <-a.ctx.Done():
		return "", fmt.Errorf("%s: %s: %w", a.peer.name, verb, a.ctx.Err())
	}
}

func (a *actor) do(verb string, args ...any) error {
	_, err := a.ask(verb, args...)
	return err
}

func (a *actor) must(verb string, args ...any) string {
	a.Helper()
	text, err := a.ask(verb, args...)
	require.NoError(a, err)
	return text
}

// comesTo waits until the verb gives that answer.
func (a *actor) comesTo(want, verb string) {
	a.Helper()
	settles(a.scene, want, func() string { return a.must(verb) })
}
