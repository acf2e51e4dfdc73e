package framework_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

// A write changes /d, which has the one child /d/n, exactly once.
type write struct {
	run      func(f *fixture) error
	provable bool // whether the nodes show that it was applied
	once     func(f *fixture)
}

func creating(provable bool, opts ...framework.WriteOption) write {
	return write{func(f *fixture) error {
		made, err := f.c.Create(f.ctx, "/d/new", []byte("v"), opts...)
		if err == nil {
			assert.Equal(f, "v", f.get(made))
		}
		return err
	}, provable, childChanges(1)}
}

func childChanges(n int32) func(*fixture) {
	return func(f *fixture) { assert.Equal(f, 1+n, f.stat("/d").Cversion) }
}

func setOnce(f *fixture) { assert.EqualValues(f, 1, f.stat("/d/n").Version) }

func receipt() framework.Op {
	return framework.CreateOp("/receipt", nil, framework.Ephemeral(), framework.Protected())
}

var writes = map[string]write{
	"persistent":           creating(false),
	"sequential":           creating(false, framework.Sequential()),
	"container":            creating(false, framework.Container()),
	"ephemeral":            creating(true, framework.Ephemeral()),
	"ephemeral sequential": creating(true, framework.Ephemeral(), framework.Sequential()),
	"protected":            creating(true, framework.Protected()),
	"protected sequential": creating(true, framework.Protected(), framework.Sequential()),
	"protected TTL":        creating(true, framework.Protected(), framework.TTL(time.Hour)),
	"protected ephemeral":  creating(true, framework.Protected(), framework.Ephemeral(), framework.Sequential()),
	"set":                  {func(f *fixture) error { return errOf(f.c.Set(f.ctx, "/d/n", nil)) }, false, setOnce},
	"put":                  {func(f *fixture) error { return errOf(f.c.Put(f.ctx, "/d/n", nil)) }, false, setOnce},
	"versioned set":        {func(f *fixture) error { return errOf(f.c.Set(f.ctx, "/d/n", nil, framework.IfVersion(0))) }, false, setOnce},
	"transaction":          {func(f *fixture) error { return errOf(f.c.Txn(f.ctx, framework.SetOp("/d/n", nil))) }, false, setOnce},
	"with a receipt":       {func(f *fixture) error { return errOf(f.c.Txn(f.ctx, framework.SetOp("/d/n", nil), receipt())) }, true, setOnce},
	"delete":               {func(f *fixture) error { return f.c.Delete(f.ctx, "/d/n") }, false, childChanges(1)},
	"recursive delete":     {func(f *fixture) error { return f.c.Delete(f.ctx, "/d/n", framework.Recursive()) }, true, childChanges(1)},
	"set ACL": {func(f *fixture) error {
		return errOf(f.c.SetACL(f.ctx, "/d/n", []framework.ACL{framework.WorldACL(framework.PermAll)}, framework.IfVersion(0)))
	}, false, func(f *fixture) { assert.EqualValues(f, 1, f.stat("/d/n").Aversion) }},
}

func forEachWrite(t *testing.T, test func(*fixture, write)) {
	t.Parallel()
	for name, w := range writes {
		t.Run(name, func(t *testing.T) {
			f := setup(t)
			f.put("/d/n", "")
			f.catchUp()
			test(f, w)
			w.once(f)
		})
	}
}

func TestLostReplyGivesTheProvenResultOrUnknownOutcome(t *testing.T) {
	forEachWrite(t, func(f *fixture, w write) {
		fault := f.link.LoseNextReply(zktest.Frame.Writes)
		if err := w.run(f); w.provable {
			assert.NoError(f, err)
		} else {
			assert.ErrorIs(f, err, framework.ErrUnknownOutcome)
		}
		fault.Wait()
	})
}

func TestLostRequestIsSentAgain(t *testing.T) {
	forEachWrite(t, func(f *fixture, w write) {
		fault := f.link.CutBefore(zktest.Frame.Writes)
		assert.NoError(f, w.run(f))
		fault.Wait()
	})
}

