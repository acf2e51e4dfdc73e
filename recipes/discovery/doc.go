// Package discovery lets the instances of a service register, and lets their
// callers find and choose among them. It keeps Curator's nodes and JSON, so Go
// and Java services can find each other.
//
//	services := discovery.New[discovery.NoPayload](c, "/services")
//
//	// In each server:
//	reg, err := services.Register(ctx, discovery.Instance[discovery.NoPayload]{Name: "api", Address: "10.0.0.5", Port: 8080})
//	defer reg.Close()
//
//	// In each caller:
//	api, err := services.Watch(ctx, "api")
//	defer api.Close()
//	instance, err := api.Pick()
//
// An instance is the node <base>/<name>/<id>, which comes back after a deletion
// or a lost session. A [Provider] chooses from memory, and during an outage from
// the last instances that it knew. It never chooses a disabled instance, and one
// that it cannot read never hides the others.
//
// A crashed instance stays listed until its session expires. Call
// [Provider.MarkDown] when one does not answer.
//
// The module in the folder grpcresolver does the choosing for gRPC.
package discovery
