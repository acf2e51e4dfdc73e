//go:build linux

package chaos

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A process is a client, as the test sees it.
type process struct {
	*route
	rig     *rig
	role    role
	name    string // unlike the role's, it is not used again after a kill
	cmd     *exec.Cmd
	input   io.WriteCloser
	asked   instant
	replies chan reply // closed when the process has exited
}

// start runs a client on a new route, and waits until it is ready.
func (r *rig) start(part role) *process {
	p := r.launch(part, newRoute(r.Ensemble))
	p.reply()
	return p
}

func (r *rig) launch(part role, via *route) *process {
	part.Servers, part.Session = via.servers, *session
	p := &process{route: via, rig: r, role: part, replies: make(chan reply, 1)}
	p.name = fmt.Sprint(part.Name, "#", lastID.Add(1))
	if part.Library == curator {
		p.cmd = exec.Command("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
			"-cp", strings.Join(curatorJars, ":"), "testdata/Contender.java", part.Servers, fmt.Sprint(part.Session.Milliseconds()))
	} else {
		text, err := json.Marshal(part)
		require.NoError(r.t, err)
		p.cmd = exec.Command("/proc/self/exe")
		p.cmd.Env = append(os.Environ(), roleEnv+"="+string(text), "GORACE=halt_on_error=1")
	}
	p.cmd.Stderr = os.Stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // A paused one cannot see its input end.
	output, err := p.cmd.StdoutPipe()
	require.NoError(r.t, err)
	p.input, err = p.cmd.StdinPipe()
	require.NoError(r.t, err)
	require.NoError(r.t, p.cmd.Start())
	go p.listen(output)
	r.t.Cleanup(p.kill)
	return p
}

func (p *process) listen(output io.Reader) {
	defer close(p.replies)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		var r record
		if err := json.Unmarshal(lines.Bytes(), &r); err != nil {
			r.Error = fmt.Sprintf("%v in %q", err, lines.Text())
		}
		if r.Reply != nil {
			p.replies <- *r.Reply
		}
		p.rig.journal.add(p.name, r)
	}
	_ = p.cmd.Wait() // It is in ProcessState.
}

func (p *process) ask(command ...string) reply {
	_, err := fmt.Fprintln(p.input, strings.Join(command, " "))
	require.NoError(p.rig.t, err, p.name)
	return p.reply()
}

func (p *process) reply() (r reply) {
	select {
	case r, ok := <-p.replies:
		require.True(p.rig.t, ok, "%s has exited", p.name)
		return r
	case <-time.After(patience):
		p.signal(syscall.SIGQUIT)
		require.FailNow(p.rig.t, p.name+" does not answer")
		return r
	}
}

func (p *process) signal(s syscall.Signal) {
	assert.NoError(p.rig.t, p.cmd.Process.Signal(s), p.name)
}

// pause freezes the process for as long as meanwhile runs.
func (p *process) pause(meanwhile func()) {
	from := now()
	p.signal(syscall.SIGSTOP)
	meanwhile()
	p.signal(syscall.SIGCONT)
	p.rig.journal.paused(p.name, span{from, now()})
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It may have exited.
	at := now()
	for range p.replies {
	}
	p.rig.journal.died(p.name, at)
}

// finish has the process close its client and exit. It fails if a goroutine is left.
func (p *process) finish() {
	require.NoError(p.rig.t, p.input.Close())
	defer time.AfterFunc(patience, func() { p.signal(syscall.SIGQUIT) }).Stop()
	for range p.replies {
	}
	assert.True(p.rig.t, p.cmd.ProcessState.Success(), "%s: %v", p.name, p.cmd.ProcessState)
}

// moveTo brings the client to a member, and leaves it free to go elsewhere.
func (p *process) moveTo(member int) {
	p.confine(member)
	p.rig.await(p.name+" to move", func() bool { return p.isAt(member) })
	p.confine(anywhere)
}

// acquire has the process begin to wait for a lock.
func (p *process) acquire(path string) {
	p.asked = now()
	p.ask("acquire", path)
}

// awaitGrant returns the time at which the last acquire was granted.
func (p *process) awaitGrant() instant {
	p.rig.await(p.name+" to be granted", func() bool { return p.rig.journal.lastGrant(p) > p.asked })
	return p.rig.journal.lastGrant(p)
}

// awaitTold waits until the process knows that it has no lock.
func (p *process) awaitTold() {
	p.rig.await(p.name+" to be told", func() bool { return len(p.rig.journal.holding(p)) == 0 })
}
