package status

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/internal/version"
	"github.com/feedd/feedd/server/cluster"
	"github.com/feedd/feedd/server/served"
)

const (
	// A report serves everyone who asks within reuseFor, or within ten times what it took to make.
	reuseFor       = 200 * time.Millisecond
	collectTimeout = 5 * time.Second
	checkEvery     = 15 * time.Second
	remindEvery    = 10 * time.Minute
)

// Options are what a monitor looks at.
type Options struct {
	Tables *served.Set
	Store  checkpoint.Store
	Member cluster.Member
	// Flags are those of [delivery.Job].
	Flags  []string
	Logger *slog.Logger
}

// Monitor makes reports, and logs a warning for each position that is at risk. It is safe for concurrent use.
type Monitor struct {
	options Options
	started time.Time

	mu     sync.Mutex
	report Report
	fresh  time.Time
	// records are by table. They keep what was last known while the store does not answer.
	records map[string][]checkpoint.Record
	trends  map[string]trend
}

// NewMonitor returns a monitor that warns of nothing until it is run.
func NewMonitor(options Options) *Monitor {
	return &Monitor{options: options, started: time.Now().UTC()}
}

// Report returns a recent report, which the caller must not change.
func (m *Monitor) Report(ctx context.Context) Report {
	// Others will get this report too, so the caller's leaving must not spoil it.
	return m.recent(context.WithoutCancel(ctx))
}

func (m *Monitor) recent(ctx context.Context) Report {
	m.mu.Lock()
	defer m.mu.Unlock()
	if began := time.Now(); began.After(m.fresh) {
		last := cmp.Or(m.report.Time, m.started)
		m.report = m.collect(ctx)
		m.trends = extendTrends(m.trends, last, m.report)
		m.fresh = time.Now().Add(min(max(reuseFor, 10*time.Since(began)), collectTimeout))
	}
	return m.report
}

// Trend returns a table's samples of the last half hour, oldest first.
func (m *Monitor) Trend(table string) []Sample {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.trends[table])
}

// Invalidate makes the next report a new one, after a change that its maker expects to see.
func (m *Monitor) Invalidate() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fresh = time.Time{}
}

func (m *Monitor) collect(ctx context.Context) Report {
	report := Report{Version: version.String(), Started: m.started, Time: time.Now().UTC(), Tables: []Table{}, Problems: []Problem{}}
	records, unlisted := m.recordsByTable(ctx)
	if unlisted == nil {
		m.records = records
	} else {
		report.Problems = append(report.Problems, *problemOf(unlisted))
	}
	if err := m.options.Member.Err(); err != nil {
		report.Problems = append(report.Problems, *problemOf(fmt.Errorf("renewing this replica's lease: %w", err)))
	}
	for _, problem := range m.options.Tables.Problems() {
		described := problemSince(problem.Err, problem.Since)
		described.Name = problem.Name
		report.Problems = append(report.Problems, *described)
	}
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	for _, t := range m.options.Tables.Tables() {
		s := tableFacts{Table: t, records: m.records[t.Name], unlisted: unlisted, flags: m.options.Flags}
		if m.options.Member.Vacant(t.Name) {
			s.vacant = errVacant
		}
		var described Table
		if err := panics.Contain(func() { described = s.describe(ctx) }); err != nil {
			described = Table{Name: t.Name, Origin: t.Source().Origin, State: Stopped, Error: problemOf(err), Readers: []Reader{}}
		}
		if unlisted != nil {
			m.recallBrake(&described)
		}
		described.Owner = m.options.Member.Owner(t.Name)
		report.Tables = append(report.Tables, described)
	}
	return report
}

// recallBrake takes a table's brake from the last report.
func (m *Monitor) recallBrake(t *Table) {
	if at, found := slices.BinarySearchFunc(m.report.Tables, t.Name, func(last Table, name string) int { return cmp.Compare(last.Name, name) }); found {
		t.Paused, t.Held = m.report.Tables[at].Paused, m.report.Tables[at].Held
	}
}

func (m *Monitor) recordsByTable(ctx context.Context) (map[string][]checkpoint.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	records, err := m.options.Store.List(ctx, "")
	byTable := map[string][]checkpoint.Record{}
	for _, record := range records {
		byTable[record.Table] = append(byTable[record.Table], record)
	}
	return byTable, err
}

// Run logs the positions at risk, until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	var warned map[warning]time.Time
	for retry.Sleep(ctx, checkEvery) == nil {
		warned = m.warn(m.recent(ctx), warned)
	}
}

type warning struct{ table, reader, message string }

func (m *Monitor) warn(report Report, before map[warning]time.Time) map[warning]time.Time {
	warned := map[warning]time.Time{}
	for _, t := range report.Tables {
		for _, reader := range t.Readers {
			message := "a position is at risk"
			if reader.Kind == KindConsumer && reader.State == Stopped {
				message = "a position is lost"
			} else if reader.State != AtRisk {
				continue
			}
			key := warning{t.Name, reader.Name, message}
			if warned[key] = before[key]; time.Since(before[key]) > remindEvery {
				warned[key] = time.Now()
				m.options.Logger.Warn(message, "table", t.Name, "reader", reader.Name, "cause", reader.Error.Message)
			}
		}
	}
	return warned
}
