// Package simulation runs a whole feedd in the test's process, through seeded histories of commits, settings and faults.
//
// A seed makes a plan: a catalog, and a list of moves. A world plays them against one server, while every
// destination records what it gets. The validators of package guarantees then judge each record against the
// table's model. A reader may stop only if a move gave it cause, and the documented way out must then cure it.
// Each step is also read in 1, 3 and 16 parts, which must add up to it.
// A plan that fails is shrunk, and printed with what each of its moves did.
//
//	go test ./integration/simulation                                # as in CI
//	go test ./integration/simulation -v -timeout 2h -seeds 10000
//	go test ./integration/simulation -seed 17 -seeds 1 -logs        # one seed, with the server's log
//
// To add a move or a destination, add a line to the list in moves_test.go, destinations_test.go or teams_test.go.
// A seed fixes the moves and the operation at which a fault strikes, but not how goroutines interleave.
package simulation
