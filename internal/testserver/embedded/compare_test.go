package embedded_test

import (
	"cmp"
	"flag"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/docent-go/docent/internal/testserver"
	"github.com/docent-go/docent/internal/testserver/embedded"
	"github.com/docent-go/docent/internal/wire"
)

const (
	sessions = 3
	noSweeps = 24 * time.Hour // Two servers would not sweep at the same moment.
)

// TestSameAsRealServer sends random requests to both servers, and compares each
// reply and each session's events. Pass -rapid.seed to try other requests.
func TestSameAsRealServer(t *testing.T) {
	t.Parallel()
	zookeeper := startReal(t, testserver.Config{SweepInterval: noSweeps})
	about, err := zookeeper.Word(t.Context(), "srvr")
	require.NoError(t, err)
	modern := !strings.HasPrefix(about, "Zookeeper version: 3.8.")
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
	}
	runs := 0
	rapid.Check(t, func(rt *rapid.T) {
		runs++
		root := fmt.Sprint("/run", runs, "/root") // Runs share no sequence counter.
		s := embedded.New(embedded.Config{SweepInterval: noSweeps})
		defer s.Close()
		c := comparison{t: rt, modern: modern, modes: map[watchKey]string{}}
		c.theirs = newSide(rt, root, func() net.Conn { return dial(rt, zookeeper.Addr()) })
		defer c.theirs.close()
		c.ours = newSide(rt, root, func() net.Conn { return pipe(s) })
		g := &generator{t: rt, root: root, known: []string{root}}
		for range 60 {
			c.step(g)
		}
	})
}

// A side is one server with its sessions. It reports what they see with ids
// and zxids made relative, so that two sides can be compared.
type side struct {
	t        *rapid.T
	dial     func() net.Conn
	peers    [sessions]*peer
	ids      []int64 // of all its sessions, oldest first
	base     int64   // the zxid before the root's
	lastZxid int64
}

func newSide(t *rapid.T, root string, dial func() net.Conn) *side {
	s := &side{t: t, dial: dial}
	for i := range s.peers {
		s.open(i)
	}
	s.peers[0].must(create(path.Dir(root), wire.ModePersistent))
	s.lastZxid = s.peers[0].must(create(root, wire.ModePersistent)).Zxid
	s.base = s.lastZxid - 1
	return s
}

func (s *side) open(i int) {
	s.peers[i] = shake(s.t, s.dial(), newSession(time.Minute))
	s.ids = append(s.ids, s.peers[i].granted.SessionID)
}

// close leaves no session to expire, and use up a zxid, in a later run.
func (s *side) close() {
	for _, p := range s.peers {
		p.do(wire.Request{Op: wire.OpClose})
		_ = p.link.Close()
	}
}

// move resumes session i on a new connection.
func (s *side) move(i int) {
	old := s.peers[i]
	s.peers[i] = shake(s.t, s.dial(), old.again())
	require.Equal(s.t, old.granted, s.peers[i].granted)
	old.requireDropped()
	_ = old.link.Close()
}

// replace closes session i and opens another.
func (s *side) replace(i int) outcome {
	old := s.peers[i]
	result := s.do(i, wire.Request{Op: wire.OpClose})
	old.requireDropped()
	_ = old.link.Close()
	s.open(i)
	s.collect(&result)
	// A session's ephemeral nodes go in no fixed order.
	for _, events := range append(result.Later[:], result.Before) {
		slices.SortFunc(events, func(a, b wire.Event) int {
			return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Type, b.Type))
		})
	}
	return result
}

// An outcome is all that one request makes a server send.
type outcome struct {
	Before []wire.Event // the sender's events ahead of the reply
	Reply  wire.Response
	Later  [sessions][]wire.Event
}

func (s *side) do(i int, req wire.Request) outcome {
	if req.Watches != nil {
		watches := *req.Watches
		watches.Zxid = s.lastZxid - watches.Zxid
		req.Watches = &watches
	}
	reply := s.peers[i].do(req)
	s.normalize(&reply)
	return outcome{Before: s.peers[i].takeEvents(), Reply: reply}
}

// collect uses sync to flush each session's events.
func (s *side) collect(result *outcome) {
	for i, p := range s.peers {
		s.lastZxid = p.must(wire.Request{Op: wire.OpSync, Path: "/"}).Zxid
		result.Later[i] = p.takeEvents()
	}
}

