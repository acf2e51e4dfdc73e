// Package chaos tests docent's promises on three real servers, with clients in
// processes of their own and faults drawn from a seed. It is all tests, and they
// need Linux, whose monotonic clock every process shares.
//
//	DOCENT_TEST_SERVER=real go test -v ./chaos
//	DOCENT_TEST_SERVER=real go test -v ./chaos -run Promises -timeout 1h -duration 30m -faults 500 -seed 7
//
// The test binary starts itself again for each client. Clients report their holds
// and operations as lines of JSON, and the checkers judge that history afterwards.
// A seed fixes the faults, their order and their lengths, but not how processes interleave.
//
// See docs/guarantees.md for what is checked, and for the figures.
package chaos
