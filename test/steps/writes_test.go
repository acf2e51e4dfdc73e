package steps

import (
	"context"
	"errors"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
)

// write checks that a plain write is applied as often as its caller is told.
// It starts from /data/x/y and /data/z, and applied counts its effects.
func write(name string, call func(a *actor) error, applied func(a *actor) int) scenario {
	return scenario{name, func(r *run) {
		plant(r)
		err := call(r.victim)
		r.victim.wrote(err)
		r.afterwards(func(fresh *actor) {
			before := applied(fresh)
			// An ephemeral node goes with its session, whatever its maker was told.
			if !strings.Contains(name, "ephemeral") || !r.victim.suffered(expiry, closure) {
				r.once(name, err, before)
			}
			fresh.ok(fresh.Delete(fresh.ctx, "/data", framework.Recursive()))
			plant(r)
			fresh.ok(call(fresh))
			r.once("the fresh client's "+name, nil, applied(fresh))
		})
	}}
}

func plant(r *run) {
	r.keep("/data", "/data/*", "/data/*/*")
	for _, path := range []string{"/data/x/y", "/data/z"} {
		r.rival.ok(errOf(r.rival.Put(r.rival.ctx, path, nil)))
	}
}

func writes() []scenario {
	create := func(opts ...framework.WriteOption) func(*actor) error {
		return func(a *actor) error {
			return errOf(a.Create(a.ctx, "/data/new/n", nil, append(opts, framework.Parents())...))
		}
	}
	created := func(a *actor) int {
		names, _, err := a.Children(a.ctx, "/data/new")
		a.ok(err, framework.ErrNoNode)
		return len(names)
	}
	version := func(a *actor) int {
		_, stat, err := a.Get(a.ctx, "/data/z")
		a.ok(err)
		return int(stat.Version)
	}
	return []scenario{
		write("create", create(), created),
		write("create sequential", create(framework.Sequential()), created),
		write("create protected", create(framework.Sequential(), framework.Protected()), created),
		write("create ephemeral", create(framework.Ephemeral()), created),
		{"create unnamed ephemeral", unnamedEphemeral},
		write("set", func(a *actor) error { return errOf(a.Set(a.ctx, "/data/z", nil)) }, version),
		write("set if version", func(a *actor) error { return errOf(a.Set(a.ctx, "/data/z", nil, framework.IfVersion(0))) }, version),
		write("put", func(a *actor) error { return errOf(a.Put(a.ctx, "/data/new/n", nil)) }, created),
		write("update", func(a *actor) error {
			value := framework.NewValue(a.Client, "/data/z", codec.String())
			return errOf(value.Update(a.ctx, func(s string) (string, error) { return s + "+", nil }))
		}, version),
		write("txn", func(a *actor) error {
			return errOf(a.Txn(a.ctx, framework.CreateOp("/data/new", nil), framework.CreateOp("/data/new/n", nil, framework.Sequential()),
				framework.SetOp("/data/z", nil)))
		}, func(a *actor) int {
			assert.Equal(a.run, created(a), version(a), "the transaction was applied in part")
			return version(a)
		}),
		write("delete", func(a *actor) error { return a.Delete(a.ctx, "/data/z") }, func(a *actor) int { return count(!a.sees("/data/z")) }),
		removal("recursive delete", framework.Recursive()),
		removal("guaranteed delete", framework.Recursive(), framework.Guaranteed()),
	}
}

func (a *actor) sees(path string) bool {
	exists, _, err := a.Exists(a.ctx, path)
	a.ok(err)
	return exists
}

// unnamedEphemeral checks that a node whose name the caller never learnt does not stay.
func unnamedEphemeral(r *run) {
	use := func(a *actor) {
		path, err := a.Create(a.ctx, "/data/n", nil, framework.Ephemeral(), framework.Sequential(), framework.ContainerParents())
		if a.wrote(err) {
			err = a.Delete(context.WithoutCancel(a.ctx), path, framework.Guaranteed())
			if !a.suffered(expiry) || !errors.Is(err, framework.ErrNoNode) {
				a.wrote(err)
			}
		}
	}
	use(r.victim)
	r.afterwards(use)
}

// removal deletes a tree, which may stay in part only if the call fails and is not guaranteed.
func removal(name string, opts ...framework.WriteOption) scenario {
	return scenario{name, func(r *run) {
		plant(r)
		deleted := r.victim.wrote(r.victim.Delete(r.victim.ctx, "/data", opts...))
		if deleted || strings.HasPrefix(name, "guaranteed") && !r.trial.includes(closure) {
			r.kept = nil
		}
		r.afterwards(func(fresh *actor) {
			plant(r)
			r.kept = nil
			fresh.ok(fresh.Delete(fresh.ctx, "/data", opts...))
		})
	}}
}