func (s *side) normalize(res *wire.Response) {
	stat := &res.Stat
	for _, zxid := range []*int64{&res.Zxid, &stat.Czxid, &stat.Mzxid, &stat.Pzxid} {
		if *zxid != 0 {
			*zxid -= s.base
		}
	}
	if stat.EphemeralOwner != 0 {
		require.Contains(s.t, s.ids, stat.EphemeralOwner)
		stat.EphemeralOwner = int64(1 + slices.Index(s.ids, stat.EphemeralOwner))
	}
	for _, millis := range []*int64{&stat.Ctime, &stat.Mtime} {
		if *millis != 0 {
			require.WithinDuration(s.t, time.Now(), time.UnixMilli(*millis), time.Hour)
			*millis = 1
		}
	}
	// Children have no order, nor have the identities that "auth" stands for.
	slices.Sort(res.Children)
	slices.SortFunc(res.ACL, func(a, b wire.ACL) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	for i := range res.Results {
		s.normalize(&res.Results[i])
	}
}

type comparison struct {
	t            *rapid.T
	theirs, ours *side
	modern       bool // the real server is 3.9 or later
	modes        map[watchKey]string
}

func (c *comparison) step(g *generator) {
	i := rapid.IntRange(0, sessions-1).Draw(c.t, "session")
	if g.rarely() && pick(g, true, false) {
		if pick(g, "replace", "move") == "replace" {
			c.requireSame(c.theirs.replace(i), c.ours.replace(i))
		} else {
			c.theirs.move(i)
			c.ours.move(i)
		}
		return
	}
	req := g.request()
	if c.modern && c.meaningChanged(i, req) {
		return
	}
	c.t.Logf("session %d sends %+v", i, req)
	want := c.theirs.do(i, req)
	c.theirs.collect(&want)
	if c.modern {
		req = asOnOldServer(req, &want.Reply)
	}
	got := c.ours.do(i, req)
	c.ours.collect(&got)
	c.requireSame(want, got)
	if req.Op.IsCreate() && got.Reply.Err == wire.OK {
		g.known = append(g.known, got.Reply.Path)
	}
}

func (c *comparison) requireSame(want, got outcome) {
	if c.modern {
		for _, events := range append(want.Later[:], want.Before) {
			for i := range events {
				events[i].Zxid = -1
			}
		}
	}
	require.Equal(c.t, want, got)
}

// The rest allows for 3.9, in just the ways that the package comment lists.

type watchKey struct {
	session int
	path    string
}

// meaningChanged reports whether req has a mode that the two read differently,
// or would mix watch modes on one of the session's paths.
func (c *comparison) meaningChanged(session int, req wire.Request) bool {
	mixes := false
	use := func(mode string, paths ...string) {
		for _, path := range paths {
			key := watchKey{session, path}
			c.modes[key] = cmp.Or(c.modes[key], mode)
			mixes = mixes || c.modes[key] != mode
		}
	}
	switch {
	case req.Op == wire.OpRemoveWatches && req.Mode > wire.RemoveAny, slices.ContainsFunc(req.Ops, hasOddMode):
		return true
	case req.Watch, req.Op == wire.OpRemoveWatches && req.Mode != wire.RemoveAny:
		use("once", req.Path)
	case req.Op == wire.OpAddWatch && req.Mode == wire.AddRecursive:
		use("recursive", req.Path)
	case req.Op == wire.OpAddWatch:
		use("persistent", req.Path)
	case req.Watches != nil:
		use("once", slices.Concat(req.Watches.Data, req.Watches.Exist, req.Watches.Child)...)
		use("persistent", req.Watches.Persistent...)
		use("recursive", req.Watches.Recursive...)
	}
	return mixes
}

func hasOddMode(step wire.Request) bool {
	return step.Mode > wire.ModeTTLSequential ||
		step.Op == wire.OpCreateContainer && step.Mode != wire.ModeContainer ||
		step.Op == wire.OpCreateTTL && step.Mode < wire.ModeTTL
}

// asOnOldServer rewrites a 3.9 reply as 3.8 gives it, and returns the request
// that gets that reply from 3.8.
func asOnOldServer(req wire.Request, reply *wire.Response) wire.Request {
	if req.Op == wire.OpExists && reply.Err == wire.NoAuth {
		req.Op, reply.Op = wire.OpGetData, wire.OpGetData
	}
	for i, result := range reply.Results {
		if result.Op == wire.OpCreate2 && req.Ops[i].Mode < wire.ModeContainer {
			reply.Results[i] = wire.Response{Op: wire.OpCreate, Path: result.Path}
		}
	}
	return req
}
