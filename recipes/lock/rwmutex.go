package lock

import (
	"context"
	"fmt"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/line"
)

// RWMutex is held by one writer or by any number of readers. All are served in
// order of arrival, so nobody starves. There is no upgrade: a reader that asks
// to write waits for itself. Curator calls it InterProcessReadWriteLock.
type RWMutex struct {
	folder
	reader, writer Side
}

// A Side is the read or the write lock of an [RWMutex].
type Side struct {
	locker
}

// NewRWMutex returns the read-write lock at path. It sends no request.
func NewRWMutex(c *framework.Client, path string, opts ...Option) *RWMutex {
	rw := &RWMutex{folder: folder{c, path}}
	rw.reader.locker = newLocker(c, "read", path, opts, rw.waitAs(line.Reader))
	rw.writer.locker = newLocker(c, "write", path, opts, rw.waitAs(line.Writer))
	acquire := rw.writer.acquire
	rw.writer.acquire = func(ctx context.Context, set settings) (*framework.Hold, error) {
		return acquire(context.WithValue(ctx, writingKey{}, new(writing)), set)
	}
	return rw
}

// Reader is the lock that readers share. Their tokens are in no order among themselves.
func (rw *RWMutex) Reader() *Side { return &rw.reader }

// Writer is the exclusive lock.
func (rw *RWMutex) Writer() *Side { return &rw.writer }

// writing lets Downgrade find a writer's place, through its hold's context.
type (
	writingKey struct{}
	writing    struct {
		folder
		place *line.Place
	}
)

func (rw *RWMutex) waitAs(kind line.Kind) waitFunc {
	return func(ctx context.Context, s *framework.Session, set settings) (framework.Grant, error) {
		if set.kazoo {
			return framework.Grant{}, errKazooMutexOnly
		}
		place, err := set.request(rw.path, kind).Wait(ctx, s)
		if err != nil {
			return framework.Grant{}, err
		}
		if w, ok := ctx.Value(writingKey{}).(*writing); ok && kind == line.Writer {
			*w = writing{rw.folder, place}
		}
		return place.Grant(), nil
	}
}

// Downgrade gives the writer whose fence this is a read hold as well, ahead of
// all who wait. Release the write hold afterwards: no writer comes between.
func (rw *RWMutex) Downgrade(ctx context.Context, write framework.Fence) (*framework.Hold, error) {
	set := rw.reader.settings
	return rw.client.Contend(ctx, framework.Claim{
		Kind: "read", Path: rw.path, Name: set.name,
		Wait: func(ctx context.Context, _ *framework.Session) (framework.Grant, error) {
			w, ok := write.Context().Value(writingKey{}).(*writing)
			if !ok || w.folder != rw.folder || w.place.Grant().Token != write.Token() {
				return framework.Grant{}, fmt.Errorf("%w: the fence is not of this lock's writer", framework.ErrInvalidArgument)
			}
			if write.Context().Err() != nil {
				// Only quoted: a lost session here must not be taken for the present one.
				return framework.Grant{}, fmt.Errorf("%w: %s", framework.ErrHoldLost, context.Cause(write.Context()).Error())
			}
			reader, err := w.place.Downgrade(ctx, write, set.data)
			if err != nil {
				return framework.Grant{}, err
			}
			return reader.Grant(), nil
		},
	})
}
