package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/zktest"
)

func TestPrintsBothTraces(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
	var out strings.Builder
	require.NoError(t, run(t.Context(), "", &out))
	assert.Regexp(t, `(?s)^billing\n.* POST /charge\n.*   lock.acquire position=0\n.*   lock.hold token=\d+ end_reason=released\n`+
		`.*     billing work\n.*\nshipping\n.* POST /ship\n.*   lock.acquire position=`, out.String())
}

func TestExportsToACollector(t *testing.T) {
	var (
		mu       sync.Mutex
		received strings.Builder
	)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		_, err := io.Copy(&received, r.Body)
		assert.NoError(t, err)
	}))
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	var out strings.Builder
	require.NoError(t, run(t.Context(), zktest.NewServer(t).Addr(), &out))
	collector.Close()

	assert.Empty(t, out.String())
	for _, want := range []string{"billing", "shipping", "lock.acquire", "lock.hold"} {
		assert.Contains(t, received.String(), want)
	}
}
