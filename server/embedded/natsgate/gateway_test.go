package natsgate

import (
	"log/slog"
	"net"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/internal/access/auth"
	"github.com/feedd/feedd/server/embedded/natsserver"
)

// tapped hands a test each connection that the gateway makes to the server.
type tapped struct {
	server *natsserver.Server
	conns  chan net.Conn
}

func (t tapped) InProcessConn() (net.Conn, error) {
	conn, err := t.server.InProcessConn()
	t.conns <- conn
	return conn, err
}

func TestTheGatewayOutlivesItsOwnConnection(t *testing.T) {
	logger := slog.New(slog.DiscardHandler)
	running, err := natsserver.Start(natsserver.Options{Dir: t.TempDir(), Unlistening: true, Logger: logger})
	require.NoError(t, err)
	defer running.Close()
	keyring, err := auth.Load([]auth.Token{{Name: "reader", Secret: "secret", Tables: []string{"*"}}})
	require.NoError(t, err)
	listener, err := natsserver.Listen("127.0.0.1:0")
	require.NoError(t, err)
	tap := tapped{running, make(chan net.Conn, 8)}
	gateway, err := Start(listener, Options{Server: tap, Keyring: keyring, Logger: logger})
	require.NoError(t, err)
	defer gateway.Close()

	changed := gateway.control.StatusChanged(nats.CONNECTED, nats.CLOSED)
	<-tap.conns // That one brought the greeting.
	require.NoError(t, (<-tap.conns).Close())
	require.Equal(t, nats.CONNECTED, <-changed)

	client, err := nats.Connect(listener.Addr().String(), nats.Token("secret"), nats.Timeout(requestTimeout))
	require.NoError(t, err)
	defer client.Close()
	answer, err := client.Request(apiPrefix+"STREAM.NAMES", nil, requestTimeout)
	require.NoError(t, err)
	require.Contains(t, string(answer.Data), `"total":0`)
}
