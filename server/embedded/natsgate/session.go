package natsgate

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/feedd/feedd/internal/access/auth"
	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/internal/wire/subject"
)

// session is one client's connection, and the one to the server that stands for it.
type session struct {
	gateway            *Gateway
	socket             net.Conn
	fromClient         *bufio.Reader
	toClient, toServer *outbox
	// home starts the server's name for each of the token's inboxes.
	home    string
	verbose bool
	// byName holds the tables of streams, for the client's operations, and byStem those of subjects, for the server's.
	byName, byStem map[string]string

	mu     sync.Mutex
	digest auth.Digest
	grant  *auth.Grant
	// used are the tables that the client has been let at.
	used map[string]bool
}

// run returns why the connection ended.
func (s *session) run() error {
	asked, err := s.greet()
	if err != nil {
		return err
	}
	grant := s.gateway.admit(s, asked.Token)
	if grant == nil {
		return errors.Join(errNoToken, s.toClient.complain("Authorization Violation"))
	}
	conn, fromServer, _, err := dial(s.gateway.options)
	if err != nil {
		return err
	}
	s.toServer, s.home, s.verbose = newOutbox(conn), "_INBOX_of."+subject.Escape(grant.Name)+".", asked.Verbose
	s.byName, s.byStem = map[string]string{}, map[string]string{}
	up := func() error { return s.relay(&parser{reader: s.fromClient, limit: maxRequest}, s.request, s.toServer) }
	down := func() error { return s.relay(&parser{reader: fromServer, limit: maxDelivery}, s.deliver, s.toClient) }
	if grant.UnrestrictedNATS {
		up, down = func() error { return pass(s.fromClient, s.toServer) }, func() error { return pass(fromServer, s.toClient) }
	} else {
		// The server would confirm the gateway's operations, which are not the client's one for one.
		// Echo brings back the answers that the gateway makes.
		asked.Verbose, asked.Echo = false, true
		s.confirm()
	}
	asked.Token = ""
	text, _ := json.Marshal(asked) // It is only text and flags.
	s.toServer.put(operation{verb: "CONNECT", args: []string{string(text)}})
	if err := s.toServer.flush(); err != nil {
		return errors.Join(err, conn.Close())
	}
	ended := make(chan error, 2)
	go func() { ended <- up() }()
	go func() { ended <- down() }()
	err = <-ended
	s.cut()
	_ = conn.Close()
	<-ended
	return err
}

// relay hands each operation to handle, and flushes what that has put in out before it waits for more.
func (s *session) relay(in *parser, handle func(operation) error, out *outbox) (err error) {
	defer panics.Recover(&err)
	for err == nil {
		var op operation
		if op, err = in.next(); err == nil {
			err = handle(op)
		}
		if err == nil && in.reader.Buffered() == 0 {
			err = out.flush()
		}
	}
	if fault, ok := errors.AsType[protocolError](err); ok {
		_ = s.toClient.complain("%s", fault)
	}
	return err
}

// pass copies bytes without looking at them.
func pass(in *bufio.Reader, out *outbox) error {
	_, err := io.Copy(out, in)
	return err
}

// confirm answers an operation of a client that has asked for that.
func (s *session) confirm() {
	if s.verbose {
		s.toClient.put(operation{verb: "+OK"})
		_ = s.toClient.flush() // The relay to the client meets the same error.
	}
}

func (s *session) cut() { _ = s.socket.Close() }

func (s *session) currentGrant() *auth.Grant {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.grant
}

// use reports whether the client may read the table, and remembers that it has. Nobody may read "", which stands for no table.
func (s *session) use(table string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.used[table] && table != "" && s.grant.Reads(table) {
		s.used[table] = true
	}
	return s.used[table]
}

// regrant reports whether the session can go on under the new tokens.
func (s *session) regrant(keyring *auth.Keyring) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.grant == nil {
		return true
	}
	fresh := keyring.Find(s.digest)
	if fresh == nil || fresh.Name != s.grant.Name || fresh.UnrestrictedNATS != s.grant.UnrestrictedNATS {
		return false
	}
	s.grant = fresh
	for table := range s.used {
		if !fresh.Reads(table) {
			return false
		}
	}
	return true
}
