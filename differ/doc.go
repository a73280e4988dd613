// Package differ turns two snapshots of an Iceberg table into the rows that differ between them.
//
// Follow a row that a commit updates. [Engine.Diff] compares the manifests, and finds the row's
// old file and its new one. [Diff.Batches] applies each snapshot's deletes to them, which leaves
// the row as a candidate on both sides. Candidates with an equal on the other side
// cancel. The row's two versions are left, have the same key, and come out as one update.
//
// A diff is a pure function of its [Request]. Deletes come first, then inserts and updates, each
// by file path, sequence number and position. Neither the rows, their order nor the bounds of the
// batches depend on threads, memory or caches. The order is a stored contract: cursors count rows.
package differ
