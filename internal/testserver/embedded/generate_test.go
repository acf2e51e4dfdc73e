package embedded_test

import (
	"pgregory.net/rapid"

	"github.com/docent-go/docent/internal/wire"
)

// aliceDigest is the identity that the credentials alice:secret give.
const aliceDigest = "alice:aYXlLOpEooaV1cRAvUL1fp9Qt7E="

// A generator draws requests over so few paths that they often collide. The
// common choices come first and more than once.
type generator struct {
	t     *rapid.T
	root  string
	known []string // paths that a create has returned
}

func pick[T any](g *generator, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(g.t, "")
}

// rarely is true about one time in ten.
func (g *generator) rarely() bool {
	return pick(g, false, false, false, false, false, true, false)
}

func (g *generator) goodPath() string {
	if pick(g, true, false) {
		return pick(g, g.known...)
	}
	return g.root + pick(g, "/a", "/b", "/a/a", "/a/b", "/b/a", "/a/a/a", "/é 世", "")
}

func (g *generator) path() string {
	if !g.rarely() {
		return g.goodPath()
	}
	return pick(g, g.root, g.root+"/a", "relative") +
		pick(g, "/", "//a", "/.", "/..", "/../a", "/...", "/\x00", "/\x01", "/\u009f", "/\ue000", "/😀", "/\xff", "x")
}

func (g *generator) paths() (paths []string) {
	for range pick(g, 1, 0, 2) {
		paths = append(paths, g.goodPath())
	}
	return paths
}

func (g *generator) data() []byte {
	return pick(g, []byte("x"), nil, []byte{}, []byte("longer"))
}

func (g *generator) version() int32 {
	return pick[int32](g, -1, -1, -1, 0, 1, 2)
}

func (g *generator) acl() (acl []wire.ACL) {
	for range pick(g, 1, 2, 2, 3, 0) {
		id := pick(g,
			[2]string{"world", "anyone"}, [2]string{"digest", aliceDigest}, [2]string{"auth", ""},
			[2]string{"ip", "127.0.0.1"}, [2]string{"ip", "127.1.2.3/8"}, [2]string{"ip", "192.0.2.0/24"})
		if g.rarely() {
			id = pick(g,
				[2]string{"world", "bob"}, [2]string{"digest", "bob"}, [2]string{"digest", "bob:"},
				[2]string{"digest", "a:b:c"}, [2]string{"ip", "nonsense"}, [2]string{"ip", "127.0.0.1/33"},
				[2]string{"unknown", "x"})
		}
		acl = append(acl, wire.ACL{Perms: pick[int32](g, 31, 30, 1, 15, 16, 29, 27, 23, 0), Scheme: id[0], ID: id[1]})
	}
	return acl
}

func (g *generator) create() wire.Request {
	req := wire.Request{
		Op: pick(g, wire.OpCreate2, wire.OpCreate), Path: g.path(), Data: g.data(), ACL: openACL,
		Mode: pick[int32](g, 0, 0, 1, 2, 3, 0, 4, 7),
	}
	if g.rarely() {
		req.ACL = g.acl()
	}
	switch pick(g, "plain", "plain", "plain", "container", "ttl", "plain") {
	case "container":
		req.Op = wire.OpCreateContainer
	case "ttl":
		req.Op, req.Mode = wire.OpCreateTTL, pick[int32](g, 5, 6, 0)
		req.TTL = pick[int64](g, 1<<30, 1<<40-1, 1<<40, 0)
	}
	return req
}

// step draws a write that a multi may hold.
func (g *generator) step() wire.Request {
	op := pick(g, wire.OpCreate, wire.OpSetData, wire.OpDelete, wire.OpCreate)
	if op == wire.OpCreate {
		return g.create()
	}
	return wire.Request{Op: op, Path: g.path(), Data: g.data(), Version: g.version()}
}

func (g *generator) multi() wire.Request {
	req := multi()
	for range pick(g, 2, 1, 3, 4, 0) {
		step := g.step()
		if g.rarely() {
			step = wire.Request{Op: wire.OpCheck, Path: g.path(), Version: g.version()}
		}
		req.Ops = append(req.Ops, step)
	}
	return req
}

func (g *generator) read() wire.Request {
	req := wire.Request{
		Op:   pick(g, wire.OpGetData, wire.OpExists, wire.OpGetChildren2, wire.OpGetChildren, wire.OpGetACL, wire.OpSync),
		Path: g.path(),
	}
	if req.Op == wire.OpSync {
		req.Path = g.goodPath() // Java garbles a bad one as it echoes it.
	}
	req.Watch = pick(g, true, true, false) && req.Op != wire.OpGetACL && req.Op != wire.OpSync
	return req
}

func (g *generator) multiRead() wire.Request {
	req := wire.Request{Op: wire.OpMultiRead}
	for range pick(g, 2, 1, 3, 0) {
		step := wire.Request{Op: pick(g, wire.OpGetData, wire.OpGetChildren), Path: g.path(), Watch: pick(g, true, false)}
		if g.rarely() {
			step.Op = wire.OpExists
		}
		req.Ops = append(req.Ops, step)
	}
	return req
}

// setWatches draws its Zxid as a distance back from the newest.
func (g *generator) setWatches() wire.Request {
	req := wire.Request{Op: wire.OpSetWatches, Watches: &wire.Watches{
		Zxid: pick[int64](g, 0, 1, 2, 3, 10), Data: g.paths(), Exist: g.paths(), Child: g.paths(),
	}}
	if pick(g, false, true) {
		req.Op, req.Watches.Persistent, req.Watches.Recursive = wire.OpSetWatches2, g.paths(), g.paths()
	}
	return req
}

func (g *generator) setACL() wire.Request {
	return wire.Request{Op: wire.OpSetACL, Path: g.path(), ACL: g.acl(), Version: g.version()}
}

func (g *generator) auth() wire.Request {
	return wire.Request{
		Op: wire.OpAuth, Scheme: pick(g, "digest", "digest", "ip"),
		Data: []byte(pick(g, "alice:secret", "alice:wrong", "bob")),
	}
}

func (g *generator) addWatch() wire.Request {
	return wire.Request{Op: wire.OpAddWatch, Path: g.goodPath(), Mode: pick[int32](g, 1, 0, 1, 0, 2)}
}

func (g *generator) removeWatches() wire.Request {
	return wire.Request{Op: wire.OpRemoveWatches, Path: g.goodPath(), Mode: pick[int32](g, 3, 2, 1, 3, 4, 0)}
}

func (g *generator) request() wire.Request {
	return pick(g,
		g.step, g.read, g.step, g.multi, g.read, g.step, g.addWatch, g.setWatches,
		g.step, g.multiRead, g.removeWatches, g.setACL, g.auth, g.step)()
}
