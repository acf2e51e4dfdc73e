package zktest_test

import (
	"fmt"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/wire"
	"github.com/docent-go/docent/zktest"
)

func TestLinkRecordsFramesInBothDirections(t *testing.T) {
	t.Parallel()
	srv, link, p := setUp(t)
	p.do(persistent("/a"), watch("/a"))
	assert.Equal(t, 1, srv.WatchCount())
	p.ping()
	p.do(wire.Request{Op: wire.OpMulti, Ops: []wire.Request{{Op: wire.OpCheck, Path: "/a"}}})
	p.do(wire.Request{Op: wire.OpMulti, Ops: []wire.Request{{Op: wire.OpDelete, Path: "/a"}}})

	assert.Equal(t, []string{
		"request connect", "reply connect",
		"request create /a", "request getData /a watch", "reply create /a", "reply getData /a watch",
		"request ping", "reply ping",
		"request multi [{check /a}]", "reply multi [{check /a}]",
		"request multi [{delete /a}]", "notification deleted /a", "reply multi [{delete /a}]",
	}, lines(link.Frames()))
	assert.Equal(t, 2, link.RoundTrips())
	assert.Len(t, link.Requests(), 3)
	assert.Len(t, link.Requests(zktest.Frame.Writes, zktest.Under("/a")), 2)
	assert.Len(t, link.Notifications(), 1)
	assert.Zero(t, srv.WatchCount())

	link.StopRecording()
	p.do(persistent("/b"))
	assert.Empty(t, link.Frames())
	link.ResetFrames()
	p.do(persistent("/bb"))
	assert.Len(t, link.Frames(), 2)
	assert.Empty(t, link.Requests(zktest.Under("/b")))
}

func TestLostReplyFollowsAnAppliedRequest(t *testing.T) {
	t.Parallel()
	srv, link, p := setUp(t)
	fault := link.LoseNextReply(zktest.Frame.Creates, zktest.Under("/lost"))
	p.send(ephemeral("/answered"), ephemeral("/lost"))
	assert.Equal(t, 1, p.drain())
	fault.Wait()
	assert.Equal(t, []string{"/answered", "/lost"}, srv.Paths())

	// The session lives, and the fault is spent.
	resume(t, link, srv.Addr(), p.granted).do(wire.Request{Op: wire.OpDelete, Path: "/lost"}, ephemeral("/lost"))
}

func TestFaultWithoutAPredicateSkipsUpkeep(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	link := srv.NewLink()
	fault := link.CutBefore()
	p := connect(t, link, srv.Addr())
	p.ping()
	p.send(persistent("/unseen"))
	assert.Zero(t, p.drain())
	fault.Wait()
	assert.Empty(t, srv.Paths())
}

func TestHeldFramesWaitInOrder(t *testing.T) {
	t.Parallel()
	srv, link, p := setUp(t)
	request, reply := link.Hold(zktest.Under("/b")), link.HoldIncoming(zktest.Under("/c"))
	p.send(persistent("/a"), persistent("/b"), persistent("/c"))
	request.Wait()
	require.NoError(t, p.read(new(wire.Header)))
	assert.Equal(t, []string{"/a"}, srv.Paths())

	request.Release()
	require.NoError(t, p.read(new(wire.Header)))
	reply.Wait()
	assert.Equal(t, []string{"/a", "/b", "/c"}, srv.Paths())
	assert.NotContains(t, lines(link.Frames()), "reply create /c")
	reply.Release()
	p.await()
}

func TestHookDecidesEachFramesFate(t *testing.T) {
	t.Parallel()
	for action, want := range map[zktest.Action][]string{zktest.Drop: nil, zktest.LoseReply: {"/a"}} {
		srv, link, p := setUp(t)
		remove := link.OnFrame(func(zktest.Frame) zktest.Action { return action })
		p.send(persistent("/a"))
		assert.Zero(t, p.drain())
		assert.Equal(t, want, srv.Paths())
		remove()
		resume(t, link, srv.Addr(), p.granted).do(persistent("/b"))
	}
}

func TestHookCanExpireTheSessionBeforeARequest(t *testing.T) {
	t.Parallel()
	srv, link, p := setUp(t)
	p.do(ephemeral("/mine"))
	link.OnFrame(func(zktest.Frame) zktest.Action { link.Expire(); return zktest.Pass })
	p.send(persistent("/unseen"))
	assert.Zero(t, p.drain())
	assert.Empty(t, srv.Paths())
}

