// Package upgrade tests that today's feedd opens all that the released one stored, and goes on exactly.
//
// With the tag "servers", the released binary runs a deployment, which today's then takes over.
// testdata/435c29a.zip is what that binary left of one when it was killed in the middle of a step: tables, config file,
// checkpoints as files and as an export, streams, sink folders, a SQLite copy, feeds with their cursors, and what each
// consumer had seen. It is a golden copy, so write another only for another release:
//
//	go test -tags servers ./integration/upgrade -run Killed -golden testdata/RELEASE.zip
package upgrade
