package frame

// recordBytes is what a server's file store adds to a message's subject, headers and payload.
const recordBytes = 34

// StoredBytes returns at least what a message of one of the framer's chunks adds to a stream's size. Any goroutine may call it.
func (f *Framer) StoredBytes(c *Chunk, i int) int64 {
	m := &c.messages[i]
	return int64(recordBytes + len(m.subject) + f.overhead + m.end - m.start)
}