func TestExpireEndsOnlyTheLinksSession(t *testing.T) {
	t.Parallel()
	srv, link, p := setUp(t)
	other := connect(t, srv.NewLink(), srv.Addr())
	p.do(ephemeral("/mine"))
	other.do(ephemeral("/theirs"))

	link.Expire()
	assert.Equal(t, []string{"/theirs"}, srv.Paths())
	assert.Zero(t, p.drain())
	assert.Zero(t, resume(t, link, srv.Addr(), p.granted).granted.SessionID)
	link.Expire()
	other.do(watch("/theirs"))
}

func TestRefuseLastsUntilHealAndCutDoesNot(t *testing.T) {
	t.Parallel()
	srv, link, p := setUp(t)
	link.Cut()
	assert.Zero(t, p.drain())
	p = resume(t, link, srv.Addr(), p.granted)

	link.Refuse()
	assert.Zero(t, p.drain())
	_, err := link.Dial(t.Context(), "tcp", srv.Addr())
	require.Error(t, err)
	link.Heal()
	assert.Equal(t, p.granted.SessionID, resume(t, link, srv.Addr(), p.granted).granted.SessionID)
}

func TestPartitionStallsTrafficUnlessItsSenderHangsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, link, patient := setUp(t, zktest.InMemory())
		hasty := connect(t, link, srv.Addr())
		link.Partition()
		patient.send(persistent("/late"))
		hasty.send(persistent("/never"))
		require.NoError(t, hasty.conn.Close())
		time.Sleep(time.Second)
		assert.Empty(t, srv.Paths())

		link.Heal()
		patient.await()
		synctest.Wait()
		assert.Equal(t, []string{"/late"}, srv.Paths())
	})
}

func TestPartitionHidesAnExpiryUntilHeal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, link, p := setUp(t, zktest.InMemory())
		p.do(ephemeral("/mine"))
		link.Partition()
		link.Expire()
		assert.Empty(t, srv.Paths())

		began := time.Now()
		time.AfterFunc(5*time.Second, link.Heal)
		assert.Zero(t, p.drain())
		assert.Equal(t, 5*time.Second, time.Since(began))
	})
}

func TestDelayDoesNotLimitWhatIsInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, link, p := setUp(t, zktest.InMemory())
		link.Delay(time.Second)
		began := time.Now()
		for i := range 2000 {
			req := persistent(fmt.Sprint("/", i))
			req.Data = make([]byte, 4000)
			p.send(req)
		}
		p.await()
		assert.Equal(t, time.Second, time.Since(began))
		assert.Equal(t, 1, link.RoundTrips())
	})
}

func TestLinkAddrServesOtherClients(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	link := srv.NewLink()
	conn, err := dialTCP(t, link.Addr())
	require.NoError(t, err)
	p := greet(t, conn, wire.ConnectResponse{})
	p.do(ephemeral("/outsider"))
	assert.Len(t, link.Requests(), 1)
	link.Expire()
	assert.Zero(t, p.drain())
	assert.Empty(t, srv.Paths())
}

func TestLinkPassesAFourLetterWord(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t, zktest.Real())
	conn, err := srv.NewLink().Dial(t.Context(), "tcp", srv.Addr())
	require.NoError(t, err)
	_, err = io.WriteString(conn, "isro")
	require.NoError(t, err)
	answer, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Equal(t, "rw", string(answer))
}

func TestEnsembleMembersFailOneAtATime(t *testing.T) {
	t.Parallel()
	ens := zktest.NewEnsemble(t)
	link := ens.NewLink()
	first := ens.Leader()
	p := connect(t, link, first.Addr())
	p.do(ephemeral("/mine"), persistent("/kept"), watch("/kept"))
	assert.Same(t, first, ens.MemberOf(link))
	assert.Equal(t, 1, ens.WatchCount())

	// The session's own server is gone, so another has to end it.
	first.Stop()
	link.Expire()
	assert.Equal(t, []string{"/kept"}, ens.Paths())

	first.Start()
	second := ens.Leader()
	assert.True(t, slices.Contains(ens.Followers(), first))
	second.Partition()
	assert.NotSame(t, second, ens.Leader())
	ens.Heal()
	ens.Leader()
	connect(t, link, second.Addr()).do(watch("/kept"))
}
