package discovery_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/discovery"
	"github.com/docent-go/docent/recipes/node"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	base     = "/app/services"
	patience = time.Minute
	poll     = 5 * time.Millisecond
)

type instance = discovery.Instance[meta]

func registry(c *framework.Client) *discovery.Registry[meta] { return discovery.New[meta](c, base) }

func api(id string) instance { return instance{Name: "api", ID: id, Address: "10.0.0.5", Port: 8080} }

func register(t testing.TB, c *framework.Client, in instance) *discovery.Registration[meta] {
	t.Helper()
	reg, err := registry(c).Register(t.Context(), in)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, reg.Close()) })
	return reg
}

func watch(t testing.TB, c *framework.Client, opts ...discovery.Option) *discovery.Provider[meta] {
	t.Helper()
	p, err := registry(c).Watch(t.Context(), "api", opts...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	return p
}

func ids(instances []instance) (ids []string) {
	for _, in := range instances {
		ids = append(ids, in.ID)
	}
	return ids
}

func awaitEnabled(t *testing.T, p *discovery.Provider[meta], want ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for listing := range p.Listings(ctx) {
		if slices.Equal(want, ids(listing.Enabled)) {
			return
		}
	}
	require.Failf(t, "the provider never showed the instances", "want %v, got %v", want, p.Listing())
}

func TestRegisterUpdateDisableAndClose(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	r := registry(c)
	reg := register(t, c, instance{Name: "../a/b 100%", Address: " [::1] ", Port: 80})
	in := reg.Instance()
	assert.Equal(t, "[::1]:80", in.HostPort())
	assert.WithinDuration(t, time.Now(), in.Registered, patience)
	assert.Contains(t, srv.Paths(), base+"/..%2Fa%2Fb 100%25/"+in.ID)
	names, err := r.Names(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{in.Name}, names)

	require.NoError(t, reg.Update(t.Context(), func(in *instance) { in.Payload.Zone = "b" }))
	got, err := r.Get(t.Context(), in.Name, in.ID)
	require.NoError(t, err)
	in.Payload.Zone = "b"
	assert.Equal(t, in, got)

	assert.ErrorIs(t, reg.Update(t.Context(), func(in *instance) { in.ID = "other" }), framework.ErrInvalidArgument)
	assert.ErrorIs(t, reg.Update(t.Context(), func(in *instance) { in.Payload.Zone = strings.Repeat("x", 2<<20) }), framework.ErrTooLarge)
	require.NoError(t, reg.Disable(t.Context()))
	listing, err := r.List(t.Context(), in.Name)
	require.NoError(t, err)
	in.Disabled = true
	assert.Equal(t, discovery.Listing[meta]{Disabled: []instance{in}}, listing)

	require.NoError(t, reg.Close())
	require.Eventually(t, func() bool { return len(srv.Paths()) == 0 && srv.WatchCount() == 0 }, patience, poll)
	listing, err = r.List(t.Context(), in.Name)
	require.NoError(t, err)
	assert.Zero(t, listing)
}

func TestTypeDecidesTheNode(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	for _, kind := range []discovery.Type{discovery.DynamicSequential, discovery.Dynamic, discovery.Static, discovery.Permanent} {
		in := api(string(kind))
		in.Type = kind
		register(t, c, in)
	}
	assert.Contains(t, srv.Paths(), base+"/api/DYNAMIC_SEQUENTIAL0000000001")
	p := watch(t, srv.Client(t))
	awaitEnabled(t, p, "DYNAMIC", "DYNAMIC_SEQUENTIAL", "PERMANENT", "STATIC")
	require.NoError(t, c.Close())
	awaitEnabled(t, p, "PERMANENT", "STATIC")
}

func TestBadInstancesHideNobody(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	register(t, c, api("good"))
	register(t, c, api("spoilt"))
	p := watch(t, c)
	_, err := c.Txn(t.Context(),
		framework.SetOp(base+"/api/spoilt", []byte("garbage")),
		framework.CreateOp(base+"/api/empty", nil),
		framework.CreateOp(base+"/api/by-hand", []byte(`{"address": "10.0.0.6"}`)),
		framework.CreateOp(base+"/api/hidden", nil, framework.NodeACL(framework.DigestACL(framework.PermAll, "other", "secret"))))
	require.NoError(t, err)

	listing, err := registry(c).List(t.Context(), "api")
	require.NoError(t, err)
	assert.Equal(t, []string{"by-hand", "good"}, ids(listing.Enabled))
	assert.Len(t, listing.Unreadable, 3)
	awaitEnabled(t, p, "by-hand", "good")
	require.Eventually(t, func() bool { return len(p.Listing().Unreadable) == 3 }, patience, poll)
}

func TestBothSidesSurviveReconnectsLostSessionsAndOperators(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	server, caller := srv.Client(t), srv.Client(t)
	p := watch(t, caller)
	reg := register(t, server, api("a"))
	for zone, fault := range map[string]func(){
		"cut":     func() { srv.Link(server).Cut(); srv.Link(caller).Cut() },
		"expired": func() { srv.Link(server).Expire(); srv.Link(caller).Expire() },
		"deleted": func() {
			_, err := srv.Client(t).Txn(t.Context(), framework.DeleteOp(base+"/api/a"), framework.DeleteOp(base+"/api"))
			require.NoError(t, err)
		},
	} {
		fault()
		require.NoError(t, reg.Update(t.Context(), func(in *instance) { in.Payload.Zone = zone }))
		require.Eventually(t, func() bool {
			in, err := p.Pick()
			return err == nil && in.Payload.Zone == zone
		}, patience, poll, zone)
	}
}

func TestRestartedInstanceWaitsForItsOldSession(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		crashed, restarted := srv.Client(t), srv.Client(t)
		register(t, crashed, api("a"))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := registry(restarted).Register(ctx, api("a"))
		require.ErrorIs(t, err, node.ErrTaken)

		srv.Link(crashed).Partition()
		register(t, restarted, api("a"))
		_, stat, err := restarted.Get(t.Context(), base+"/api/a")
		require.NoError(t, err)
		assert.Equal(t, restarted.SessionID(), stat.EphemeralOwner)
	})
}

