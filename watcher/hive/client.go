package hive

import (
	"bufio"
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/internal/text/property"
)

const (
	defaultPort    = "9083"
	maxConnections = 4
	connectTimeout = 10 * time.Second
)

// client calls a metastore over a few kept connections, and moves on to its next address when one fails.
type client struct {
	name      string
	addresses []string
	preferred atomic.Int64
	// user is the name and then the groups that each connection announces.
	user []string
	// slots has one element for each connection that may be made, and that is nil until it is.
	slots  chan *connection
	closed atomic.Bool
}

type connection struct {
	net.Conn
	in       *bufio.Reader
	sequence int32
}

// refusal is an exception that a method declares. Its meaning is by field ID.
type refusal struct {
	field   int16
	message string
}

func (r *refusal) Error() string { return r.message }

func newClient(properties property.Map) (*client, error) {
	if properties.True("hive.kerberos-authentication") || properties.True("hive.metastore.sasl.enabled") || properties.True("hive.metastore.use.SSL") {
		return nil, change.Errorf(change.Unsupported, "a Hive metastore behind Kerberos, SASL or TLS is not supported: use its Iceberg REST endpoint, or a plain Thrift port")
	}
	c := &client{slots: make(chan *connection, maxConnections)}
	for uri := range strings.SplitSeq(properties.First("uri", "hive.metastore.uris"), ",") {
		address, err := url.Parse(strings.TrimSpace(uri))
		if err != nil || address.Scheme != "thrift" || address.Hostname() == "" {
			return nil, change.Errorf(change.InvalidArgument, "a Hive metastore needs a uri such as thrift://HOST:9083, not %q", redact.URI(uri))
		}
		if address.Port() == "" {
			address.Host = net.JoinHostPort(address.Hostname(), defaultPort)
		}
		c.addresses = append(c.addresses, address.Host)
	}
	c.name = "the Hive metastore at " + strings.Join(c.addresses, ", ")
	if ugi := properties.First("ugi"); ugi != "" {
		c.user = strings.FieldsFunc(ugi, func(r rune) bool { return r == ':' || r == ',' })
	}
	for range maxConnections {
		c.slots <- nil
	}
	return c, nil
}

func (c *client) close() {
	c.closed.Store(true)
	for range len(c.slots) {
		select {
		case conn := <-c.slots:
			c.release(conn)
		default:
		}
	}
}

func (c *client) release(conn *connection) {
	if conn != nil && c.closed.Load() {
		_ = conn.Close()
		conn = nil
	}
	c.slots <- conn
}

// read is call for a method that is safe to repeat, as it must be when the server has dropped an idle connection.
func (c *client) read(ctx context.Context, method string, arguments ...value) (value, error) {
	return c.send(ctx, true, method, arguments)
}

// call returns a method's result. An exception that it declares is a [*refusal] within the error.
func (c *client) call(ctx context.Context, method string, arguments ...value) (value, error) {
	return c.send(ctx, false, method, arguments)
}

func (c *client) send(ctx context.Context, repeatable bool, method string, arguments []value) (value, error) {
	var conn *connection
	select {
	case conn = <-c.slots:
		defer func() { c.release(conn) }()
	case <-ctx.Done():
		return value{}, ctx.Err()
	}
	for {
		kept := conn != nil
		var err error
		if !kept {
			if conn, err = c.connect(ctx); err != nil {
				return value{}, c.unreachable(ctx, err)
			}
		}
		answer, err := conn.exchange(ctx, method, arguments)
		if err == nil {
			return c.result(method, answer)
		}
		_ = conn.Close()
		if conn = nil; !kept {
			c.preferred.Add(1)
		}
		if !kept || !repeatable || ctx.Err() != nil {
			return value{}, c.unreachable(ctx, err)
		}
	}
}

func (c *client) connect(ctx context.Context) (conn *connection, err error) {
	for range c.addresses {
		at := c.preferred.Load()
		if conn, err = c.dial(ctx, c.addresses[at%int64(len(c.addresses))]); err == nil {
			break
		}
		c.preferred.CompareAndSwap(at, at+1)
	}
	return conn, err
}

func (c *client) dial(ctx context.Context, address string) (*connection, error) {
	socket, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	conn := &connection{Conn: socket, in: bufio.NewReader(socket)}
	if len(c.user) > 0 {
		if _, err := conn.exchange(ctx, "set_ugi", []value{text(c.user[0]).as(1), texts(c.user[1:]).as(2)}); err != nil {
			_ = conn.Close()
			return nil, err
		}
	}
	return conn, nil
}

func (c *connection) exchange(ctx context.Context, method string, arguments []value) (answer message, err error) {
	stop := context.AfterFunc(ctx, func() { _ = c.Close() })
	defer func() {
		if !stop() {
			err = ctx.Err()
		}
	}()
	c.sequence++
	if _, err := c.Write(appendMessage(nil, messageCall, method, c.sequence, record(arguments...))); err != nil {
		return answer, err
	}
	if answer, err = readMessage(c.in); err == nil && (answer.kind == messageCall || answer.sequence != c.sequence) {
		err = errNotThrift
	}
	return answer, err
}

// unknownMethod is the type of Thrift's exception for one.
const unknownMethod = 1

func (c *client) result(method string, answer message) (value, error) {
	thrown := answer.body
	if answer.kind == messageReply {
		if len(thrown.items) == 0 || thrown.items[0].id == 0 {
			return answer.body.field(0), nil
		}
		thrown = thrown.items[0]
	} else if thrown.field(2).number == unknownMethod {
		return value{}, change.Errorf(change.Unsupported, "%s has no method %s: feedd needs Hive 2.3 or later", c.name, method)
	}
	cause := &refusal{field: thrown.id, message: redact.Secrets{}.Quote(thrown.field(1).text)}
	if said := strings.ToLower(cause.message); strings.Contains(said, "permission denied") || strings.Contains(said, "accesscontrol") {
		return value{}, change.Errorf(change.Denied, "%s refused %s (%s): grant that permission to the user in ugi", c.name, method, cause.message)
	}
	return value{}, change.Errorf(change.Unavailable, "%s failed in %s (%w)", c.name, method, cause)
}

func (c *client) unreachable(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	return change.Errorf(change.Unavailable, "%s cannot be reached (%s): check that it runs, and speaks plain Thrift without SASL or TLS", c.name, err.Error())
}

// threw reports whether a method ended in the exception that it declares under that field ID.
func threw(err error, field int16) bool {
	thrown, ok := errors.AsType[*refusal](err)
	return ok && thrown.field == field
}
