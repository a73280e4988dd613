package sinks_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/sinks"
	"github.com/feedd/feedd/testkit/cases"
	"github.com/feedd/feedd/testkit/sinktest"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

const secret = "sixteen bytes or more"

// receiver takes each key once, and checks what the manual promises of every request.
type receiver struct {
	*sinktest.Bench
	mu sync.Mutex
	// refuse may return a status to answer with, in place of taking the batch.
	refuse            func(body []byte) int
	lastKey, lastBody string
	keys              map[string]bool
	lines             []byte
	sequences         []int
	repeats           int
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{keys: map[string]bool{}, refuse: func([]byte) int { return 0 }}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		body, _ := io.ReadAll(request.Body)
		key, mac := request.Header.Get("Webhook-Id"), hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(key + "." + request.Header.Get("Webhook-Timestamp") + "." + string(body)))
		assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), request.Header.Get("Webhook-Signature"))
		assert.Equal(t, key, request.Header.Get("Idempotency-Key"))
		assert.Equal(t, "Bearer token", request.Header.Get("Authorization"))
		assert.Equal(t, "/hunter2", request.URL.Path)
		if status := r.refuse(body); status != 0 {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			return
		}
		if r.keys[key] {
			r.repeats++
			assert.Equal(t, r.lastKey, key)
			assert.Equal(t, r.lastBody, string(body))
			return
		}
		r.keys[key], r.lastKey, r.lastBody = true, key, string(body)
		var batch struct {
			Sequence int
			Events   []json.RawMessage
		}
		assert.NoError(t, json.Unmarshal(body, &batch))
		r.sequences = append(r.sequences, batch.Sequence)
		for _, event := range batch.Events {
			r.lines = append(append(r.lines, event...), '\n')
		}
	}))
	t.Cleanup(server.Close)
	r.Bench = sinktest.New(t, sinks.Config{
		Type: "webhook", URL: server.URL + "/hunter2", From: "earliest", Headers: map[string]string{"authorization": "Bearer token"},
		Secret: "whsec_" + base64.StdEncoding.EncodeToString([]byte(secret)),
	})
	return r
}

func (r *receiver) received() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return string(r.lines)
}

func TestBatchesComeInOrderAndRepeatOnlyWithTheirKey(t *testing.T) {
	version := cases.Load(t, "rollback").Table(t)
	repeats := 0
	for seed, format := range []encoding.Format{encoding.JSONL, encoding.Debezium, encoding.JSONL, encoding.Debezium} {
		r := newReceiver(t)
		r.Store, r.Config.Format = sinktest.Crashing(r.Store, uint64(seed)), format
		err := sinktest.ErrCrash
		for run := 0; errors.Is(err, sinktest.ErrCrash); run++ {
			r.Config.BatchRows = 1 + run%3
			err = r.Run(version)
		}
		require.NoError(t, err)
		want, _ := r.Feed(version, feed.Options{}, format)
		assert.Equal(t, string(want), r.received())
		repeats += r.repeats
	}
	assert.Positive(t, repeats, "no crash came between a request and its checkpoint")
}

// crashAfterRequest ends the next run once the receiver has taken a batch, before the sink can note that.
func (r *receiver) crashAfterRequest(t *testing.T, w *tw.Writer) {
	store, before := r.Store, r.received()
	r.Store = hooked{store, func(checkpoint.Record) error {
		if r.received() != before {
			return sinktest.ErrCrash
		}
		return nil
	}}
	require.ErrorIs(t, r.Run(sinktest.Version(t, w)), sinktest.ErrCrash)
	r.Store = store
}

func (r *receiver) requireExact(t *testing.T, w *tw.Writer) {
	t.Helper()
	require.NoError(t, r.Run(sinktest.Version(t, w)))
	want, schema := r.Rows(sinktest.Version(t, w))
	require.Equal(t, want, sinktest.Replay(t, schema, []byte(r.received())))
}

func TestAStepInDoubtUnderAnotherFilterIsCuredByTheCommandThatItNames(t *testing.T) {
	w, r := tw.New(t, tw.Options{Columns: "id int"}), newReceiver(t)
	w.Append(tw.Row{"id": 1})
	r.requireExact(t, w)
	w.Append(tw.Row{"id": 2})
	r.crashAfterRequest(t, w)
	r.Config.Filter = "id > 1"
	require.ErrorContains(t, r.Run(sinktest.Version(t, w)), "`feedd checkpoint reset ")
	require.NoError(t, journal.Reset(t.Context(), r.Store, sinks.CheckpointKey(sinktest.TableName, r.Config.Name)))
	r.requireExact(t, w)
}

// Nessie's history calls a compaction an overwrite once its parent has been collected.
func TestABatchInDoubtKeepsItsOperation(t *testing.T) {
	w, r := tw.New(t, tw.Options{Columns: "id int"}), newReceiver(t)
	w.Append(tw.Row{"id": 1})
	r.crashAfterRequest(t, w)
	version := sinktest.Version(t, w)
	version.Snapshots()[0].Operation = "overwrite"
	require.NoError(t, r.Run(version))
	require.Equal(t, 1, r.repeats)
}

