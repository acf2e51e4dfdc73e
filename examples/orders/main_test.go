package main

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/recipes/lock"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serve runs the program, and returns its URL and a function that signals it and waits.
func serve(t *testing.T, servers string) (base string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, signal := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, run(ctx, servers, listener, 0)) })
	stop = func() { signal(); running.Wait() }
	t.Cleanup(stop)
	return "http://" + listener.Addr().String(), stop
}

// call returns status 0 if there is no answer.
func call(method, target, body string) (status int, answer string) {
	req, _ := http.NewRequest(method, target, strings.NewReader(body))
	req.Close = true
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer res.Body.Close()
	data, _ := io.ReadAll(res.Body)
	return res.StatusCode, string(data)
}

func awaitProbe(t *testing.T, base string, want int) {
	t.Helper()
	require.Eventually(t, func() bool {
		status, _ := call(http.MethodGet, base+"/readyz", "")
		return status == want
	}, time.Minute, 10*time.Millisecond)
}

func TestServesWithNoSetUp(t *testing.T) {
	t.Parallel()
	base, _ := serve(t, "")
	target := base + "/orders/" + url.PathEscape("eu/17 ✂")
	status, _ := call(http.MethodGet, target, "")
	assert.Equal(t, http.StatusNotFound, status)
	status, _ = call(http.MethodPost, target+"/items", " \n")
	assert.Equal(t, http.StatusBadRequest, status)
	status, _ = call(http.MethodPost, target+"/items", "tea\r\n")
	assert.Equal(t, http.StatusOK, status)
	_, answer := call(http.MethodGet, target, "")
	assert.JSONEq(t, `{"id": "eu/17 ✂", "items": ["tea"]}`, answer)
}

func TestStartsWhileZooKeeperIsDown(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	srv.Stop()
	base, _ := serve(t, srv.Addr())
	awaitProbe(t, base, http.StatusServiceUnavailable)
	srv.Start()
	awaitProbe(t, base, http.StatusOK)
}

func TestFinishesAWaitingRequestWhenItDrains(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	base, stop := serve(t, srv.Addr())
	mutex := lock.NewKeyed(srv.Client(t), "/orders").Mutex("17")
	hold, err := mutex.Acquire(t.Context())
	require.NoError(t, err)
	var all sync.WaitGroup
	defer all.Wait()
	all.Go(func() {
		status, answer := call(http.MethodPost, base+"/orders/17/items", "tea")
		assert.Equal(t, http.StatusOK, status, answer)
	})
	require.Eventually(t, func() bool {
		contenders, _ := mutex.Contenders(t.Context())
		return len(contenders) == 2
	}, time.Minute, 10*time.Millisecond)
	all.Go(stop)
	awaitProbe(t, base, 0)
	require.NoError(t, hold.Release())
}

func TestInstancesLoseNoItem(t *testing.T) {
	t.Parallel()
	srv, shared := zktest.NewServer(t), newStore()
	var callers sync.WaitGroup
	var want []string
	var base string
	for instance := range 3 {
		server := httptest.NewServer(newService(srv.Client(t), shared, nil))
		defer server.Close()
		base = server.URL
		for i := range 10 {
			item := strconv.Itoa(10*instance + i)
			want = append(want, item)
			callers.Go(func() {
				status, answer := call(http.MethodPost, server.URL+"/orders/17/items", item)
				assert.Equal(t, http.StatusOK, status, answer)
			})
		}
	}
	callers.Wait()
	_, answer := call(http.MethodGet, base+"/orders/17", "")
	var got order
	require.NoError(t, json.Unmarshal([]byte(answer), &got))
	assert.ElementsMatch(t, want, got.Items)
}

func TestStoreRefusesAHolderThatWasReplaced(t *testing.T) {
	s := newStore()
	paused, err := s.claim("17", 5)
	require.NoError(t, err)
	next, err := s.claim("17", 6)
	require.NoError(t, err)
	assert.ErrorIs(t, s.save(paused, 5), errStaleToken)
	_, err = s.claim("17", 5)
	assert.ErrorIs(t, err, errStaleToken)
	assert.NoError(t, s.save(next, 6))
}
