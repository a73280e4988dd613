package status

import "time"

const trendSpan, sampleEvery = 30 * time.Minute, 5 * time.Second

// Sample is a table's figures at one time.
type Sample struct {
	Time time.Time `json:"time"`
	// Rows is the sum of [Totals.Rows].
	Rows       int64   `json:"rows"`
	LagSeconds float64 `json:"lag_seconds"`
}

// trend is a table's samples, oldest first. It ends in the latest, and has at most one from before its span.
type trend []Sample

// extendTrends returns the trends of the report's tables, with the report's figures added.
// A table that is new has begun to count since the last report.
func extendTrends(before map[string]trend, last time.Time, report Report) map[string]trend {
	trends := make(map[string]trend, len(report.Tables))
	for _, t := range report.Tables {
		samples, known := before[t.Name]
		if !known {
			samples = trend{{Time: last}}
		}
		trends[t.Name] = samples.add(Sample{Time: report.Time, Rows: t.Totals.Rows.Rows(), LagSeconds: t.LagSeconds})
	}
	return trends
}

// add replaces the last sample if that adds nothing, so that an idle table has two.
func (t trend) add(next Sample) trend {
	if n := len(t); n >= 2 {
		before, last := t[n-2], t[n-1]
		if last.Time.Sub(before.Time) < sampleEvery || before.sameFigures(last) && last.sameFigures(next) {
			t = t[:n-1]
		}
	}
	for t = append(t, next); len(t) > 2 && next.Time.Sub(t[1].Time) >= trendSpan; {
		t = t[1:]
	}
	return t
}

func (s Sample) sameFigures(other Sample) bool {
	return s.Rows == other.Rows && s.LagSeconds == other.LagSeconds
}
