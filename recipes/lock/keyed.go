package lock

import (
	"context"

	"github.com/docent-go/docent/framework"
)

// Keyed is a [Mutex] for each key. A key is any text, such as an id from a
// request: [framework.Escape] makes it one node name.
type Keyed struct {
	client *framework.Client
	path   string
	opts   []Option
}

// NewKeyed returns the locks under path. It sends no request.
func NewKeyed(c *framework.Client, path string, opts ...Option) *Keyed {
	return &Keyed{client: c, path: path, opts: opts}
}

// Mutex returns the lock for key.
func (k *Keyed) Mutex(key string) *Mutex {
	return newMutex(k.client, "keyed", framework.Join(k.path, framework.Escape(key)), k.opts)
}

// Do is [Mutex.Do] for key.
func (k *Keyed) Do(ctx context.Context, key string, fn func(ctx context.Context, fence framework.Fence) error, opts ...Option) error {
	return k.Mutex(key).Do(ctx, fn, opts...)
}

// Acquire is [Mutex.Acquire] for key.
func (k *Keyed) Acquire(ctx context.Context, key string, opts ...Option) (*framework.Hold, error) {
	return k.Mutex(key).Acquire(ctx, opts...)
}

// TryAcquire is [Mutex.TryAcquire] for key.
func (k *Keyed) TryAcquire(ctx context.Context, key string, opts ...Option) (*framework.Hold, error) {
	return k.Mutex(key).TryAcquire(ctx, opts...)
}

// Contenders is [Mutex.Contenders] for key.
func (k *Keyed) Contenders(ctx context.Context, key string) ([]Contender, error) {
	return k.Mutex(key).Contenders(ctx)
}
