package framework_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

func refuseAll(context.Context, string, string) (net.Conn, error) {
	return nil, errors.New("connection refused")
}

// A fakeNet has made-up names and addresses, and opens no socket. The name
// slow.test is never answered, and the address 127.0.0.99 never speaks.
type fakeNet struct {
	f *fixture

	mu      sync.Mutex
	link    *zktest.Link
	names   map[string][]string
	serving string
	dials   []time.Time
}

func (f *fixture) newNet(serving string, names map[string][]string) *fakeNet {
	return &fakeNet{f: f, link: f.srv.NewLink(), serving: serving, names: names}
}

func (n *fakeNet) change(serving string, names map[string][]string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.serving, n.names = serving, names
}

func (n *fakeNet) LookupHost(ctx context.Context, host string) ([]string, error) {
	if host == "slow.test" {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if addrs, ok := n.names[host]; ok {
		return addrs, nil
	}
	return nil, errors.New("lookup failed")
}

func (n *fakeNet) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	n.mu.Lock()
	serving, link := n.serving, n.link
	n.dials = append(n.dials, time.Now())
	n.mu.Unlock()
	switch addr {
	case serving + ":2181":
		return link.Dial(ctx, network, n.f.srv.Addr())
	case "127.0.0.99:2181":
		silent, _ := net.Pipe()
		return silent, nil
	default:
		return refuseAll(ctx, network, addr)
	}
}

func (n *fakeNet) connect(limit time.Duration, servers string) (*framework.Client, error) {
	c, err := framework.Connect(within(n.f.T, limit), servers,
		framework.WithDialer(n.dial), framework.WithResolver(n), framework.WithSessionTimeout(timeout))
	if err == nil {
		n.f.Cleanup(func() { _ = c.Close() })
	}
	return c, err
}

func TestNamesAreResolvedAgainWhenServersMove(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		n := f.newNet("127.0.0.2", map[string][]string{"zk.test": {"127.0.0.2"}})
		c, err := n.connect(time.Second, "zk.test")
		require.NoError(f, err)
		session := c.SessionID()
		n.change("127.0.0.3", map[string][]string{"zk.test": {"127.0.0.3"}})
		n.link.Cut()
		require.NoError(f, c.Sync(within(f.T, time.Second), "/"))
		assert.Equal(f, session, c.SessionID())
	})
}

func TestDeadNamesAndStalledServersAreSkipped(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		n := f.newNet("127.0.0.4", map[string][]string{"zk.test": {"127.0.0.2", "127.0.0.99", "127.0.0.4"}})
		for range 20 { // The order is random.
			require.NoError(f, errOf(n.connect(2500*time.Millisecond, "gone.test,slow.test,zk.test")))
		}
	})
}

func TestMissingNamesAreTriedAgainWithPauses(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		n := f.newNet("127.0.0.2", nil)
		time.AfterFunc(time.Minute, func() { n.change("127.0.0.2", map[string][]string{"b.test": {"127.0.0.2"}}) })
		require.NoError(f, errOf(n.connect(time.Minute+2*time.Second, "a.test,b.test,127.0.0.3")))
		assert.InDelta(f, 70, len(n.dials), 25, "about one round a second")
		pauses := map[time.Duration]bool{}
		for i := 20; i < 30; i++ {
			pauses[n.dials[i].Sub(n.dials[i-1])] = true
		}
		assert.Greater(f, len(pauses), 5, "the pauses have jitter")
	})
}

func TestHangingNameDoesNotProlongAnOutage(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		n := f.newNet("127.0.0.2", map[string][]string{"zk.test": {"127.0.0.2"}})
		c, err := n.connect(time.Second, "slow.test,zk.test")
		require.NoError(f, err)
		n.link.Refuse()
		time.AfterFunc(200*time.Millisecond, n.link.Heal)
		assert.NoError(f, c.Sync(within(f.T, time.Second), "/"))
	})
}

func TestConnectSaysWhatWentWrongWithEachServer(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		n := f.newNet("", map[string][]string{"down.test": {"127.0.0.2"}})
		_, err := n.connect(10*time.Second, "gone.test,down.test,127.0.0.99")
		require.ErrorIs(f, err, context.DeadlineExceeded)
		assert.ErrorContains(f, err, "gone.test:2181: lookup failed")
		assert.ErrorContains(f, err, "down.test:2181 at 127.0.0.2:2181: connection refused")
		assert.ErrorContains(f, err, "127.0.0.99:2181: handshake: no answer within")
	})
}

func TestOutageOfDNSAloneCostsNoSession(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		n := f.newNet("127.0.0.2", map[string][]string{"zk.test": {"127.0.0.2"}})
		c, err := n.connect(time.Second, "zk.test")
		require.NoError(f, err)
		n.change("127.0.0.2", nil)
		n.link.Cut()
		assert.NoError(f, c.Sync(within(f.T, time.Second), "/"))
	})
}

func TestClientStartsAfreshOnAServerThatHasLostItsData(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		n := f.newNet("127.0.0.2", nil)
		c, err := n.connect(time.Second, "127.0.0.2")
		require.NoError(f, err)
		require.NoError(f, errOf(c.Put(f.ctx, "/a/b/c", nil)))
		old := n.link
		n.mu.Lock()
		n.link = zktest.NewServer(f, zktest.InMemory()).NewLink()
		n.mu.Unlock()
		old.Cut()
		assert.ErrorIs(f, errOfRead(c.Get(f.ctx, "/a")), framework.ErrNoNode)
	})
}
