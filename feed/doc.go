// Package feed turns a table's history into a stream of steps. It is the one
// place that plans over history: the command line, gRPC and package delivery
// all read a [Reader]. Below it, package view binds what the reader sees,
// package plan chooses its steps, and package share works out each step once.
//
// Follow one updated row. A watcher sees the catalog's pointer move, and the
// reader's [Source] hands over the new version of the table. The reader finds
// the route from its position to the branch's head, here one commit. It picks
// the step's schema, fits its [View] to it, and asks the differ for the bag
// difference of the two snapshots; readers at the same place share that work.
// The old and the new row come back as one update in an Arrow batch, which the
// reader yields as a [change.Event], followed by the step's commit event.
//
// What holds: a consumer that applies the events has exactly the view's rows at
// the end of every step, and a reader opened at any event's cursor, in any
// process, yields exactly the events after it.
package feed
