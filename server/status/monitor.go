package status

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/internal/panics"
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

// Options are what a monitor looks at. NATS may be nil.
type Options struct {
	Tables *served.Set
	Store  checkpoint.Store
	Member cluster.Member
	NATS   *nats.Conn
	Logger *slog.Logger
}

// Monitor makes reports, and logs a warning for each position that is at risk. It is safe for concurrent use.
type Monitor struct {
	options Options
	started time.Time

	mu     sync.Mutex
	report Report
	fresh  time.Time
	// These are by table. They keep what was last known while the store or NATS does not answer.
	records   map[string][]checkpoint.Record
	consumers map[string][]jetstream.Consumer
	// unseen are the streams whose consumers could not be looked at.
	unseen []Problem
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
		m.report = m.collect(ctx)
		m.fresh = time.Now().Add(min(max(reuseFor, 10*time.Since(began)), collectTimeout))
	}
	return m.report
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
		report.Problems = append(report.Problems, *problemOf(unlisted, time.Time{}))
	}
	if err := m.options.Member.Err(); err != nil {
		report.Problems = append(report.Problems, *problemOf(fmt.Errorf("renewing this replica's lease: %w", err), time.Time{}))
	}
	report.Problems = append(report.Problems, m.unseen...)
	for _, problem := range m.options.Tables.Problems() {
		described := problemOf(problem.Err, problem.Since)
		described.Name = problem.Name
		report.Problems = append(report.Problems, *described)
	}
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	for _, t := range m.options.Tables.Tables() {
		s := survey{Table: t, records: m.records[t.Name], unlisted: unlisted}
		if m.options.Member.Vacant(t.Name) {
			s.vacant = errVacant
		}
		var described Table
		if err := panics.Contain(func() { described = s.describe(ctx, m.consumers[t.Name]) }); err != nil {
			described = Table{Name: t.Name, Origin: t.Source().Origin, State: Stopped, Error: problemOf(err, time.Time{}), Readers: []Reader{}}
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

// Run looks at the NATS consumers and logs the positions at risk, until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	warned := map[[3]string]time.Time{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(checkEvery):
		}
		m.lookAtConsumers(ctx)
		warned = m.warn(m.recent(ctx), warned)
	}
}

func (m *Monitor) lookAtConsumers(ctx context.Context) {
	m.mu.Lock()
	before := m.consumers
	m.mu.Unlock()
	consumers := map[string][]jetstream.Consumer{}
	var unseen []Problem
	for _, t := range m.options.Tables.Tables() {
		for _, duty := range t.Duties() {
			if duty.Key.Kind != jetstream.KindLive || !duty.Owned {
				continue
			}
			if consumers[t.Name] = before[t.Name]; duty.Stream == "" || duty.Retrying != nil {
				continue
			}
			if seen, err := jetstream.Consumers(ctx, m.options.NATS, duty.Stream, before[t.Name]); err == nil {
				consumers[t.Name] = seen
			} else if duty.Err == nil { // else the publisher reports what is wrong with the stream
				unseen = append(unseen, Problem{Name: t.Name, Reason: change.ReasonOf(err), Message: err.Error()})
			}
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.consumers, m.unseen = consumers, unseen
}

func (m *Monitor) warn(report Report, before map[[3]string]time.Time) map[[3]string]time.Time {
	warned := map[[3]string]time.Time{}
	for _, t := range report.Tables {
		for _, reader := range t.Readers {
			message := "a position is at risk"
			if reader.Kind == KindConsumer && reader.State == Stopped {
				message = "a position is lost"
			} else if reader.State != AtRisk {
				continue
			}
			key := [3]string{t.Name, reader.Name, message}
			if warned[key] = before[key]; time.Since(before[key]) > remindEvery {
				warned[key] = time.Now()
				m.options.Logger.Warn(message, "table", t.Name, "reader", reader.Name, "cause", reader.Error.Message)
			}
		}
	}
	return warned
}
