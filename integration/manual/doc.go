// Package manual tests the documentation: that every link leads somewhere, and that the README and the guides work as written.
//
// A page is followed from top to bottom, in a folder that looks like a clone. Its fenced blocks mean this:
//
//   - Each line of an sh block is a command, which must succeed, or end with the status that its comment names ("# status 1").
//     One whose comment mentions Ctrl-C is left running. A server runs until the page starts the next.
//   - A text block is output of the command before it. Each of its lines must appear, in order, where "…" stands for any text.
//   - Any other block is a file, whose first line is a comment with its path.
//
// The test gives free ports in place of the default ones, and a warehouse folder in place of the reader's own catalog.
// It leaves out the commands that install feedd and its Python client.
package manual
