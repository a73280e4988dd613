package server_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/server"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/status"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

const patience = time.Minute

// site is a warehouse of folders, and a server for it.
type site struct {
	*server.Server
	t   *testing.T
	dir string

	mu   sync.Mutex
	logs bytes.Buffer
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return &site{t: t, dir: t.TempDir()}
}

func (s *site) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logs.Write(line)
}

func (s *site) logged() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logs.String()
}

// table creates db.NAME with the rows 1 to n.
func (s *site) table(name string, n int) *tw.Writer {
	w := tw.NewIn(s.t, filepath.Join(s.dir, "warehouse", "db", name), tw.Options{Columns: "n int, note string"})
	w.Append(numbered(1, n)...)
	return w
}

func numbered(from, to int) (rows []tw.Row) {
	for n := from; n <= to; n++ {
		rows = append(rows, tw.Row{"n": n})
	}
	return rows
}

func (s *site) settings(text string) config.Config {
	s.t.Helper()
	path := filepath.Join(s.dir, "feedd.yaml")
	require.NoError(s.t, os.WriteFile(path, fmt.Appendf(nil, "catalog: %[1]s/warehouse\ndata_dir: %[1]s/data\n%[2]s", s.dir, text), 0o600))
	settings, err := config.Load(path, nil)
	require.NoError(s.t, err)
	settings.GRPC.Addr, settings.HTTP.Addr, settings.NATS.Addr = "127.0.0.1:0", "127.0.0.1:0", "127.0.0.1:0"
	return settings
}

func (s *site) start(text string) {
	s.t.Helper()
	s.startWith(s.settings(text))
}

func (s *site) startWith(settings config.Config) {
	s.t.Helper()
	var err error
	s.Server, err = server.Start(s.t.Context(), settings, slog.New(slog.NewTextHandler(s, &slog.HandlerOptions{Level: slog.LevelDebug})))
	require.NoError(s.t, err)
	s.t.Cleanup(s.Close)
}

// request takes headers as pairs of name and value.
func (s *site) request(method, path, body string, headers ...string) (int, string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.Addresses().HTTP+path, strings.NewReader(body))
	require.NoError(s.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, string(answer)
}

func (s *site) post(path string) {
	s.t.Helper()
	code, body := s.request(http.MethodPost, path, "")
	require.Less(s.t, code, 300, body)
}

func (s *site) eventually(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); <-time.After(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			_, report := s.request(http.MethodGet, "/v1/status", "")
			s.t.Fatalf("never: %s\n%s\n%s", what, report, s.logged())
		}
	}
}

// await returns the table's status once it is as wanted.
func (s *site) await(name, what string, wanted func(status.Table) bool) (described status.Table) {
	s.t.Helper()
	s.eventually(name+" "+what, func() bool {
		described = status.Table{}
		code, body := s.request(http.MethodGet, "/v1/tables/"+name, "")
		return code == http.StatusOK && json.Unmarshal([]byte(body), &described) == nil && wanted(described)
	})
	return described
}

// published waits until the table's publisher has had the snapshot.
func (s *site) published(name string, snapshot int64) status.Table {
	s.t.Helper()
	return s.await(name, "is published", func(t status.Table) bool {
		return len(t.Readers) > 0 && t.Readers[0].Snapshot == fmt.Sprint(snapshot) && t.Readers[0].LagCommits == 0
	})
}

type subscriber struct {
	t    *testing.T
	next func() (change.Event, error, bool)
}

func (s *site) dial() *client.Client {
	c, err := client.Dial(s.Addresses().GRPC, client.Options{})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = c.Close() })
	return c
}

func (s *site) subscribe(request client.Request) subscriber {
	next, stop := iter.Pull2(s.dial().Subscribe(request).Events(s.t.Context()))
	s.t.Cleanup(stop)
	return subscriber{s.t, next}
}

// step returns the next commit event.
func (s subscriber) step() (change.Event, error) {
	for {
		if event, err, more := s.next(); err != nil || !more || event.Op == change.OpCommit {
			return event, err
		}
	}
}

func (s subscriber) gets(kind change.StepKind, rows int64) {
	s.t.Helper()
	event, err := s.step()
	require.NoError(s.t, err)
	require.Equal(s.t, kind, event.Step.Kind())
	require.Equal(s.t, rows, event.Counts.Rows())
}
