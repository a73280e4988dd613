package metrics_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/server/status"
	"github.com/feedd/feedd/server/status/metrics"
)

func scrape(t *testing.T, tables ...status.Table) string {
	t.Helper()
	answer := httptest.NewRecorder()
	metrics.Handler(status.Report{Tables: tables}, metrics.Load{}).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(t, http.StatusOK, answer.Code, answer.Body.String())
	return answer.Body.String()
}

// everyMetric returns the names, without the prefix.
func everyMetric(t *testing.T) []string {
	return captured(`(?m)^# TYPE feedd_(\w+)`, fullScrape(t))
}

// fullScrape has a series of each metric.
func fullScrape(t *testing.T) string {
	return scrape(t, status.Table{
		Name: "db.t", PolledAt: time.Unix(1, 0), CommittedAt: time.Unix(1, 0),
		Readers: []status.Reader{{Name: "nats", Kind: "nats", ExpiresInSeconds: new(1.0)}, {Name: "consumer c", Kind: status.KindConsumer}},
	})
}

func captured(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile("../../../" + path)
	require.NoError(t, err)
	return string(text)
}

func TestAlertRulesNameMetricsAndStatesThatExist(t *testing.T) {
	rules := read(t, "deploy/alerts.yaml")
	named, states := captured(`\bfeedd_(\w+)`, rules), captured(`state="(\w+)"`, rules)
	require.NotEmpty(t, named)
	require.NotEmpty(t, states)
	assert.Subset(t, everyMetric(t), named)
	for _, state := range states {
		assert.Contains(t, status.States(), status.State(state))
	}
}

func TestTheDashboardNamesMetricsAndLabelsThatExist(t *testing.T) {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, "deploy/grafana-dashboard.json")), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	scraped := fullScrape(t)
	for _, panel := range dashboard.Panels {
		require.NotEmpty(t, panel.Targets, panel.Title)
		for _, target := range panel.Targets {
			named := captured(`(\w+)\{`, target.Expr)
			require.NotEmpty(t, named, panel.Title)
			used := captured(`(\w+)(?:=|!=|!~)`, target.Expr)
			used = append(used, captured(`(\w+)`, strings.Join(captured(`by \((.*?)\)`, target.Expr), " "))...)
			used = append(used, captured(`\{\{(\w+)\}\}`, target.LegendFormat)...)
			for _, name := range named {
				series := captured(`(?m)^`+name+`([{ ].*)`, scraped)
				require.NotEmpty(t, series, "%s shows %s", panel.Title, name)
				assert.Subset(t, append(captured(`(\w+)="`, series[0]), "job", "instance"), used, panel.Title)
			}
		}
	}
}

func TestOnlyAConsumerThatHoldsItsStreamIsCountedSo(t *testing.T) {
	text := scrape(t, status.Table{Name: "db.t", Readers: []status.Reader{
		{Name: "consumer a", Kind: status.KindConsumer, HoldsStream: true}, {Name: "consumer b", Kind: status.KindConsumer}, {Name: "nats", Kind: "nats"},
	}})
	assert.Equal(t, []string{`{reader="consumer a",table="db.t"} 1`, `{reader="consumer b",table="db.t"} 0`}, captured(`(?m)^feedd_reader_holds_stream(.*)`, text))
}

func TestTheManualListsExactlyTheMetrics(t *testing.T) {
	_, rest, _ := strings.Cut(read(t, "docs/operations.md"), "| Metric, after `feedd_` |")
	rows, _, _ := strings.Cut(rest, "\n\n")
	firstCells := strings.Join(captured(`(?m)^\|([^|]*)`, rows), "")
	assert.ElementsMatch(t, everyMetric(t), captured("`(\\w+)`", firstCells))
}

func TestUnnamedSubscribersShareTheSeriesOfTheFurthestBehind(t *testing.T) {
	table := status.Table{Name: "db.t"}
	for _, lag := range []float64{3, 9, 5} {
		table.Readers = append(table.Readers, status.Reader{Name: "grpc", Kind: status.KindSubscriber, LagSeconds: lag})
	}
	assert.Equal(t, []string{`{reader="subscribers",table="db.t"} 9`}, captured(`(?m)^feedd_reader_lag_seconds(.*)`, scrape(t, table)))
}

func TestNamesThatClashAsLabelsSpoilNoOtherSeries(t *testing.T) {
	text := scrape(t, status.Table{Name: "db.\xfe"}, status.Table{Name: "db.\xff"}, status.Table{Name: "db.t"})
	assert.Contains(t, text, `feedd_table_lag_commits{table="db.t"} 0`)
}
