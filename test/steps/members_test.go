package steps

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/discovery"
	"github.com/docent-go/docent/recipes/group"
	"github.com/docent-go/docent/recipes/node"
)

func members() []scenario {
	twoRoles := func(name, first, second string, play func(r *run, first, second *actor)) []scenario {
		return bothWays(name, first, second, func(r *run, first, second *actor) {
			play(r, first, second)
			r.afterwards(func(fresh *actor) { play(r, fresh, r.rival) })
		})
	}
	return slices.Concat(
		[]scenario{
			keeping("node"),
			keeping("sequential node", node.Sequential()),
			keeping("persistent node", node.Persistent()),
			keeping("TTL node", node.TTL(time.Second)),
		},
		twoRoles("taken node", "owner", "heir", inherit),
		twoRoles("group", "member", "watcher", membership),
		twoRoles("partitioner", "first", "second", partition),
		twoRoles("discovery", "service", "caller", discover),
	)
}

// workers returns the data of the nodes under /workers.
func workers(r *run) func() []string {
	return func() (data []string) {
		for n, err := range r.rival.Walk(r.rival.ctx, "/workers") {
			if r.rival.ok(err, framework.ErrNoNode) && len(n.Data) > 0 {
				data = append(data, string(n.Data))
			}
		}
		return data
	}
}

// keeping checks that one node, with the newest data, comes back after a deletion.
func keeping(name string, opts ...node.Option) scenario {
	return scenario{name, func(r *run) {
		use := func(a *actor) {
			n, err := node.Keep(a.ctx, a.Client, "/workers/w", []byte("old"), opts...)
			if !a.ok(err) {
				return
			}
			a.ok(n.Set(a.ctx, []byte("new"))) // It is written even if the call fails.
			converges(r, []string{"new"}, workers(r), a)
			r.rival.ok(r.rival.Delete(r.rival.ctx, n.Path(), framework.Recursive()), framework.ErrNoNode)
			converges(r, []string{"new"}, workers(r), a)
			a.ok(n.Close())
		}
		use(r.victim)
		if name == "persistent node" && r.trial.includes(closure) {
			r.keep("/workers", "/workers/w") // It is meant to outlive its process.
		}
		r.afterwards(func(fresh *actor) {
			use(fresh)
			r.kept = nil
		})
	}}
}

// inherit checks that a second keeper leaves the first one's node alone, then steps in.
func inherit(r *run, owner, heir *actor) {
	first, err := node.Keep(owner.ctx, owner.Client, "/workers/w", []byte("owner"))
	if !owner.ok(err) {
		return
	}
	second, err := node.Start(heir.Client, "/workers/w", []byte("heir"))
	pause(2)
	if data := workers(r)(); !owner.suffered(expiry, closure) {
		assert.Equal(r, []string{"owner"}, data)
	}
	owner.ok(first.Close())
	if heir.ok(err) {
		converges(r, []string{"heir"}, workers(r), heir)
		heir.ok(second.Close())
	}
}

func membership(r *run, member, watcher *actor) {
	view, err := group.Watch(watcher.ctx, watcher.Client, "/workers", codec.String())
	if !watcher.ok(err) {
		return
	}
	defer func() { watcher.ok(view.Close()) }()
	payloads := func(v *group.View[string]) func() []string {
		return func() (all []string) {
			for _, peer := range v.Members() {
				all = append(all, peer.Payload)
			}
			return all
		}
	}
	if me, err := group.Join(member.ctx, member.Client, "/workers", "w", "old", codec.String()); member.ok(err) {
		member.ok(me.Set(member.ctx, "new"))
		converges(r, []string{"new"}, payloads(me.View), member)
		converges(r, []string{"new"}, payloads(view), member, watcher)
		member.ok(me.Close())
	}
	converges(r, nil, payloads(view), watcher)
}

// partition checks that no item has two workers, and that the items end up spread over those who remain.
func partition(r *run, first, second *actor) {
	items := []string{"a", "b"}
	rooms := map[string]*room{"a": r.newRoom(1), "b": r.newRoom(1)}
	var mu sync.Mutex
	load := map[*actor]int{first: 0, second: 0}
	add := func(a *actor, n int) {
		mu.Lock()
		defer mu.Unlock()
		load[a] += n
	}
	var wg sync.WaitGroup
	over, finish := context.WithCancel(r.rival.ctx)
	var joined []*actor
	for _, a := range []*actor{first, second} {
		ctx, cancel := context.WithCancel(a.ctx)
		context.AfterFunc(over, cancel)
		wg.Go(func() {
			err := group.NewPartitioner(a.Client, "/shards", a.name, items).Run(ctx, func(ctx context.Context, item string, fence framework.Fence) error {
				defer rooms[item].enter(a, fence, 1)()
				add(a, 1)
				defer add(a, -1)
				<-ctx.Done()
				return nil
			})
			if over.Err() == nil {
				assert.True(r, a.suffered(cancellation, closure), "the %s stopped: %v", a.name, err)
				a.ok(err)
			}
		})
		joined = append(joined, a)
		converges(r, true, func() bool {
			left := slices.DeleteFunc(slices.Clone(joined), func(a *actor) bool { return a.suffered(cancellation, closure) })
			mu.Lock()
			defer mu.Unlock()
			return !slices.ContainsFunc(left, func(a *actor) bool { return load[a] != len(items)/len(left) })
		})
	}
	finish()
	wg.Wait()
}

func discover(r *run, service, caller *actor) {
	provider, err := discovery.New[string](caller.Client, "/services").Watch(caller.ctx, "api")
	if !caller.ok(err) {
		return
	}
	defer func() { caller.ok(provider.Close()) }()
	picked := func() string {
		in, err := provider.Pick()
		caller.ok(err, discovery.ErrNoInstance)
		return in.Payload
	}
	in := discovery.Instance[string]{Name: "api", Address: "localhost", Port: 80, Payload: "old"}
	if reg, err := discovery.New[string](service.Client, "/services").Register(service.ctx, in); service.ok(err) {
		converges(r, "old", picked, service, caller)
		service.ok(reg.Update(service.ctx, func(in *discovery.Instance[string]) { in.Payload = "new" }))
		converges(r, "new", picked, service, caller)
		service.ok(reg.Close())
	}
	converges(r, "", picked, caller)
}
