// Package load puts locks and caches under load, and checks that the library's
// memory and goroutines come back to where they began while its clients are
// still open.
//
// It runs on either server. -short makes every load a tenth of its size, and -v
// prints what was measured.
package load
