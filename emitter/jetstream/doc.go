// Package jetstream publishes a table's feed to NATS JetStream, each change once and in order.
//
// It keeps two invariants. A stream sequence number has one possible content, for ever, so a publisher that
// was deposed without knowing it can add only what its successor would have. And the stream is a window on the
// feed: no message leaves it while a consumer needs it, and the publisher waits instead.
//
// A row takes this way. Before its step's first message, the step goes into the journal with the sequence
// that it follows and all that decides its bytes. The row is framed as a message, and once the window has
// room, it is sent in a batch that names the stream and the sequence it expects. A new session finds the
// stream's last sequence among the journal's steps, and has their messages framed again from there.
package jetstream
