package telemetry

import (
	"errors"

	"go.opentelemetry.io/otel/metric"
)

// Instruments are all of docent's metrics.
type Instruments struct {
	OperationDuration, WaitDuration, HoldDuration metric.Float64Histogram

	Retries, Reconnects, SessionsLost, HoldsLost, LeaderChanges metric.Int64Counter

	Clients, Watches, PendingDeletes, Waiters, Leading, CacheSize, StaleCaches metric.Int64UpDownCounter
}

var (
	operationBuckets = []float64{0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10}
	lockBuckets      = []float64{0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10, 30, 60, 300, 1800}
)

func newInstruments(meter metric.Meter) (Instruments, error) {
	var errs []error
	seconds := func(name, about string, buckets []float64) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(about),
			metric.WithExplicitBucketBoundaries(buckets...))
		errs = append(errs, err)
		return h
	}
	total := func(name, unit, about string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(about))
		errs = append(errs, err)
		return c
	}
	level := func(name, unit, about string) metric.Int64UpDownCounter {
		c, err := meter.Int64UpDownCounter(name, metric.WithUnit(unit), metric.WithDescription(about))
		errs = append(errs, err)
		return c
	}
	instruments := Instruments{
		OperationDuration: seconds("db.client.operation.duration", "Duration of database client operations.", operationBuckets),
		WaitDuration:      seconds("zookeeper.lock.wait.duration", "Time spent waiting for a lock.", lockBuckets),
		HoldDuration:      seconds("zookeeper.lock.hold.duration", "Time from a lock's grant to its release.", lockBuckets),

		Retries:       total("zookeeper.operation.retries", "{retry}", "Times that an operation waited for a connection to try again."),
		Reconnects:    total("zookeeper.connection.reconnects", "{connection}", "Connections made after a client's first."),
		SessionsLost:  total("zookeeper.session.lost", "{session}", "Sessions that expired."),
		HoldsLost:     total("zookeeper.lock.holds.lost", "{hold}", "Holds and terms that ended before their release."),
		LeaderChanges: total("zookeeper.leader.changes", "{change}", "Times that this process gained or gave up leadership."),

		Clients:        level("zookeeper.connection.state", "{client}", "Clients in each connection state."),
		Watches:        level("zookeeper.watches", "{path}", "Paths being watched."),
		PendingDeletes: level("zookeeper.deletes.pending", "{delete}", "Deletes that the client has yet to finish."),
		Waiters:        level("zookeeper.lock.waiters", "{waiter}", "Callers waiting for a lock or for leadership."),
		Leading:        level("zookeeper.leader.leading", "{term}", "Elections that this process leads."),
		CacheSize:      level("zookeeper.cache.size", "{node}", "Nodes held in caches."),
		StaleCaches:    level("zookeeper.cache.stale", "{cache}", "Caches that may be behind the server."),
	}
	return instruments, errors.Join(errs...)
}
