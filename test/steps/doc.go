// Package steps breaks every recipe at every step.
//
// A scenario plays a recipe with two clients, a victim and a rival. A clean run
// records the victim's frames. The scenario is then played again for each frame
// and each fault. Every run must keep the recipe's own rule, let a fresh client
// make progress, and leave no node, watch or goroutine while its clients are
// still open.
//
// On the embedded server all the runs are made, in memory and on a fake clock.
// With -short, or DOCENT_TEST_SERVER=real, only a sample is, which -seed chooses.
// Another sample, of size -pairs, has a second fault strike while the client
// recovers from the first. -v prints how many runs were made, and a run's name
// repeats it:
//
//	go test ./steps -run 'EveryStep/mutex_contended/expire_at_out_3$'
package steps
