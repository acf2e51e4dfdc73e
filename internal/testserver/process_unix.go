//go:build unix

package testserver

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// diesWithParent says whether a server may be left running when its parent exits.
const diesWithParent = true

// The script reads the JVM's pid, or an empty line once there is none. Its
// input ends when we do, however we end. A dying JVM can still be writing, so
// the removal may take a second try.
const reaperScript = `
while read -r next; do pid=$next; done
[ -z "$pid" ] || kill -9 "$pid"
rm -rf "$1" || { sleep 1; rm -rf "$1"; }
`

// A reaper is a shell that outlives this process just long enough to kill a
// server and remove its directory. It costs no goroutine.
type reaper struct {
	cmd  *exec.Cmd
	pids io.WriteCloser
}

func startReaper(dir string) (*reaper, error) {
	cmd := exec.Command("/bin/sh", "-c", reaperScript, "zookeeper-reaper", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Out of the reach of Ctrl-C.
	pids, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &reaper{cmd, pids}, cmd.Start()
}

func (r *reaper) watch(p *os.Process) { _, _ = fmt.Fprintln(r.pids, p.Pid) }

func (r *reaper) unwatch() { _, _ = fmt.Fprintln(r.pids) }

func (r *reaper) close() {
	_ = r.pids.Close()
	_ = r.cmd.Wait()
}

// pause returns once every thread has stopped, which the signal only sets off.
func pause(p *os.Process) error {
	err := p.Signal(syscall.SIGSTOP)
	for err == nil {
		if _, err = syscall.Wait4(p.Pid, nil, syscall.WUNTRACED, nil); !errors.Is(err, syscall.EINTR) {
			break
		}
		err = nil
	}
	return err
}

func resume(p *os.Process) error { return p.Signal(syscall.SIGCONT) }
