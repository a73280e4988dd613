//go:build servers

package operations

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/integration/rig"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// alerted has the tables for which each rule must match, where "" stands for the server as a whole.
var alerted = map[string][]string{
	"FeeddDown":                  {""},
	"FeeddStopped":               {"db.damaged"},
	"FeeddRetrying":              {"db.unheard"},
	"FeeddPositionAtRisk":        {"db.late"},
	"FeeddPositionAboutToExpire": {"db.late"},
	"FeeddStepHeld":              {"db.large"},
	"FeeddStreamHeld":            {"db.full"},
	"FeeddLagging":               {"db.late"},
	"FeeddCatalogSilent":         nil,
	"FeeddProblems":              {""},
}

// TestTheAlertsAndTheDashboard has a real Prometheus scrape a server on which each table has another fault.
func TestTheAlertsAndTheDashboard(t *testing.T) {
	server, healthy := serveFaults(t)
	prometheus := startPrometheus(t, server.HTTP, rig.FreeAddr(t))

	var rules map[string]rule
	rig.Eventually(t, func() (err error) {
		if rules, err = prometheus.rules(); err != nil {
			return err
		}
		for name, want := range alerted {
			// A consumer that holds its stream is at risk too after 30 s, which a busy machine may take.
			got := slices.DeleteFunc(rules[name].tables(), func(table string) bool { return name == "FeeddPositionAtRisk" && table == "db.full" })
			if !slices.Equal(got, want) {
				return fmt.Errorf("%s matches %q, and not %q", name, got, want)
			}
		}
		return nil
	})
	for name, rule := range rules {
		assert.Contains(t, alerted, name, "provoke this alert too")
		assert.Empty(t, rule.LastError, name)
		for _, alert := range rule.Alerts {
			assert.NotRegexp(t, `^$|^ |  | $|<`, alert.Annotations["summary"], "the summary of %s has a gap", name)
		}
	}
	// Seen from a later time, no poll has come since the last scrape.
	assert.NoError(t, prometheus.finds(rules["FeeddCatalogSilent"].Query, time.Now().Add(11*time.Minute)))

	text, err := os.ReadFile(filepath.Join(rig.Root(), "deploy", "grafana-dashboard.json"))
	require.NoError(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal(text, &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	// Without "or vector(0)", a query has a result only if it finds the fault that it counts.
	variables := strings.NewReplacer("$job", "feedd", "$table", ".*", "$__rate_interval", "5m", " or vector(0)", "")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rig.Eventually(t, func() error {
				err := prometheus.finds(variables.Replace(target.Expr), time.Now())
				if err != nil {
					// A rate needs a counter that moves between two scrapes.
					healthy.Append(tw.Row{"n": 1})
				}
				return err
			})
		}
	}
}

