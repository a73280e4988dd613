// Package watcher polls catalogs and hands out each new version of a table.
//
// A [Catalog] and a table's [Name] go in, and immutable [table.Table] values
// come out of a [Watch]. There is one subpackage for each kind of catalog.
//
// What holds:
//
//   - An unchanged table costs one small request, or a share of one where the
//     catalog is a [Lister], and its metadata is not parsed again.
//   - Versions of one table never go backwards. An older one, as a lagging
//     replica gives, is [ErrStale] and is not handed out.
//   - A table is missing only if its catalog says so. Once a table has been
//     seen, an error about it must last for [Options.Grace] to be reported.
//     Only [ErrRestricted] holds at once, and until a poll succeeds.
//   - Polls may skip versions. No commit is lost by that, since each version
//     carries the table's history.
package watcher
