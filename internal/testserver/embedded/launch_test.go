package embedded_test

import (
	"context"
	"net"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testserver"
	"github.com/docent-go/docent/internal/testserver/embedded"
)

// needReal skips a test that needs more than Go, unless it was asked for.
func needReal(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("DOCENT_TEST_SERVER") != "real" {
		t.Skipf("needs %s: set DOCENT_TEST_SERVER=real", what)
	}
}

func startReal(t *testing.T, config testserver.Config) *testserver.Server {
	t.Helper()
	needReal(t, "Java and ZooKeeper")
	s, err := testserver.Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

// listen starts an embedded server on loopback, and returns its address.
func listen(t *testing.T) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s := embedded.New(embedded.Config{})
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for {
			link, err := listener.Accept()
			if err != nil {
				return
			}
			s.ServeConn(link)
		}
	})
	t.Cleanup(func() {
		assert.NoError(t, listener.Close())
		accepting.Wait()
		s.Close()
	})
	return listener.Addr().String()
}

func dial(t require.TestingT, addr string) net.Conn {
	link, err := new(net.Dialer).DialContext(context.Background(), "tcp", addr)
	require.NoError(t, err)
	return link
}