func TestSettlingSurvivesFurtherCuts(t *testing.T) {
	f := setup(t)
	f.put("/d", "")
	faults := []*zktest.Fault{
		f.link.LoseNextReply(zktest.Frame.Creates), f.link.LoseNextReply(zktest.Op("check")),
		f.link.LoseNextReply(zktest.Frame.Lists), f.link.CutBefore(zktest.Op("exists")),
	}
	made := f.create("/d/n-", framework.Ephemeral(), framework.Sequential(), framework.Protected())
	for _, fault := range faults {
		fault.Wait()
	}
	assert.Equal(t, []string{"/d", made}, f.srv.Paths())
}

// interrupted has the link lose write's request or reply, and runs meanwhile before the client is back.
func (f *fixture) interrupted(fault *zktest.Fault, write func() error, meanwhile func()) error {
	f.Helper()
	f.catchUp()
	readmit := f.dropAll("connect")
	done := background(write)
	fault.Wait()
	meanwhile()
	readmit()
	return receive(f.T, done)
}

func TestAnotherClientsWriteIsNeverTakenForOurs(t *testing.T) {
	f := setup(t)
	f.put("/a", "")
	cut := func() *zktest.Fault { return f.link.CutBefore(zktest.Frame.Writes) }

	err := f.interrupted(cut(), func() error { return errOf(f.c.Set(f.ctx, "/a", []byte("same"), framework.IfVersion(0))) },
		func() { f.put("/a", "same") })
	assert.ErrorIs(t, err, framework.ErrUnknownOutcome)

	err = f.interrupted(cut(), func() error { return errOf(f.c.Create(f.ctx, "/b", nil)) }, func() { f.put("/b", "") })
	assert.ErrorIs(t, err, framework.ErrUnknownOutcome)

	err = f.interrupted(cut(), func() error { return errOf(f.c.Create(f.ctx, "/e", nil, framework.Ephemeral())) },
		func() { require.NoError(t, errOf(f.other.Create(f.ctx, "/e", nil, framework.Ephemeral()))) })
	assert.ErrorIs(t, err, framework.ErrNodeExists)
}

func TestWriteIsNotRepeatedAfterItsTraceIsGone(t *testing.T) {
	f := setup(t)
	lose := func() *zktest.Fault { return f.link.LoseNextReply(zktest.Frame.Writes) }

	err := f.interrupted(lose(), func() error { return errOf(f.c.Create(f.ctx, "/job", nil)) }, func() { f.remove("/job") })
	assert.ErrorIs(t, err, framework.ErrUnknownOutcome)
	assert.Empty(t, f.srv.Paths())

	f.put("/a", "first")
	err = f.interrupted(lose(), func() error { return f.c.Delete(f.ctx, "/a") }, func() { f.put("/a", "second") })
	assert.ErrorIs(t, err, framework.ErrUnknownOutcome)
	assert.Equal(t, "second", f.get("/a"))
}

func TestReceiptProvesNothingAfterTheSessionIsLost(t *testing.T) {
	f := setup(t)
	f.put("/d/n", "")
	err := f.interrupted(f.link.LoseNextReply(zktest.Frame.Writes),
		func() error { return errOf(f.c.Txn(f.ctx, framework.SetOp("/d/n", nil), receipt())) }, f.link.Expire)
	assert.ErrorIs(t, err, framework.ErrUnknownOutcome)
	assert.ErrorIs(t, err, framework.ErrSessionLost)
	setOnce(f)
}

func TestCancelledCreateLeavesNoNamelessNode(t *testing.T) {
	t.Parallel()
	for name, delay := range map[string]func(*zktest.Link) *zktest.Fault{
		"request on its way": func(l *zktest.Link) *zktest.Fault { return l.Hold(zktest.Frame.Creates) },
		"reply on its way":   func(l *zktest.Link) *zktest.Fault { return l.HoldIncoming(zktest.Frame.Creates) },
		"reply lost": func(l *zktest.Link) *zktest.Fault {
			l.LoseNextReply(zktest.Frame.Creates)
			return l.Hold(zktest.Op("connect"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t)
			f.put("/d", "")
			fault := delay(f.link)
			ctx, cancel := context.WithCancel(f.ctx)
			done := background(func() error {
				return errOf(f.c.Create(ctx, "/d/n-", nil, framework.Ephemeral(), framework.Sequential()))
			})
			fault.Wait()
			cancel()
			err := receive(t, done)
			assert.ErrorIs(t, err, context.Canceled)
			assert.ErrorIs(t, err, framework.ErrUnknownOutcome)
			fault.Release()
			f.eventually("the node came and went", func() bool { return f.stat("/d").Cversion == 2 })
			assert.Equal(t, []string{"/d"}, f.srv.Paths())
		})
	}
}

