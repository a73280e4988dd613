// Package delivery gets a feed's steps to a destination once.
//
// Follow one step. [Run] loads the reader's journal and opens its [Destination], which finds out what it holds
// and settles the journal with that. Steps that the destination may have part of come first, as they were. Then
// comes any move that an operator has asked for, and then new steps. Before the destination lets any of a step
// out, it notes the step in the journal, and once it has the step for good, it confirms it.
//
// After a fault the runner waits, and starts again from the journal. So a retry, a restart and a takeover by
// another server are the same path, and a destination has no code of its own for any of them.
package delivery
