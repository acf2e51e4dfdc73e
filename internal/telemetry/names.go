// Package telemetry holds the names of docent's spans, attributes and
// instruments, and records them through the OpenTelemetry API.
package telemetry

import "go.opentelemetry.io/otel/attribute"

// ScopeName is the instrumentation scope of every span and instrument.
const ScopeName = "github.com/docent-go/docent/framework"

const (
	modulePath = "github.com/docent-go/docent"
	schemaURL  = "https://opentelemetry.io/schemas/1.44.0"
)

// Attributes from the semantic conventions.
const (
	System        = attribute.Key("db.system.name")
	Namespace     = attribute.Key("db.namespace")
	OperationName = attribute.Key("db.operation.name")
	BatchSize     = attribute.Key("db.operation.batch.size")
	StatusCode    = attribute.Key("db.response.status_code")
	ErrorType     = attribute.Key("error.type")
	ServerAddress = attribute.Key("server.address")
	ServerPort    = attribute.Key("server.port")
	PeerAddress   = attribute.Key("network.peer.address")
	PeerPort      = attribute.Key("network.peer.port")
)

// Our own attributes. Path, Node, Holder, Position and Token are unbounded, so
// they never label a metric.
const (
	Path      = attribute.Key("zookeeper.path")
	Attempt   = attribute.Key("zookeeper.attempt")
	State     = attribute.Key("zookeeper.connection.state")
	Kind      = attribute.Key("zookeeper.recipe.kind")
	Name      = attribute.Key("zookeeper.recipe.name")
	Outcome   = attribute.Key("zookeeper.outcome")
	Node      = attribute.Key("zookeeper.lock.node")
	Holder    = attribute.Key("zookeeper.lock.holder")
	Position  = attribute.Key("zookeeper.lock.position")
	Token     = attribute.Key("zookeeper.lock.token")
	EndReason = attribute.Key("zookeeper.lock.end_reason")
)

// The spans of holds.
const (
	LockAcquire    = "lock.acquire"
	LockHold       = "lock.hold"
	LeaderCampaign = "leader.campaign"
	LeaderTerm     = "leader.term"
)

// Recipe identifies a recipe on a span or a metric. The name is the caller's, and optional.
func Recipe(kind, name string) []attribute.KeyValue {
	if name == "" {
		return []attribute.KeyValue{Kind.String(kind)}
	}
	return []attribute.KeyValue{Kind.String(kind), Name.String(name)}
}