func TestWriteCancelledDuringAnOutageIsNeverSent(t *testing.T) {
	f := setup(t)
	f.disconnect()
	_, err := f.c.Create(within(t, 20*time.Millisecond), "/a", nil)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.NotErrorIs(t, err, framework.ErrUnknownOutcome)
	f.link.Heal()
	f.catchUp()
	assert.Empty(t, f.link.Requests(zktest.Frame.Writes))
}

func TestOwnEarlierCreateIsNotTakenForALaterOne(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		held := f.link.Hold(zktest.Frame.Creates)
		_, err := f.c.Create(within(f.T, time.Millisecond), "/e", []byte("first"), framework.Ephemeral())
		require.ErrorIs(f, err, framework.ErrUnknownOutcome)
		f.link.LoseNextReply(zktest.Frame.Creates)
		second := background(func() error { return errOf(f.c.Create(f.ctx, "/e", []byte("second"), framework.Ephemeral())) })
		synctest.Wait()
		held.Release()
		assert.Error(f, receive(f.T, second))
		assert.Equal(f, "first", f.get("/e"))
	})
}

func TestGuaranteedDeleteOutlastsTheCall(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]func(*fixture){"same session": func(*fixture) {}, "next session": func(f *fixture) { f.link.Expire() }} {
		t.Run(name, func(t *testing.T) {
			f := setup(t)
			f.put("/a/b", "")
			f.disconnect()
			require.ErrorIs(t, f.c.Delete(f.ctx, "/a", framework.Guaranteed(), framework.Recursive()), framework.ErrUnknownOutcome)
			outage(f)
			f.link.Heal()
			f.eventuallyGone("/a")
		})
	}
}

func TestGuaranteedDeleteSparesASuccessor(t *testing.T) {
	t.Parallel()
	t.Run("after a lost reply", func(t *testing.T) {
		f := setup(t)
		f.put("/a", "first")
		_ = f.interrupted(f.link.LoseNextReply(zktest.Frame.Deletes),
			func() error { return f.c.Delete(f.ctx, "/a", framework.Guaranteed()) }, func() { f.put("/a", "second") })
		require.NoError(t, f.c.Shutdown(f.ctx))
		assert.Equal(t, "second", f.get("/a"))
	})
	t.Run("of an ephemeral node that expired", func(t *testing.T) {
		f := setup(t)
		f.create("/e", framework.Ephemeral())
		f.disconnect()
		require.ErrorIs(t, f.c.Delete(f.ctx, "/e", framework.Guaranteed()), framework.ErrUnknownOutcome)
		f.link.Expire()
		require.NoError(t, errOf(f.other.Create(f.ctx, "/e", []byte("rival"), framework.Ephemeral())))
		f.link.Heal()
		require.NoError(t, f.c.Shutdown(f.ctx))
		assert.Equal(t, "rival", f.get("/e"))
	})
}

func TestCancelledTransactionLosesAllItsEphemeralNodes(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		f.link.LoseNextReply(zktest.Frame.Creates)
		readmit := f.dropAll("connect")
		_, err := f.c.Txn(within(f.T, time.Second), receipt(), framework.CreateOp("/lasting", nil),
			framework.CreateOp("/fixed", nil, framework.Ephemeral()), framework.CreateOp("/n-", nil, framework.Ephemeral(), framework.Sequential()))
		require.ErrorIs(f, err, framework.ErrUnknownOutcome)
		require.Len(f, f.srv.Paths(), 4)
		readmit()
		f.eventuallyGone("/fixed")
		assert.Equal(f, []string{"/lasting"}, f.srv.Paths())
	})
}
