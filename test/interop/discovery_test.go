package interop

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/recipes/discovery"
)

type details struct {
	Zone string `json:"zone"`
}

// instance is what the Java peer registers too.
func instance[T any](id string, kind discovery.Type, payload T, class string) discovery.Instance[T] {
	return discovery.Instance[T]{
		Name: "api", ID: id, Address: "api.example", Port: 8080, SSLPort: 8443, Type: kind, Payload: payload, PayloadClass: class,
		Registered: time.UnixMilli(1700000000123), URISpec: "{scheme}://{address}:{ssl-port}/{id}",
	}
}

func detailed(id string, kind discovery.Type) discovery.Instance[details] {
	return instance(id, kind, details{"zürich"}, "Peer$Details")
}

func register[T any](s *scene, in discovery.Instance[T]) *discovery.Registration[T] {
	s.Helper()
	reg, err := discovery.New[T](s.c, s.path).Register(s.ctx, in)
	require.NoError(s, err)
	s.Cleanup(func() { _ = reg.Close() })
	return reg
}

// testInstance has each side read the other's. Java shows the payload as shown.
func testInstance[T any](t *testing.T, payloadKind string, in discovery.Instance[T], shown string) {
	t.Run("to Curator", func(t *testing.T) {
		s := newScene(t)
		register(s, in)
		want := "[api i1 api.example 8080 8443 " + string(in.Type) + " 1700000000123 https://api.example:8443/i1 true " + shown + "]"
		assert.Equal(t, want, s.open(curator, "discovery", s.path, payloadKind).must("query"))
	})
	t.Run("from Curator", func(t *testing.T) {
		s := newScene(t)
		s.open(curator, "discovery", s.path, payloadKind).must("register", in.ID, in.Type, true)
		listing, err := discovery.New[T](s.c, s.path).List(s.ctx, "api")
		require.NoError(t, err)
		require.Empty(t, listing.Unreadable)
		require.Len(t, listing.Enabled, 1)
		got := listing.Enabled[0]
		assert.Equal(t, "https://api.example:8443/i1", got.URI())
		assert.True(t, in.Registered.Equal(got.Registered))
		got.Registered = in.Registered
		if in.PayloadClass == "" {
			got.PayloadClass = "" // Java names its collections' classes.
		}
		assert.Equal(t, in, got)
	})
}

func TestInstancesOfEveryType(t *testing.T) {
	for _, kind := range []discovery.Type{discovery.Dynamic, discovery.DynamicSequential, discovery.Static, discovery.Permanent} {
		t.Run(string(kind), func(t *testing.T) { testInstance(t, "details", detailed("i1", kind), "Details(zürich)") })
	}
}

func TestPayloadsOfEveryShape(t *testing.T) {
	const kind = discovery.Dynamic
	t.Run("none", func(t *testing.T) { testInstance(t, "none", instance("i1", kind, discovery.NoPayload{}, ""), "null") })
	t.Run("string", func(t *testing.T) { testInstance(t, "string", instance("i1", kind, "zürich", ""), "zürich") })
	t.Run("list", func(t *testing.T) {
		testInstance(t, "list", instance("i1", kind, []string{"zürich"}, ""), "[zürich]")
	})
	t.Run("map", func(t *testing.T) {
		testInstance(t, "map", instance("i1", kind, map[string]string{"zone": "zürich"}, ""), "{zone=zürich}")
	})
}

func TestCuratorsProviderFollowsOurInstances(t *testing.T) {
	s := newScene(t)
	register(s, detailed("a", discovery.Dynamic))
	java := s.open(curator, "discovery", s.path, "details")
	java.comesTo("[a]", "provided")
	b := register(s, detailed("b", discovery.Dynamic))
	java.comesTo("[a, b]", "provided")
	require.NoError(t, b.Disable(s.ctx))
	java.comesTo("[a]", "provided")
	require.NoError(t, b.Enable(s.ctx))
	java.comesTo("[a, b]", "provided")
	require.NoError(t, b.Close())
	java.comesTo("[a]", "provided")
}

func TestOurProviderFollowsCuratorsInstances(t *testing.T) {
	s := newScene(t)
	provider, err := discovery.New[details](s.c, s.path).Watch(s.ctx, "api")
	require.NoError(t, err)
	defer provider.Close()
	picks := func(id string) {
		settles(s, id, func() string {
			in, _ := provider.Pick()
			return in.ID
		})
	}
	// Only with its compatibility mode off does Curator write "enabled".
	java := s.open(curator, "discovery", s.path, "details", "writes-enabled")
	java.must("register", "a", discovery.Dynamic, true)
	picks("a")
	java.must("update", "a", discovery.Dynamic, false)
	picks("")
	assert.Len(t, provider.Listing().Disabled, 1)
	java.must("register", "b", discovery.Dynamic, true)
	picks("b")
	java.must("close")
	picks("")
}

func TestLimitAPayloadWithoutItsClassFailsCuratorsQuery(t *testing.T) {
	s := newScene(t)
	register(s, instance("i1", discovery.Dynamic, details{"zürich"}, ""))
	assert.ErrorContains(t, s.open(curator, "discovery", s.path, "details").do("query"), "ClassCastException")
}
