package sinks_test

import (
	"context"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/sinks"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/testkit/sinktest"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// busyTable is a table whose version a test replaces.
type busyTable struct{ atomic.Pointer[table.Table] }

func (m *busyTable) Current(context.Context) (*table.Table, error) { return m.Load(), nil }

func (m *busyTable) Refresh(context.Context) (*table.Table, error) { return m.Load(), nil }

func (m *busyTable) Next(ctx context.Context, after *table.Table) (*table.Table, error) {
	return feed.Fixed(m.Load()).Next(ctx, after)
}

func TestEveryCommitShowsNoHalfOfATransaction(t *testing.T) {
	b := sinktest.New(t, sinks.Config{Type: "sql", URL: "sqlite:" + filepath.Join(t.TempDir(), "copy.db"), From: "earliest", EveryCommit: true})
	w := tw.New(t, tw.Options{Columns: "id int key"})
	want := []int64{w.Append(tw.Row{"id": 1})}
	w.Transaction(func() {
		w.Commit(tw.Truncate())
		w.Append(tw.Row{"id": 1})
		want = append(want, w.Append(tw.Row{"id": 2}))
	})
	want = append(want, w.Append(tw.Row{"id": 3}), w.Append(tw.Row{"id": 4}))
	var shown []int64
	version := sinktest.Version(t, w)
	job := b.Job(version)
	job.Observe = func(status delivery.Status) {
		if status.Cursor.Done && status.Cursor.To.Valid {
			shown = append(shown, status.Cursor.To.ID)
		}
	}
	require.NoError(t, sinks.Run(t.Context(), job))
	assert.Equal(t, want, slices.Compact(shown))
	assert.Empty(t, b.Compare(version, false))
}

// A pattern starts the sinks of a.orders and b.orders together, and both find the name orders free.
func TestASinkLeavesATableThatAnotherHasJustMade(t *testing.T) {
	config := sinks.Config{Type: "sql", URL: "sqlite:" + filepath.Join(t.TempDir(), "copy.db")}
	first, second := sinktest.NewKeeper(t, sinktest.Destination{Config: config}), sinktest.NewKeeper(t, sinktest.Destination{Config: config})
	first.Config.Name = "first"
	second.Table.Append(sinktest.Numbered(2, "a")...)
	job := second.Job(sinktest.Version(t, second.Table))
	job.Options.Gate = func(context.Context, feed.Plan) (feed.Decision, error) { return feed.Proceed, first.Try() }
	require.ErrorContains(t, sinks.Run(t.Context(), job), `the copy that sink "first" keeps`)
	assert.Empty(t, first.Compare(sinktest.Version(t, first.Table), false))
}

// If its end moved with the head, a busy table would outrun every release of a held step.
func TestANetStepThatIsHeldKeepsItsEnd(t *testing.T) {
	b := sinktest.New(t, sinks.Config{Type: "sql", URL: "sqlite:" + filepath.Join(t.TempDir(), "copy.db")})
	w := tw.New(t, tw.Options{Columns: "id int key"})
	w.Append(tw.Row{"id": 1})
	require.NoError(t, b.Run(sinktest.Version(t, w)))
	w.Append(tw.Row{"id": 2})
	held, source := w.Append(tw.Row{"id": 3}), new(busyTable)
	source.Store(sinktest.Version(t, w))
	later := w.Append(tw.Row{"id": 4})
	next := sinktest.Version(t, w)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	type step struct {
		kind change.StepKind
		to   int64
	}
	var asked []step
	job := b.JobOf(source)
	job.Options.To, job.Options.Gate = feed.Position{}, func(_ context.Context, plan feed.Plan) (feed.Decision, error) {
		if plan.Begun {
			return feed.Proceed, nil
		}
		if asked = append(asked, step{plan.Start.Kind, plan.Start.To.ID}); plan.Start.To.ID == later {
			cancel()
		} else if source.Swap(next) != next {
			return feed.Replan, nil
		}
		return feed.Proceed, nil
	}
	require.ErrorIs(t, sinks.Run(ctx, job), context.Canceled)
	assert.Equal(t, []step{{change.StepNet, held}, {change.StepNet, held}, {change.StepCommit, later}}, asked)
}
