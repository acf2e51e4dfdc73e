package framework_test

import (
	"bytes"
	"context"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

func TestCreateInEveryMode(t *testing.T) {
	f := setup(t)
	const uuid = `_c_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}-`
	for name, tc := range map[string]struct {
		opts                  []framework.WriteOption
		sequential, ephemeral bool
	}{
		"persistent":           {},
		"ephemeral":            {options(framework.Ephemeral()), false, true},
		"sequential":           {options(framework.Sequential()), true, false},
		"ephemeral-sequential": {options(framework.Ephemeral(), framework.Sequential()), true, true},
		"container":            {options(framework.Container()), false, false},
		"ttl":                  {options(framework.TTL(time.Hour)), false, false},
		"ttl-sequential":       {options(framework.TTL(time.Hour), framework.Sequential()), true, false},
	} {
		for prefix, extra := range map[string][]framework.WriteOption{"": nil, uuid: {framework.Protected()}} {
			made, err := f.c.Create(f.ctx, "/"+name, []byte(name), append(extra, tc.opts...)...)
			require.NoError(t, err, name)
			pattern := "^/" + prefix + name
			if tc.sequential {
				pattern += `\d{10}`
			}
			assert.Regexp(t, pattern+"$", made)
			assert.Equal(t, name, f.get(made))
			assert.Equal(t, tc.ephemeral, f.stat(made).EphemeralOwner == f.c.SessionID(), name)
		}
	}
	require.NoError(t, f.c.Close())
	f.eventually("only the ephemeral nodes end with the session", func() bool { return len(f.srv.Paths()) == 10 })
}

func options(opts ...framework.WriteOption) []framework.WriteOption { return opts }

func TestServerRemovesContainersAndOldTTLNodes(t *testing.T) {
	f := setup(t)
	f.create("/plain/child", framework.Parents())
	f.create("/box", framework.Container())
	f.create("/box/child")
	f.create("/deep/er/child", framework.ContainerParents())
	f.create("/brief", framework.TTL(time.Millisecond))
	for _, path := range []string{"/plain/child", "/box/child", "/deep/er/child"} {
		f.remove(path)
	}
	for _, path := range []string{"/box", "/deep", "/brief"} {
		f.eventuallyGone(path)
	}
	assert.Equal(t, []string{"/plain"}, f.srv.Paths())
}

func TestClientRemovesTheFoldersOfItsEphemeralNodes(t *testing.T) {
	t.Parallel()
	f := newFixture(t, zktest.NewServer(t, zktest.Embedded(), zktest.WithSweepInterval(time.Hour)))
	for _, path := range []string{"/locks/a/n", "/kept/n"} {
		f.create(path, framework.Ephemeral(), framework.ContainerParents())
	}
	f.put("/kept", "a folder with data")
	require.NoError(t, f.c.Delete(f.ctx, "/kept/n"))
	require.NoError(t, f.c.Delete(f.ctx, "/locks/a/n"))
	f.eventuallyGone("/locks")
	assert.Equal(t, []string{"/kept"}, f.srv.Paths())
}

func TestReadsAndVersionedWrites(t *testing.T) {
	f := setup(t)
	found, _, err := f.c.Exists(f.ctx, "/小王")
	require.NoError(t, err)
	assert.False(t, found)

	stat, err := f.c.Put(f.ctx, "/小王/zz", []byte("one"))
	require.NoError(t, err)
	assert.Equal(t, f.stat("/小王/zz"), stat)
	stat, err = f.c.Put(f.ctx, "/小王/zz", []byte("two"))
	require.NoError(t, err)
	assert.EqualValues(t, 1, stat.Version)

	names, parent, err := f.c.Children(f.ctx, "/小王")
	require.NoError(t, err)
	assert.Equal(t, []string{"zz"}, names)
	assert.EqualValues(t, 1, parent.NumChildren)

	require.ErrorIs(t, errOf(f.c.Set(f.ctx, "/小王/zz", nil, framework.IfVersion(0))), framework.ErrBadVersion)
	require.NoError(t, errOf(f.c.Set(f.ctx, "/小王/zz", []byte("three"), framework.IfVersion(1))))
	data, stat, err := f.c.Get(f.ctx, "/小王/zz")
	require.NoError(t, err)
	assert.Equal(t, "three", string(data))
	assert.EqualValues(t, 5, stat.DataLength)

	require.ErrorIs(t, f.c.Delete(f.ctx, "/小王/zz", framework.IfVersion(1)), framework.ErrBadVersion)
	require.NoError(t, f.c.Delete(f.ctx, "/小王/zz", framework.IfVersion(2)))
	assert.Equal(t, []string{"/小王"}, f.srv.Paths())
}

func TestLargeValuesOutliveLaterReads(t *testing.T) {
	f := setup(t)
	var want, got [][]byte
	for i := range byte(8) {
		want = append(want, bytes.Repeat([]byte{i}, 300_000))
		_, err := f.c.Put(f.ctx, "/large", want[i])
		require.NoError(t, err)
		for range 4 { // The later reads find a buffer of just their size, if one is lent again.
			data, _, err := f.c.Get(f.ctx, "/large")
			require.NoError(t, err)
			got = append(got, data)
		}
	}
	for i, data := range got {
		assert.True(t, bytes.Equal(want[i/4], data), "read %d", i)
	}
}

func TestRefusalsNameTheOperationAndThePath(t *testing.T) {
	f := setup(t)
	f.put("/a/b", "")
	f.create("/e", framework.Ephemeral())
	for _, tc := range []struct {
		err, want error
		op, path  string
	}{
		{errOfRead(f.c.Get(f.ctx, "/x")), framework.ErrNoNode, "getData", "/x"},
		{errOfRead(f.c.Children(f.ctx, "/x")), framework.ErrNoNode, "getChildren", "/x"},
		{errOfRead(f.c.GetACL(f.ctx, "/x")), framework.ErrNoNode, "getACL", "/x"},
		{errOf(f.c.Set(f.ctx, "/x", []byte("secret"))), framework.ErrNoNode, "setData", "/x"},
		{errOf(f.c.Create(f.ctx, "/x/y", nil)), framework.ErrNoNode, "create", "/x/y"},
		{errOf(f.c.Create(f.ctx, "/a", []byte("secret"))), framework.ErrNodeExists, "create", "/a"},
		{errOf(f.c.Create(f.ctx, "/e/x", nil)), framework.ErrEphemeralParent, "create", "/e/x"},
		{errOf(f.c.Put(f.ctx, "/e/x/y/z", nil)), framework.ErrEphemeralParent, "put", "/e/x/y/z"},
		{f.c.Delete(f.ctx, "/a"), framework.ErrNotEmpty, "delete", "/a"},
		{f.c.Delete(f.ctx, "/x", framework.Recursive()), framework.ErrNoNode, "delete", "/x"},
		{f.c.Delete(f.ctx, "/x", framework.Guaranteed()), framework.ErrNoNode, "delete", "/x"},
	} {
		var named *framework.Error
		require.ErrorAs(t, tc.err, &named)
		assert.ErrorIs(t, tc.err, tc.want)
		assert.Equal(t, tc.op+" "+tc.path, named.Op+" "+named.Path)
		assert.NotContains(t, tc.err.Error(), "secret")
	}
}

func TestBadArgumentsAreRefusedBeforeSending(t *testing.T) {
	f := setup(t)
	for path, reason := range map[string]string{
		"": `start with "/"`, "a": `start with "/"`, "/a/": "trailing", "/a//b": "doubled", "/a/../b": `".."`,
		"/a\n": "U+000A", "/😀": "U+1F600", "/\xff": "UTF-8",
	} {
		for _, err := range []error{
			errOfRead(f.c.Get(f.ctx, path)), errOf(f.c.Put(f.ctx, path, nil)),
			errOf(f.c.Txn(f.ctx, framework.CheckOp(path))), errOf(f.c.Read(f.ctx, framework.GetOp(path))),
			f.c.Delete(f.ctx, path, framework.Recursive()), f.c.Delete(f.ctx, path, framework.Guaranteed()),
		} {
			assert.ErrorIs(t, err, framework.ErrInvalidPath, "%q", path)
			assert.ErrorContains(t, err, reason)
		}
	}
	for reason, err := range map[string]error{
		"exclude each other":      errOf(f.c.Create(f.ctx, "/a", nil, framework.Ephemeral(), framework.Container())),
		"IfVersion does not":      errOf(f.c.Put(f.ctx, "/a", nil, framework.IfVersion(1))),
		"Ephemeral does not":      errOf(f.c.Set(f.ctx, "/a", nil, framework.Ephemeral())),
		"a TTL must be":           errOf(f.c.Create(f.ctx, "/a", nil, framework.TTL(0))),
		"the ACL is empty":        errOf(f.c.SetACL(f.ctx, "/a", nil)),
		"zero Fence":              errOf(f.c.Set(f.ctx, "/a", nil, framework.Fence{})),
		"root cannot be deleted":  f.c.Delete(f.ctx, "/", framework.Recursive()),
		"a transaction takes":     errOf(f.c.Txn(f.ctx, framework.GetOp("/a"))),
		"a batch of reads takes":  errOf(f.c.Read(f.ctx, framework.DeleteOp("/a"))),
		"only the first step of ": errOf(f.session().Pipeline(f.ctx, framework.GetOp("/a"), framework.DeleteOp("/a"))),
	} {
		assert.ErrorIs(t, err, framework.ErrInvalidArgument, reason)
		assert.ErrorContains(t, err, reason)
	}
	ended, cancel := context.WithCancel(f.ctx)
	cancel()
	assert.ErrorIs(t, errOf(f.c.Create(ended, "/a", nil)), context.Canceled)
	assert.Empty(t, f.link.Requests())
}

func TestParentsAreMadeAgainWhenDeletedMeanwhile(t *testing.T) {
	f := setup(t)
	attempts := 0
	f.link.OnFrame(func(frame zktest.Frame) zktest.Action {
		if frame.Kind == zktest.Request && frame.Path == "/a/b" {
			if attempts++; attempts == 2 {
				f.eventually("the parent is made", func() bool { return f.other.Delete(f.ctx, "/a") == nil })
			}
		}
		return zktest.Pass
	})
	f.create("/a/b", framework.Parents())
	assert.Equal(t, []string{"/a", "/a/b"}, f.srv.Paths())
	assert.Len(t, f.link.Requests(zktest.Under("/a/b")), 3)
}

func TestTransactionAppliesAllOrNothing(t *testing.T) {
	f := setup(t)
	f.put("/a", "old")
	f.put("/b", "")
	steps := func(version int32) []framework.Op {
		return []framework.Op{
			framework.CreateOp("/n-", nil, framework.Sequential()),
			framework.SetOp("/a", []byte("new")),
			framework.CheckOp("/b", framework.IfVersion(version)),
			framework.DeleteOp("/b"),
			framework.CreateOp("/box", nil, framework.Container()),
		}
	}
	results, err := f.c.Txn(f.ctx, steps(7)...)
	require.ErrorIs(t, err, framework.ErrBadVersion)
	assert.ErrorContains(t, err, "step 3: check /b")
	assert.ErrorIs(t, results[2].Err, framework.ErrBadVersion)
	assert.Equal(t, []string{"/a", "/b"}, f.srv.Paths())
	assert.Equal(t, "old", f.get("/a"))

	results, err = f.c.Txn(f.ctx, steps(0)...)
	require.NoError(t, err)
	assert.Equal(t, []string{"/a", "/box", results[0].Path}, f.srv.Paths())
	assert.Equal(t, f.stat(results[0].Path).Czxid, results[0].Stat.Czxid)
	assert.Equal(t, f.stat("/a"), results[1].Stat)

	results, err = f.c.Txn(f.ctx)
	require.NoError(t, err)
	assert.Empty(t, results)
}

func TestTransactionMakesTheParentsOfSeveralCreates(t *testing.T) {
	f := setup(t)
	_, err := f.c.Txn(f.ctx, framework.CreateOp("/a/b/c", nil, framework.Parents()), framework.CreateOp("/x/y", nil, framework.Parents()))
	require.NoError(t, err)
	assert.Equal(t, []string{"/a", "/a/b", "/a/b/c", "/x", "/x/y"}, f.srv.Paths())
}

func TestPipelineTakesOneRoundTrip(t *testing.T) {
	f := setup(t)
	f.link.Delay(10 * time.Millisecond)
	results, err := f.session().Pipeline(f.ctx, framework.CreateOp("/a", []byte("v")), framework.GetOp("/a"), framework.ExistsOp("/b"))
	require.NoError(t, err)
	assert.Equal(t, "v", string(results[1].Data))
	assert.ErrorIs(t, results[2].Err, framework.ErrNoNode)
	assert.Equal(t, 1, f.link.RoundTrips())
}

func TestAReadOpIsOneRequestWithAResultForEachStep(t *testing.T) {
	f := setup(t)
	s, err := f.c.Session(f.ctx)
	require.NoError(t, err)
	results, err := s.Pipeline(f.ctx, framework.CreateOp("/a", []byte("x")),
		framework.ReadOp(framework.GetOp("/missing"), framework.GetOp("/a"), framework.ChildrenOp("/a")))
	require.NoError(t, err)
	require.NoError(t, results[1].Err)
	steps := results[1].Steps
	require.ErrorIs(t, steps[0].Err, framework.ErrNoNode)
	assert.Equal(t, "x", string(steps[1].Data))
	require.NoError(t, steps[2].Err)
	assert.Len(t, f.link.Requests(), 2)

	_, err = s.Pipeline(f.ctx, framework.ReadOp(framework.DeleteOp("/a")))
	require.ErrorIs(t, err, framework.ErrInvalidArgument)
}

func TestVersionMinusOneIsCheckedLikeAnyOther(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		f.put("/a", "old")
		minusOne := framework.IfVersion(-1)
		require.NoError(f, f.srv.SetCounters("/a", 0, math.MaxInt32))
		assert.ErrorIs(f, errOf(f.c.Set(f.ctx, "/a", nil, minusOne)), framework.ErrBadVersion)
		assert.ErrorIs(f, f.c.Delete(f.ctx, "/a", minusOne), framework.ErrBadVersion)
		assert.Equal(f, "old", f.get("/a"))

		require.NoError(f, f.srv.SetCounters("/a", 0, -1))
		stat, err := f.c.Set(f.ctx, "/a", []byte("new"), minusOne)
		require.NoError(f, err)
		assert.Zero(f, stat.Version)
		require.NoError(f, f.srv.SetCounters("/a", 0, -1))
		assert.NoError(f, f.c.Delete(f.ctx, "/a", minusOne))
	})
}

func TestSharedValueIsOnePerPathWhileInUse(t *testing.T) {
	f := setup(t)
	create := func() *int { return new(int) }
	sub, err := f.c.Sub("a")
	require.NoError(t, err)
	first, doneFirst := framework.Shared(f.c, "/a/b", create)
	second, doneSecond := framework.Shared(sub, "/b", create)
	elsewhere, doneElsewhere := framework.Shared(f.c, "/b", create)
	defer doneElsewhere()
	assert.Same(t, first, second)
	assert.NotSame(t, first, elsewhere)
	doneFirst()
	doneSecond()
	later, done := framework.Shared(f.c, "/a/b", create)
	defer done()
	assert.NotSame(t, first, later)
}
