package node

import (
	"fmt"
	"time"

	"github.com/docent-go/docent/framework"
)

// An Option changes what kind of node is kept.
type Option func(*mode)

type mode struct {
	persistent, sequential, expiring bool
	ttl                              time.Duration
}

// Persistent keeps a node that outlives the session and the process. One that
// is there already is given the data. [Node.Close] deletes it, unless somebody
// else has written to it since.
func Persistent() Option { return func(m *mode) { m.persistent = true } }

// Sequential has the server append a number to the name of an ephemeral node,
// and a new one each time that it is restored. [Node.Path] has the present name.
func Sequential() Option { return func(m *mode) { m.sequential = true } }

// TTL keeps a node that outlives the session, and that the server removes once
// no process has kept it for d. The heartbeats go to a child named "touch", so
// those who watch the data see none. [Node.Close] only stops them. The server
// needs extendedTypesEnabled, or gives [framework.ErrUnimplemented].
func TTL(d time.Duration) Option { return func(m *mode) { m.expiring, m.ttl = true, d } }

func newMode(path string, opts []Option) (mode, error) {
	var m mode
	for _, opt := range opts {
		opt(&m)
	}
	switch {
	case m.sequential && !m.ephemeral(), m.persistent && m.expiring:
		return m, fmt.Errorf("%w: Persistent, Sequential and TTL exclude each other", framework.ErrInvalidArgument)
	case m.expiring && m.ttl < time.Millisecond:
		return m, fmt.Errorf("%w: a TTL must be at least 1ms, not %v", framework.ErrInvalidArgument, m.ttl)
	case m.sequential:
		return m, framework.ValidatePath(path + "0") // The number completes the name.
	case path == "/":
		return m, fmt.Errorf("%w: the root cannot be kept", framework.ErrInvalidPath)
	}
	return m, framework.ValidatePath(path)
}

func (m mode) ephemeral() bool { return !m.persistent && !m.expiring }

func (m mode) createOp(path string, data []byte) framework.Op {
	opts := []framework.WriteOption{framework.ContainerParents()}
	switch {
	case m.expiring:
		opts = append(opts, framework.TTL(m.ttl))
	case m.sequential:
		opts = append(opts, framework.Ephemeral(), framework.Sequential())
	case !m.persistent:
		opts = append(opts, framework.Ephemeral())
	}
	return framework.CreateOp(path, data, opts...)
}
