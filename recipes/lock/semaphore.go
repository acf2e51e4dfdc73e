package lock

import (
	"context"
	"errors"
	"fmt"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/errs"
	"github.com/docent-go/docent/recipes/internal/line"
)

// ErrOverLimit means that one call asked a [Semaphore] for more leases than it has.
var ErrOverLimit = errors.New("more leases than the semaphore has")

// Semaphore has a number of leases, and lets in as many holders. All its users
// must agree on that number, which is not stored. It shares a path with
// Curator's InterProcessSemaphoreV2.
//
// Clients take turns at a gate, and a turn serves all the goroutines that the
// client had waiting when it began. A try does not wait at the gate.
type Semaphore struct {
	locker
	client *framework.Client
	path   string
	opts   []Option
	limit  limit
	count  int // of the leases that one call takes
}

// NewSemaphore returns the semaphore at path, with n leases. It sends no request.
func NewSemaphore(c *framework.Client, path string, n int, opts ...Option) *Semaphore {
	return (&Semaphore{client: c, path: path, opts: opts, limit: limit{n: n}}).Leases(1)
}

// NewAdjustableSemaphore returns a semaphore whose limit follows the node at
// limitPath, which holds a 32-bit counter or Curator's SharedCount. While that
// is missing or empty the limit is n. Lowering it ends no hold, and at zero all wait.
func NewAdjustableSemaphore(c *framework.Client, path, limitPath string, n int, opts ...Option) *Semaphore {
	return (&Semaphore{client: c, path: path, opts: opts, limit: limit{n: n, path: limitPath, follows: true}}).Leases(1)
}

// Leases returns the same semaphore, but each call takes count leases as one
// hold: all or none. Such a call is not overtaken by smaller ones, and fails
// with [ErrOverLimit] if there are fewer leases in all.
func (sem *Semaphore) Leases(count int) *Semaphore {
	several := *sem
	several.count = count
	several.locker = newLocker(sem.client, "semaphore", sem.path, sem.opts, several.wait)
	return &several
}

// Contenders returns one entry for each lease, oldest first. Those within the
// present limit hold. Callers that still wait at the gate are not shown.
func (sem *Semaphore) Contenders(ctx context.Context) ([]Contender, error) {
	n, err := sem.limit.get(ctx, sem.client)
	if err != nil {
		return nil, err
	}
	children, _, err := sem.client.Children(ctx, leaseFolder(sem.path))
	if err != nil {
		return nil, errs.ExceptMissing(err)
	}
	var reads []framework.Op
	for _, name := range orderLeases(children) {
		reads = append(reads, framework.GetOp(framework.Join(leaseFolder(sem.path), name)))
	}
	nodes, err := sem.client.Read(ctx, reads...)
	if err != nil {
		return nil, err
	}
	var leases []Contender
	for _, node := range nodes {
		if node.Err == nil {
			leases = append(leases, line.Describe(node))
		} else if errs.ExceptMissing(node.Err) != nil {
			return nil, node.Err
		}
	}
	for i := range leases {
		// The leases of one call have one token, and hold together or not at all.
		leases[i].Holds = len(leases) <= n || leases[i].Token < leases[n].Token
	}
	return leases, nil
}

func (sem *Semaphore) validate(set settings) error {
	switch {
	case set.kazoo:
		return errKazooMutexOnly
	case sem.count < 1:
		return fmt.Errorf("%w: a call must take at least one lease, not %d", framework.ErrInvalidArgument, sem.count)
	}
	return sem.limit.validate()
}

func (sem *Semaphore) wait(ctx context.Context, s *framework.Session, set settings) (framework.Grant, error) {
	if err := sem.validate(set); err != nil {
		return framework.Grant{}, err
	}
	if set.trace {
		set.data = line.WithTrace(ctx, set.data)
	}
	limit := sem.limit.watch(s, sem.count)
	defer limit.close()
	if err := limit.read(ctx); err != nil {
		return framework.Grant{}, err
	}
	pool, done := openPool(s, sem.path)
	defer done()
	for {
		grant, err := sem.admit(ctx, s, pool, set, limit)
		if !errors.Is(err, errLeaseDeleted) {
			return grant, err
		}
	}
}

// admit makes the call's leases and waits until they are within the limit. That
// alone keeps the limit. The gate keeps the order, and spares all but one client a watch.
func (sem *Semaphore) admit(ctx context.Context, s *framework.Session, pool *pool, set settings, limit *liveLimit) (framework.Grant, error) {
	alone := true
	if set.try {
		if err := sem.checkRoom(ctx, s, limit); err != nil {
			return framework.Grant{}, err
		}
	} else {
		turn := pool.joinTurn()
		defer turn.leave()
		if err := turn.wait(ctx); err != nil {
			return framework.Grant{}, err
		}
		alone = turn.alone
	}
	b, err := sem.bid(ctx, s, set, alone)
	if err != nil {
		return framework.Grant{}, err
	}
	if err := b.wait(ctx, limit); err != nil {
		_ = b.withdraw().Wait(ctx) // The cause is err, whether or not this is refused too.
		return framework.Grant{}, err
	}
	return b.grant(), nil
}

// checkRoom keeps a hopeless try from making nodes. Curator counts those even
// when they stand behind its own, so a stream of tries could starve it.
func (sem *Semaphore) checkRoom(ctx context.Context, s *framework.Session, limit *liveLimit) error {
	for synced := false; ; synced = true {
		children, _, err := s.Children(ctx, leaseFolder(sem.path))
		switch {
		case errs.ExceptMissing(err) != nil:
			return err
		case len(orderLeases(children))+sem.count <= limit.n:
			return nil
		case synced:
			return ErrBusy
		}
		// Our server may be yet to hear of a release, or of a higher limit.
		if err := s.Sync(ctx, "/"); err != nil {
			return err
		}
		if _, err := limit.refresh(ctx); err != nil {
			return err
		}
	}
}

// bid makes the leases in one transaction, so that no others come between. A
// caller that is alone lists them in the same round trip; others share a listing.
func (sem *Semaphore) bid(ctx context.Context, s *framework.Session, set settings, alone bool) (*bid, error) {
	folder := leaseFolder(sem.path)
	creates := make([]framework.Op, sem.count)
	for i := range creates {
		creates[i] = framework.CreateOp(framework.Join(folder, leaseMarker), set.data,
			framework.Ephemeral(), framework.Sequential(), framework.Protected(), framework.ContainerParents())
	}
	var listing []framework.Op
	if alone {
		listing = append(listing, framework.ChildrenOp(folder))
	}
	results, err := s.Pipeline(ctx, framework.TxnOp(creates...), listing...)
	if err != nil {
		return nil, err
	}
	if results[0].Err != nil {
		return nil, results[0].Err
	}
	b := &bid{session: s, try: set.try, wake: make(chan struct{}, 1)}
	b.nodes, b.token = line.Created(results[0])
	for _, node := range b.nodes {
		if number, _ := line.NumberAfter(leaseMarker, node); line.Exhausted(number) {
			b.err = ErrExhausted
		}
	}
	b.pool, b.done = openPool(s, sem.path)
	b.pool.enter(b, results[1:])
	return b, nil
}

const leaseMarker = "lease-"

func leaseFolder(path string) string { return framework.Join(path, "leases") }

func orderLeases(children []string) []string { return line.InSequence(leaseMarker, children) }
