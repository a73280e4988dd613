package metrics_test

import (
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

// everyMetric returns the names, without the prefix, from a table that has a series of each.
func everyMetric(t *testing.T) []string {
	return captured(`(?m)^# TYPE feedd_(\w+)`, scrape(t, status.Table{
		Name: "db.t", PolledAt: time.Unix(1, 0), CommittedAt: time.Unix(1, 0),
		Readers: []status.Reader{{Name: "nats", Kind: "nats", ExpiresInSeconds: new(1.0)}, {Name: "consumer c", Kind: status.KindConsumer}},
	}))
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
