package frame

import (
	"encoding/binary"
	"encoding/hex"
	"iter"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/wire/subject"
	"github.com/feedd/feedd/table/datafile/buffer"
)

const (
	// AtomicMessages is the most that a server takes in an atomic batch by default. It bounds a framer's first chunk, which is then soon sent.
	AtomicMessages = 1000
	// ChunkMessages bounds the later chunks. The server idles between batches, so long ones are faster.
	ChunkMessages = 4 * AtomicMessages
	// ChunkBytes bounds a chunk's size, with headers.
	ChunkBytes = 8 << 20
	// smallBytes is the size up to which a chunk needs no slot.
	smallBytes = 128 << 10
	// headerRoom holds every header but for the cursor's and the routing's text, those of atomic batches included.
	headerRoom = 768
	// recordBytes is what a server's file store adds to a message's subject, headers and payload.
	recordBytes = 34
)

// Chunk is a run of one step's messages that may be in flight at once.
type Chunk struct {
	// Step is the place before the step's first event, and Base the sequence before its first message.
	Step change.Cursor
	Base uint64
	// First is the sequence of the chunk's first message.
	First    uint64
	messages []message
	payloads []byte
	// freeSlot is set once the chunk may be larger than smallBytes.
	freeSlot func()
}

type message struct {
	subject, contentType, moved string
	routing, event, continues   string
	fragment                    subject.Fragment
	// delivered and done make the message's cursor.
	delivered   int64
	done, keyed bool
	key         uint64
	start, end  int
}

// Sharing chunks lets a table that is idle hold no buffer.
var chunks = sync.Pool{New: func() any { return new(Chunk) }}

// fullLists are for chunks that have a slot. Many tables with a small chunk each would otherwise come to hold one apiece.
var fullLists = sync.Pool{New: func() any { return new([ChunkMessages]message) }}

// Release ends the use of the chunk.
func (c *Chunk) Release() {
	if buffer.Put(c.payloads); c.freeSlot != nil {
		c.freeSlot()
		fullLists.Put((*[ChunkMessages]message)(c.messages[:ChunkMessages]))
		c.messages = nil
	}
	*c = Chunk{messages: c.messages[:0]}
	chunks.Put(c)
}

// HasSlot reports whether the chunk took a slot to grow large.
func (c *Chunk) HasSlot() bool { return c.freeSlot != nil }

// growTo reports whether the chunk may have a size. Once it is large, it makes room for the bytes that it is likely to get.
func (c *Chunk) growTo(size, likely int, takeSlot func() (end func(), ok bool)) (ok bool) {
	if size > smallBytes && size <= ChunkBytes && c.freeSlot == nil && takeSlot != nil {
		if c.freeSlot, ok = takeSlot(); ok {
			c.messages = append(fullLists.Get().(*[ChunkMessages]message)[:0], c.messages...)
			c.reserve(likely)
		}
		return ok
	}
	return size <= ChunkBytes
}

func (c *Chunk) add(m message, payload []byte) {
	m.start, m.end = len(c.payloads), len(c.payloads)+len(payload)
	c.reserve(m.end)
	c.messages, c.payloads = append(c.messages, m), append(c.payloads, payload...)
}

func (c *Chunk) reserve(bytes int) {
	if bytes > cap(c.payloads) {
		grown := append(buffer.Get(bytes)[:0], c.payloads...)
		buffer.Put(c.payloads)
		c.payloads = grown
	}
}

// Len returns the number of messages.
func (c *Chunk) Len() int { return len(c.messages) }

// Bytes returns the size of the payloads.
func (c *Chunk) Bytes() int { return len(c.payloads) }

// Last returns the sequence of the last message.
func (c *Chunk) Last() uint64 { return c.First + uint64(c.Len()) - 1 }

// Cursor returns the cursor of the last message. It is done if the step ends there.
func (c *Chunk) Cursor() change.Cursor {
	cursor, last := c.Step, c.messages[c.Len()-1]
	cursor.Delivered, cursor.Done = last.delivered, last.done
	return cursor
}

// Messages yields messages [from, to) with their positions. It is the same value each time,
// so a header that the caller sets stays until the caller deletes it.
func (c *Chunk) Messages(from, to int) iter.Seq2[int, *nats.Msg] {
	return func(yield func(int, *nats.Msg) bool) {
		msg := &nats.Msg{Header: make(nats.Header, 12)}
		SetHeader(msg.Header, subject.HeaderSnapshot, c.Step.To.String())
		SetHeader(msg.Header, subject.HeaderStep, strconv.FormatUint(c.Base+1, 10))
		stamper := c.Step.Stamper()
		var scratch []byte
		for i := from; i < to; i++ {
			m := &c.messages[i]
			scratch = strconv.AppendUint(scratch[:0], c.First+uint64(i)-c.Base-1, 10)
			indexEnd := len(scratch)
			scratch = stamper.Append(scratch, m.delivered, m.done)
			cursorEnd := len(scratch)
			if m.keyed {
				var key [8]byte
				binary.BigEndian.PutUint64(key[:], m.key)
				scratch = hex.AppendEncode(scratch, key[:])
			}
			text := string(scratch)
			SetHeader(msg.Header, subject.HeaderIndex, text[:indexEnd])
			SetHeader(msg.Header, subject.HeaderCursor, text[indexEnd:cursorEnd])
			SetHeader(msg.Header, subject.HeaderKey, text[cursorEnd:])
			SetHeader(msg.Header, subject.HeaderContentType, m.contentType)
			SetHeader(msg.Header, subject.HeaderFragment, m.fragment.String())
			SetHeader(msg.Header, subject.HeaderMoved, m.moved)
			SetHeader(msg.Header, subject.HeaderRouting, m.routing)
			SetHeader(msg.Header, subject.HeaderEvent, m.event)
			SetHeader(msg.Header, subject.HeaderContinues, m.continues)
			msg.Subject, msg.Data = m.subject, c.payloads[m.start:m.end]
			if !yield(i, msg) {
				return
			}
		}
	}
}

// SetHeader sets a header without allocating if it is there, and deletes it for an empty value.
func SetHeader(header nats.Header, name, value string) {
	if value == "" {
		delete(header, name)
	} else if values := header[name]; values != nil {
		values[0] = value
	} else {
		header[name] = []string{value}
	}
}