func TestNewNamespaceAndRestrictiveACL(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	acl := []framework.ACL{framework.DigestACL(framework.PermAll, "app", "secret"), framework.WorldACL(framework.PermRead)}
	login := framework.WithDigestAuth("app", "secret")
	c := srv.Client(t, framework.WithNamespace("new/space"), login, framework.WithACL(acl...))
	p := watch(t, c)
	register(t, c, api("a"))
	awaitEnabled(t, p, "a")

	root := srv.Client(t, login)
	require.Contains(t, srv.Paths(), "/new/space"+base+"/api/a")
	for _, made := range srv.Paths() {
		got, _, err := root.GetACL(t.Context(), made)
		require.NoError(t, err)
		assert.ElementsMatch(t, acl, got, made)
	}
}

func TestAFolderThatMayNotBeListedDoesNotPassForEmpty(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	_, err := c.Create(t.Context(), "/hidden", nil, framework.NodeACL(framework.WorldACL(framework.PermAll&^framework.PermRead)))
	require.NoError(t, err)
	_, err = discovery.New[meta](c, "/").Watch(t.Context(), "hidden")
	assert.ErrorIs(t, err, framework.ErrNoAuth)
}

func TestBadArguments(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	for cause, spoil := range map[string]func(*instance){
		"no name":    func(in *instance) { in.Name = "" },
		"UTF-8":      func(in *instance) { in.ID = "\xff" },
		"no Address": func(in *instance) { in.Address = "" },
		"host alone": func(in *instance) { in.Address = "host:80" },
		"65535":      func(in *instance) { in.SSLPort = 70000 },
		"Type":       func(in *instance) { in.Type = "dynamic" },
		"braces":     func(in *instance) { in.URISpec = "{scheme" },
	} {
		in := api("a")
		spoil(&in)
		_, err := registry(c).Register(t.Context(), in)
		assert.ErrorIs(t, err, framework.ErrInvalidArgument)
		assert.ErrorContains(t, err, cause)
	}
	_, err := discovery.New[meta](c, "").Register(t.Context(), api("a"))
	assert.ErrorIs(t, err, framework.ErrInvalidPath)
	_, err = registry(c).Watch(t.Context(), "api", discovery.WithDownTime(0))
	assert.ErrorIs(t, err, framework.ErrInvalidArgument)
	assert.Empty(t, srv.Paths())
}

func TestCallsAreTraced(t *testing.T) {
	t.Parallel()
	spans := tracetest.NewSpanRecorder()
	c := zktest.NewServer(t).Client(t, framework.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))
	require.NoError(t, register(t, c, api("a")).Disable(t.Context()))
	_, err := registry(c).List(t.Context(), "api")
	require.NoError(t, err)
	watch(t, c)
	var roots []string
	for _, span := range spans.Ended() {
		if !span.Parent().IsValid() && span.Name() != "cache.load" {
			roots = append(roots, span.Name())
		}
	}
	assert.Equal(t, []string{"discovery.register", "discovery.update", "discovery.list", "discovery.watch"}, roots)
}
