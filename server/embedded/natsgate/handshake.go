package natsgate

import (
	"bufio"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// handshakeTimeout is how long a client has for TLS and its token.
const handshakeTimeout = 10 * time.Second

var errNoToken = errors.New("its token is missing or wrong")

// hello is the part of a client's CONNECT that the server gets to see.
type hello struct {
	Token        string `json:"auth_token,omitempty"`
	Verbose      bool   `json:"verbose"`
	Pedantic     bool   `json:"pedantic"`
	Echo         bool   `json:"echo"`
	Headers      bool   `json:"headers"`
	NoResponders bool   `json:"no_responders"`
	Protocol     int    `json:"protocol"`
	Name         string `json:"name"`
}

// describe makes an INFO of the server tell of the gateway's listener, and not of the connection inside the process.
func (g *Gateway) describe(text []byte) (operation, error) {
	var info server.Info
	if err := json.Unmarshal(text, &info); err != nil {
		return operation{}, err
	}
	addr, config := g.listener.Addr().(*net.TCPAddr), g.options.TLS
	info.Host, info.Port, info.CID, info.ClientIP = addr.IP.String(), addr.Port, 0, ""
	info.AuthRequired, info.TLSRequired = true, config != nil
	info.TLSVerify = config != nil && config.ClientAuth == tls.RequireAndVerifyClientCert
	text, err := json.Marshal(info)
	return operation{verb: "INFO", args: []string{string(text)}}, err
}

// learnGreeting asks the server once, so that a client without a token never reaches it.
func (g *Gateway) learnGreeting() error {
	conn, _, text, err := dial(g.options)
	if err != nil {
		return err
	}
	_ = conn.Close()
	info, err := g.describe(text)
	if err == nil {
		g.greeting = fmt.Appendf(nil, "INFO %s\r\n", info.args[0])
	}
	return err
}

// dial connects to the server, and reads its INFO.
func dial(options Options) (net.Conn, *bufio.Reader, []byte, error) {
	conn, err := options.Server.InProcessConn()
	if err != nil {
		return nil, nil, nil, err
	}
	reader := bufio.NewReaderSize(conn, bufferSize)
	_, info, err := readLine(reader)
	if err != nil {
		return nil, nil, nil, errors.Join(err, conn.Close())
	}
	return conn, reader, info, nil
}

// greet speaks with the client up to and including its CONNECT.
func (s *session) greet() (hello, error) {
	asked, conn := hello{Echo: true, Verbose: true}, s.socket
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	defer func() { _ = s.socket.SetDeadline(time.Time{}) }()
	if _, err := conn.Write(s.gateway.greeting); err != nil {
		return asked, err
	}
	if config := s.gateway.options.TLS; config != nil {
		conn = tls.Server(conn, config)
	}
	s.fromClient, s.toClient = bufio.NewReaderSize(conn, maxLine), newOutbox(conn)
	verb, rest, err := readLine(s.fromClient)
	if err == nil && (verb != "CONNECT" || json.Unmarshal(rest, &asked) != nil) {
		asked.Token = ""
	}
	return asked, err
}
