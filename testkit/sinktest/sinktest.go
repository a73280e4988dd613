// Package sinktest reads back what sinks have delivered, and holds the tests that every keyed destination and every SQL database must pass.
package sinktest

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/encoding/jsonl"
	"github.com/feedd/feedd/sinks"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/testkit/cases"
	"github.com/feedd/feedd/testkit/tablewriter"
)

// TableName is the name of every feed made here.
const TableName = "db.t"

// Bench runs one sink, again and again, as a restarted server would.
type Bench struct {
	Config  sinks.Config
	Options feed.Options
	Store   checkpoint.Store
	t       *testing.T
	engine  *differ.Engine
}

// New returns a bench with an empty checkpoint store. It fills in the sink's name and table.
func New(t *testing.T, config sinks.Config) *Bench {
	t.Helper()
	engine, err := differ.New(differ.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	store, err := file.Open(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.Join(engine.Close(), store.Close())) })
	config.Name, config.Table = "s", TableName
	return &Bench{Config: config, Options: feed.Options{To: feed.Latest()}, Store: store, t: t, engine: engine}
}

// Version opens what the writer has committed so far.
func Version(t *testing.T, w *tablewriter.Writer) *table.Table {
	t.Helper()
	version, err := table.Open(t.Context(), w.MetadataFile(), table.Options{})
	require.NoError(t, err)
	return version
}

// Job returns the job of delivering everything up to a version's head.
func (b *Bench) Job(version *table.Table) sinks.Job { return b.JobOf(feed.Fixed(version)) }

// JobOf is [Bench.Job] for a table that may move on.
func (b *Bench) JobOf(source feed.Source) sinks.Job {
	return sinks.Job{Job: delivery.Job{Feed: feed.New(TableName, source, b.engine, feed.Options{}), Options: b.Options, Store: b.Store}, Config: b.Config}
}

// Run runs [Bench.Job].
func (b *Bench) Run(version *table.Table) error { return sinks.Run(b.t.Context(), b.Job(version)) }

// Compare checks or repairs the sink's copy, and returns the rows that differed.
func (b *Bench) Compare(version *table.Table, repair bool) (found []sinks.Difference) {
	b.t.Helper()
	result, err := sinks.Compare(b.t.Context(), b.Job(version), sinks.Comparison{Repair: repair, Found: func(d sinks.Difference) { found = append(found, d) }})
	require.NoError(b.t, err)
	require.Len(b.t, found, int(result.Differing()))
	return found
}

// Checkpoint returns the sink's saved position.
func (b *Bench) Checkpoint() change.Cursor {
	record, _, err := b.Store.Get(b.t.Context(), sinks.CheckpointKey(TableName, b.Config.Name))
	require.NoError(b.t, err)
	return record.Cursor
}

// Feed returns what a reader gets of a version, in one of the stream formats, and the last schema.
func (b *Bench) Feed(version *table.Table, options feed.Options, format encoding.Format) ([]byte, *change.Schema) {
	reader, err := b.Job(version).Feed.Open(b.t.Context(), options)
	require.NoError(b.t, err)
	defer reader.Close()
	var out bytes.Buffer
	writer, err := encoding.NewWriter(format, &out, encoding.Options{})
	require.NoError(b.t, err)
	schema := reader.Schema()
	for event, err := range reader.Events(b.t.Context()) {
		require.NoError(b.t, err)
		require.NoError(b.t, writer.Write(event))
		schema = event.Step.Schema
	}
	require.NoError(b.t, writer.Close())
	return out.Bytes(), schema
}

// Rows returns a version's rows, in the sink's view, and their schema.
func (b *Bench) Rows(version *table.Table) (cases.Bag, *change.Schema) {
	view := feed.View{Columns: b.Config.Columns, Filter: b.Config.Filter}
	lines, schema := b.Feed(version, feed.Options{From: feed.Current(), View: view}, encoding.JSONL)
	return Replay(b.t, schema, lines), schema
}

// Replay applies JSON lines of one schema, and fails at a delete of a row that is not there.
func Replay(t testing.TB, schema *change.Schema, lines []byte) cases.Bag {
	t.Helper()
	bag := cases.Bag{}
	for text := range bytes.Lines(lines) {
		line, err := jsonl.Parse(text)
		require.NoError(t, err)
		if line.Op == change.OpTruncate {
			clear(bag)
		}
		if line.Before != nil {
			row := cases.Canonical(t, schema, line.Before)
			require.Positive(t, bag[row], "%s", text)
			bag.Add(row, -1)
		}
		if line.After != nil {
			bag.Add(cases.Canonical(t, schema, line.After), 1)
		}
	}
	return bag
}

// ErrCrash is how a store from [Crashing] ends a run.
var ErrCrash = errors.New("the process died")

// Crashing returns a store that ends one run in three at each Put, just before or just after it takes effect.
func Crashing(store checkpoint.Store, seed uint64) checkpoint.Store {
	return crashing{store, rand.New(rand.NewPCG(seed, 0))}
}

type crashing struct {
	checkpoint.Store
	random *rand.Rand
}

func (c crashing) Put(ctx context.Context, record checkpoint.Record) (uint64, error) {
	fate := c.random.IntN(6)
	if fate == 0 {
		return 0, ErrCrash
	}
	revision, err := c.Store.Put(ctx, record)
	if fate == 1 {
		return 0, ErrCrash
	}
	return revision, err
}

// RunThroughCrashes runs until a run ends in something else than [ErrCrash].
func (b *Bench) RunThroughCrashes(version *table.Table) {
	err := ErrCrash
	for errors.Is(err, ErrCrash) {
		err = b.Run(version)
	}
	require.NoError(b.t, err)
}

// Copy reads a SQL copy whose columns have the names of the schema's.
func Copy(t testing.TB, db *sql.DB, name string, schema *change.Schema) cases.Bag {
	t.Helper()
	rows, err := db.Query("SELECT * FROM " + name)
	require.NoError(t, err)
	defer func() { _ = rows.Close() }()
	names, err := rows.Columns()
	require.NoError(t, err)
	require.Len(t, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "_feedd_row" }), len(schema.Fields))
	cells, bag := map[string]*any{}, cases.Bag{}
	var into []any
	for _, name := range names {
		cells[name] = new(any)
		into = append(into, cells[name])
	}
	for rows.Next() {
		require.NoError(t, rows.Scan(into...))
		row := map[string]any{}
		for _, field := range schema.Fields {
			require.Contains(t, cells, field.Name)
			row[field.Name] = asInTheFeed(field.Type, *cells[field.Name])
		}
		text, err := json.Marshal(row)
		require.NoError(t, err)
		bag.Add(cases.Canonical(t, schema, text), 1)
	}
	require.NoError(t, rows.Err())
	return bag
}

func asInTheFeed(t change.Type, value any) any {
	isJSON := t.IsNested() || t.Kind == change.Variant
	switch value := value.(type) {
	case int64:
		if t.Kind == change.Boolean {
			return value == 1
		}
	case float64:
		switch {
		case math.IsNaN(value):
			return "NaN"
		case math.IsInf(value, 1):
			return "Infinity"
		case math.IsInf(value, -1):
			return "-Infinity"
		}
	case string:
		if isJSON {
			return json.RawMessage(value)
		}
	case []byte:
		if isJSON {
			return json.RawMessage(value)
		}
		return append([]byte{}, value...)
	case time.Time:
		layouts := map[change.Kind]string{change.Date: time.DateOnly, change.Timestamp: "2006-01-02T15:04:05.999999", change.TimestampTZ: time.RFC3339Nano}
		return value.UTC().Format(layouts[t.Kind])
	}
	return value
}
