package lock

import (
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/line"
)

// Mutex is an exclusive lock, granted in order of arrival. It is not
// re-entrant. It shares a path with Curator's InterProcessMutex and
// go-zookeeper's Lock, and with kazoo's given [BesideKazoo].
type Mutex struct {
	locker
	folder
}

// NewMutex returns the mutex at path. It sends no request.
func NewMutex(c *framework.Client, path string, opts ...Option) *Mutex {
	return newMutex(c, "mutex", path, opts)
}

func newMutex(c *framework.Client, kind, path string, opts []Option) *Mutex {
	return &Mutex{newLocker(c, kind, path, opts, inLine(path, line.Mutex)), folder{c, path}}
}
