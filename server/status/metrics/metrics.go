// Package metrics shows a status report to Prometheus.
//
// Nothing is counted here, so a table or a reader that goes leaves no series behind.
package metrics

import (
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/server/status"
)

// Load is what the server as a whole is doing.
type Load struct {
	Subscribers, Replays int
}

// Handler answers one scrape with the report, and the figures of Go and of the process.
func Handler(report status.Report, load Load) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), scrape{report, load})
	// One bad series must not silence every alert.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

type scrape struct {
	report status.Report
	load   Load
}

// Describe announces nothing, which the registry takes as leave to send any metric.
func (scrape) Describe(chan<- *prometheus.Desc) {}

func (s scrape) Collect(out chan<- prometheus.Metric) {
	w := writer{out: out, known: map[string]*prometheus.Desc{}}
	w.add("build_info", "The version that runs.", 1, "version", s.report.Version)
	w.add("subscribers", "Streams that are open.", float64(s.load.Subscribers))
	w.add("replays", "Subscribers that are reading a backfill or old commits.", float64(s.load.Replays))
	w.add("problems", "Faults of the checkpoint store or the lease, patterns and consumers that cannot be listed, and tables that are left out or have gone.", float64(len(s.report.Problems)))
	for _, t := range s.report.Tables {
		w.labels = []string{"table", t.Name}
		w.addTable(t)
		for _, reader := range mergeSubscribers(t.Readers) {
			w.labels = []string{"table", t.Name, "reader", reader.Name}
			w.addReader(reader)
		}
	}
}

// writer sends metrics that share some labels.
type writer struct {
	out    chan<- prometheus.Metric
	known  map[string]*prometheus.Desc
	labels []string
}

func (w *writer) addTable(t status.Table) {
	w.add("table_state", "1, with the table's state as a label.", 1, "state", string(t.State))
	w.add("table_lag_seconds", "The age of the oldest commit that a durable reader lacks.", t.LagSeconds)
	w.add("table_lag_commits", "The most commits that a durable reader lacks.", float64(t.LagCommits))
	w.add("table_held_steps", "Steps that the brake holds.", float64(len(t.Held)))
	w.add("table_diffs_total", "Diffs worked out, however many readers shared each.", float64(t.Totals.Diffs))
	w.add("table_diff_seconds_total", "Time spent on diffs.", t.Totals.DiffSeconds)
	w.add("table_read_bytes_total", "Bytes that diffs read from storage.", float64(t.Totals.BytesRead))
	w.add("table_read_requests_total", "Requests that diffs made of storage.", float64(t.Totals.Requests))
	w.add("table_polls_total", "Polls of the catalog.", float64(t.Totals.Polls))
	const errorsHelp = "Errors, retried or not, in polls and in readers."
	w.add("table_errors_total", errorsHelp, float64(t.Totals.PollErrors), "in", "poll")
	w.add("table_errors_total", errorsHelp, float64(t.Totals.ReaderErrors), "in", "read")
	w.addRows("table_rows_total", "Row changes delivered, once for each reader that got them.", t.Totals.Rows)
	if !t.PolledAt.IsZero() {
		w.add("table_polled_timestamp_seconds", "When the catalog last answered.", float64(t.PolledAt.UnixMilli())/1000)
	}
	if !t.CommittedAt.IsZero() {
		w.add("table_committed_timestamp_seconds", "When the branch's head was committed.", float64(t.CommittedAt.UnixMilli())/1000)
	}
}

func (w *writer) addReader(r status.Reader) {
	w.add("reader_state", "1, with the reader's state as a label.", 1, "state", string(r.State))
	if r.ExpiresInSeconds != nil {
		w.add("reader_expires_in_seconds", "The time left before the reader's position may be lost; absent while nothing threatens it.", *r.ExpiresInSeconds)
	}
	if r.Kind == status.KindConsumer {
		w.add("reader_pending_messages", "Messages that a NATS consumer has yet to acknowledge.", float64(r.Pending))
		holds := 0.0
		if r.HoldsStream {
			holds = 1
		}
		w.add("reader_holds_stream", "1 while the stream is full and its publisher waits for this NATS consumer.", holds)
		return
	}
	w.add("reader_lag_seconds", "The age of the oldest commit that the reader lacks.", r.LagSeconds)
	w.add("reader_lag_commits", "The commits that the reader lacks.", float64(r.LagCommits))
	if r.Kind != status.KindSubscriber {
		w.add("reader_errors_total", "Errors that stopped the reader or were retried.", float64(r.Errors))
		w.addRows("reader_rows_total", "Row changes delivered since the reader last started.", r.Rows)
	}
}

func (w *writer) addRows(name, help string, rows change.Counts) {
	w.add(name, help, float64(rows.Inserts), "op", "insert")
	w.add(name, help, float64(rows.Updates), "op", "update")
	w.add(name, help, float64(rows.Deletes), "op", "delete")
}

// add takes more labels as pairs of name and value.
func (w *writer) add(name, help string, value float64, more ...string) {
	var names, values []string
	for _, pairs := range [][]string{w.labels, more} {
		for i := 0; i < len(pairs); i += 2 {
			names, values = append(names, pairs[i]), append(values, strings.ToValidUTF8(pairs[i+1], "?"))
		}
	}
	if w.known[name] == nil {
		w.known[name] = prometheus.NewDesc("feedd_"+name, help, names, nil)
	}
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	w.out <- prometheus.MustNewConstMetric(w.known[name], kind, value, values...)
}

// mergeSubscribers stands the one furthest behind for all that have no name, since each would be a new series.
func mergeSubscribers(readers []status.Reader) (merged []status.Reader) {
	var furthest *status.Reader
	for i, reader := range readers {
		if reader.Kind != status.KindSubscriber {
			merged = append(merged, reader)
		} else if furthest == nil || reader.LagSeconds > furthest.LagSeconds {
			furthest = &readers[i]
		}
	}
	if furthest != nil {
		merged = append(merged, *furthest)
		merged[len(merged)-1].Name = "subscribers"
	}
	return merged
}
