package natsgate

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/feedd/feedd/server/served/nudge"
)

const (
	// maxLine is the server's own limit on an operation's first line.
	maxLine = 4096
	// maxRequest bounds what a client sends in one message. Nudges are the largest.
	maxRequest = nudge.MaxBytes
	// maxDelivery is the most that the server ever holds for one client.
	maxDelivery = 64 << 20
	bufferSize  = 32 << 10
	// writeTimeout is how long a client may leave its socket full.
	writeTimeout = 30 * time.Second
)

// protocolError ends a connection. Its text is the server's for the same fault, which client libraries know.
type protocolError string

func (e protocolError) Error() string { return string(e) }

const (
	errMalformed protocolError = "Unknown Protocol Operation"
	errLongLine  protocolError = "Maximum Control Line Exceeded"
	errTooLarge  protocolError = "Maximum Payload Violation"
)

// operation is one unit of the protocol, in either direction.
type operation struct {
	verb string
	// args lack a message's sizes. For -ERR and INFO they are not split.
	args            []string
	header, payload []byte
}

// readLine returns a line's verb in capitals, and the rest, which is good until the next read.
func readLine(r *bufio.Reader) (verb string, rest []byte, err error) {
	line, err := r.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return "", nil, errLongLine
	} else if err != nil {
		return "", nil, err
	}
	line = bytes.TrimRight(line, "\r\n")
	if end := bytes.IndexAny(line, " \t"); end >= 0 {
		line, rest = line[:end], line[end+1:]
	}
	return strings.ToUpper(string(line)), rest, nil
}

// parser reads operations.
type parser struct {
	reader *bufio.Reader
	limit  int
	body   []byte
}

// next returns an operation whose header and payload are good until the next call. No argument holds a blank or a control character.
func (p *parser) next() (operation, error) {
	verb, rest, err := readLine(p.reader)
	if err != nil || verb == "-ERR" || verb == "INFO" {
		return operation{verb: verb, args: []string{string(rest)}}, err
	}
	op := operation{verb: verb, args: strings.FieldsFunc(string(rest), isSeparator)}
	switch verb {
	case "PUB", "MSG":
		err = p.readBody(&op, 1)
	case "HPUB", "HMSG":
		op.verb = verb[1:]
		err = p.readBody(&op, 2)
	}
	return op, err
}

func isSeparator(r rune) bool { return r <= ' ' }

// readBody takes the size of the whole from the last argument, and if there are two sizes the header's from the one before.
func (p *parser) readBody(op *operation, sizes int) error {
	first := len(op.args) - sizes
	if first < 1 {
		return errMalformed
	}
	total, totalErr := strconv.Atoi(op.args[len(op.args)-1])
	header, headerErr := 0, error(nil)
	if sizes == 2 {
		header, headerErr = strconv.Atoi(op.args[first])
	}
	switch {
	case totalErr != nil || headerErr != nil || header < 0 || header > total:
		return errMalformed
	case total > p.limit:
		return errTooLarge
	}
	// A buffer that one large message has grown is not kept for small ones.
	if size := total + len("\r\n"); cap(p.body) < size || cap(p.body) > 2*max(size, bufferSize) {
		p.body = make([]byte, size+size/4)
	}
	body := p.body[:total+len("\r\n")]
	if _, err := io.ReadFull(p.reader, body); err != nil {
		return err
	}
	if string(body[total:]) != "\r\n" {
		return errMalformed
	}
	op.args, op.header, op.payload = op.args[:first], body[:header], body[header:total]
	return nil
}

// outbox writes operations whole, from any goroutine.
type outbox struct {
	mu     sync.Mutex
	writer *bufio.Writer
}

func newOutbox(conn net.Conn) *outbox {
	return &outbox{writer: bufio.NewWriterSize(impatient{conn}, bufferSize)}
}

// put leaves out empty arguments, which is how a message lacks a reply subject. An error shows at the next flush.
func (o *outbox) put(op operation) {
	o.mu.Lock()
	defer o.mu.Unlock()
	line := o.writer.AvailableBuffer()
	if len(op.header) > 0 {
		line = append(line, 'H')
	}
	line = append(line, op.verb...)
	for _, arg := range op.args {
		if arg != "" {
			line = append(append(line, ' '), arg...)
		}
	}
	if op.verb != "PUB" && op.verb != "MSG" {
		_, _ = o.writer.Write(append(line, "\r\n"...))
		return
	}
	if len(op.header) > 0 {
		line = strconv.AppendInt(append(line, ' '), int64(len(op.header)), 10)
	}
	line = strconv.AppendInt(append(line, ' '), int64(len(op.header)+len(op.payload)), 10)
	_, _ = o.writer.Write(append(line, "\r\n"...))
	_, _ = o.writer.Write(op.header)
	_, _ = o.writer.Write(op.payload)
	_, _ = o.writer.WriteString("\r\n")
}

// complain sends an -ERR at once.
func (o *outbox) complain(format string, args ...any) error {
	o.put(operation{verb: "-ERR", args: []string{"'" + fmt.Sprintf(format, args...) + "'"}})
	return o.flush()
}

func (o *outbox) flush() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.writer.Flush()
}

// impatient gives each write a deadline.
type impatient struct{ net.Conn }

func (c impatient) Write(data []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(writeTimeout))
	return c.Conn.Write(data)
}

// Write sends bytes as they are, and at once.
func (o *outbox) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, _ = o.writer.Write(data)
	return len(data), o.writer.Flush()
}
