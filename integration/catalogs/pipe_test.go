//go:build servers

package catalogs

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/client/natsfeed"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/internal/wire/subject"
)

// wholePipe rebuilds a table from gRPC and from NATS, while feedd is killed and commits go on without it.
func (s suite) wholePipe(t *testing.T) {
	const name = "pipe.orders"
	first := s.python.create(t, name, 1, 2, 2, 3)
	args := []string{name, "--catalog", s.reader["uri"], "--poll", "100ms", "--key", "id"}
	for key, value := range s.reader {
		if key != "uri" {
			args = append(args, "--property", key+"="+value)
		}
	}
	server := rig.Serve(t, args...)
	conn, err := nats.Connect(server.NATS, nats.MaxReconnects(-1))
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	server.Await(t, func() error {
		_, err := subject.FindStream(t.Context(), js, subject.DefaultPrefix, name)
		return err
	})
	replicas := []*replica{subscribe(t, server, client.Request{Table: name}), replicate(t, natsfeed.Subscribe(js, natsfeed.Request{Table: name}).Events)}
	expect := func(kind change.StepKind, states ...state) {
		for _, one := range replicas {
			one.expect(t, kind, states...)
		}
	}
	expect(change.StepBackfill, first)
	expect(change.StepCommit, s.python.append(t, name, 4, 5), s.python.do(t, "delete", name, "id = 2"))

	inFlight := s.python.append(t, name, 6)
	server.Kill()
	missed := []state{inFlight, s.python.do(t, "delete", name, "id = 1 or id = 5"), s.python.append(t, name, 7, 8)}
	server.Restart(t)
	expect(change.StepCommit, missed...)
	expect(change.StepCommit, s.python.do(t, "delete", name, "id > 0"), s.python.append(t, name, 9))
}