// serveFaults returns once the stream of db.full is held, since its alert goes by the share of all scrapes.
func serveFaults(t *testing.T) (server *rig.Server, healthy *tw.Writer) {
	warehouse := t.TempDir()
	table := func(name string, rows int, clock func() time.Time) *tw.Writer {
		w := tw.NewIn(t, filepath.Join(warehouse, "db", name), tw.Options{Columns: "n int", Clock: clock})
		w.Append(slices.Repeat([]tw.Row{{"n": 1}}, rows)...)
		return w
	}
	healthy, full, damaged := table("healthy", 1, nil), table("full", 1, nil), table("damaged", 1, nil)
	require.NoError(t, os.RemoveAll(filepath.Join(damaged.Dir(), "data")))
	table("large", 3, nil)
	table("unheard", 1, nil)
	// Snapshots are expected to last five days, so these have two hours left.
	committed := time.Now().Add(-118 * time.Hour)
	late := table("late", 1, func() time.Time { committed = committed.Add(time.Second); return committed })
	first := late.Head()
	late.Append(tw.Row{"n": 2})
	// The pattern finds another table of this name, and leaves it out.
	table("twice", 1, nil)

	settings := filepath.Join(t.TempDir(), "feedd.yaml")
	require.NoError(t, os.WriteFile(settings, fmt.Appendf(nil, `
catalog: %q
poll: 50ms
tables:
  - db.*
  - {table: db.large, max_step_rows: 2}
  - {table: db.full, stream: {max_messages: 100}}
  - {name: db.twice, table: %q}
sinks:
  - {name: hook, table: db.unheard, type: webhook, url: "http://%s", secret: sixteen-bytes-or-more}
`, warehouse, tw.New(t, tw.Options{Columns: "n int"}).Dir(), rig.FreeAddr(t)), 0o600))
	server = rig.Serve(t, "--config", settings)

	conn, err := nats.Connect(server.NATS)
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	rig.Eventually(t, func() error {
		stream, err := js.StreamNameBySubject(t.Context(), "feedd.db.full.insert")
		if err == nil {
			_, err = js.CreateConsumer(t.Context(), stream, jetstream.ConsumerConfig{Durable: "stalled"})
		}
		return err
	})
	full.Append(slices.Repeat([]tw.Row{{"n": 2}}, 300)...)
	rig.Eventually(t, func() error {
		_, _, err := rig.Run(t, "subscriptions", "create", "db.late", "away", "--from", fmt.Sprint(first), "--server", server.GRPC)
		return err
	})
	rig.Eventually(t, func() error {
		status, _, err := rig.Run(t, "status", "db.full", "--http-addr", server.HTTP)
		if err == nil && !strings.Contains(status, `"holds_stream":true`) {
			return errors.New(status)
		}
		return err
	})
	return server, healthy
}

// prometheusAPI is the address of a running Prometheus.
type prometheusAPI string

// startPrometheus scrapes the targets as the job "feedd", and evaluates deploy/alerts.yaml as it is.
func startPrometheus(t *testing.T, targets ...string) prometheusAPI {
	dir, addr := t.TempDir(), rig.FreeAddr(t)
	settings := filepath.Join(dir, "prometheus.yaml")
	require.NoError(t, os.WriteFile(settings, fmt.Appendf(nil, `
global: {scrape_interval: 1s, evaluation_interval: 500ms}
rule_files: [%q]
scrape_configs: [{job_name: feedd, static_configs: [{targets: ["%s"]}]}]
`, filepath.Join(rig.Root(), "deploy", "alerts.yaml"), strings.Join(targets, `", "`)), 0o600))
	rig.Start(t, exec.Command(rig.Tool(t, "prometheus"), "--config.file", settings, "--storage.tsdb.path", dir,
		"--web.listen-address", addr, "--query.lookback-delta", "1h")).AwaitPort(t, addr)
	return prometheusAPI(addr)
}

func (p prometheusAPI) get(path string, data any) error {
	response, err := http.Get("http://" + string(p) + "/api/v1/" + path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer := struct {
		Error string
		Data  any
	}{Data: data}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Error == "" {
		return err
	}
	return errors.New(answer.Error)
}

// finds fails unless the query has a result.
func (p prometheusAPI) finds(query string, at time.Time) error {
	var data struct{ Result []any }
	err := p.get("query?"+url.Values{"query": {query}, "time": {at.Format(time.RFC3339Nano)}}.Encode(), &data)
	if err == nil && len(data.Result) == 0 {
		return fmt.Errorf("%s finds nothing", query)
	}
	return err
}

// rule has the alerts that match now, whether or not they have lasted long enough to fire.
type rule struct {
	Name, Query, LastError string
	Alerts                 []struct{ Labels, Annotations map[string]string }
}

func (r rule) tables() (names []string) {
	for _, alert := range r.Alerts {
		names = append(names, alert.Labels["table"])
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (p prometheusAPI) rules() (map[string]rule, error) {
	var data struct{ Groups []struct{ Rules []rule } }
	err := p.get("rules", &data)
	byName := map[string]rule{}
	for _, group := range data.Groups {
		for _, r := range group.Rules {
			byName[r.Name] = r
		}
	}
	return byName, err
}
