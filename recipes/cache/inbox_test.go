package cache

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/framework"
)

func TestABacklogThatOutgrowsItsBoundBecomesAReload(t *testing.T) {
	var status EventType
	in := &inbox{recursive: true, setStatus: func(s EventType) { status = s }}
	burst := make([]framework.Event, maxBacklog+10)
	for i := range burst {
		burst[i] = framework.Event{Type: framework.DataChanged, Path: "/t"}
	}
	in.put(burst)
	in.done()
	assert.Equal(t, Stale, status)

	events, reload := in.take()
	assert.Zero(t, len(events))
	assert.True(t, reload)
	in.done()
	assert.Equal(t, Synced, status)
}