func TestRefusalsAreRetriedAndRedirectsNotFollowed(t *testing.T) {
	w, r := tw.New(t, tw.Options{Columns: "id int"}), newReceiver(t)
	w.Append(tw.Row{"id": 1})
	statuses := []int{http.StatusServiceUnavailable, http.StatusFound, 0}
	r.refuse = func([]byte) (status int) {
		status, statuses = statuses[0], statuses[1:]
		return status
	}
	var reported []error
	job := r.Job(sinktest.Version(t, w))
	job.Observe = func(status delivery.Status) { reported = append(reported, status.Retrying) }
	var log strings.Builder
	job.Logger = slog.New(slog.NewTextHandler(&log, nil))
	require.NoError(t, sinks.Run(t.Context(), job))
	assert.Regexp(t, `(?s)trying again.*working again`, log.String())
	require.Len(t, reported, 3)
	assert.ErrorContains(t, reported[0], "503 Service Unavailable")
	assert.ErrorContains(t, reported[1], "302 Found")
	assert.NoError(t, reported[2])
	r.requireExact(t, w)
}

func TestABatchThatIsTooLargeCanBeCutAnew(t *testing.T) {
	w, r := tw.New(t, tw.Options{Columns: "id int"}), newReceiver(t)
	w.Append(make([]tw.Row, 30)...)
	r.refuse = func(body []byte) int {
		if len(body) > 3000 {
			return http.StatusRequestEntityTooLarge
		}
		return 0
	}
	assert.ErrorContains(t, r.Run(sinktest.Version(t, w)), "lower batch_size")
	r.Config.BatchSize = 2000
	r.requireExact(t, w)
}

func TestErrorsHoldNoSecret(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int"})
	w.Append(tw.Row{"id": 1})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	address := "user:hunter2@" + server.Listener.Addr().String()
	for _, config := range []sinks.Config{
		{Type: "webhook", URL: "http://" + address + "/hunter2?token=hunter2", Secret: secret},
		{Type: "sql", URL: "postgres://" + address + "/db?connect_timeout=1&sslmode=disable"},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		job := sinktest.New(t, config).Job(sinktest.Version(t, w))
		job.Observe = func(status delivery.Status) {
			assert.NotContains(t, status.Retrying.Error(), "hunter2")
			cancel()
		}
		assert.ErrorIs(t, sinks.Run(ctx, job), context.Canceled)
	}
}

func TestAnOlderCheckpointRepeatsKeysOnlyWhileItRepeatsBatches(t *testing.T) {
	w, r := tw.New(t, tw.Options{Columns: "id int"}), newReceiver(t)
	first := w.Append(tw.Row{"id": 1})
	r.requireExact(t, w)
	restore := backUp(t, r.Bench)
	second := w.Append(tw.Row{"id": 2})
	r.requireExact(t, w)
	restore()
	r.requireExact(t, w)
	require.Equal(t, 1, r.repeats)

	visit := func(snapshots ...int64) {
		for _, snapshot := range snapshots {
			w.SetHead(snapshot)
			r.requireExact(t, w)
		}
	}
	visit(first, second, first)
	restore()
	r.requireExact(t, w)
	// Another way through history, whose later batches have the numbers and the cursors of some that the receiver has.
	w.Append(tw.Row{"id": 3})
	r.requireExact(t, w)
	visit(first, second)
	assert.Equal(t, 1, r.repeats)
	assert.Equal(t, []int{1, 2, 3, 4, 5, 2, 3, 4}, r.sequences)
}

func TestAReceiverCanRefuseABatchThatDoesNotFollowItsLast(t *testing.T) {
	w, r := tw.New(t, tw.Options{Columns: "id int"}), newReceiver(t)
	r.refuse = func(body []byte) int {
		var batch struct {
			Previous string `json:"previous_key"`
			Resets   bool
		}
		if assert.NoError(t, json.Unmarshal(body, &batch)); !batch.Resets && batch.Previous != r.lastKey {
			return http.StatusPreconditionFailed
		}
		return 0
	}
	w.Append(tw.Row{"id": 1})
	r.requireExact(t, w)
	first, second := r.Bench, sinktest.New(t, r.Config)
	w.Append(tw.Row{"id": 2})
	require.ErrorContains(t, second.Run(sinktest.Version(t, w)), "`feedd checkpoint reset db.t --kind sink --name s`")
	r.requireExact(t, w)

	require.NoError(t, journal.Reset(t.Context(), second.Store, sinks.CheckpointKey(sinktest.TableName, "s")))
	r.Bench = second
	r.requireExact(t, w)
	w.Append(tw.Row{"id": 3})
	require.ErrorContains(t, first.Run(sinktest.Version(t, w)), "412")
	r.requireExact(t, w)
}
