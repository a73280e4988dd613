package httpapi

import (
	"net/http"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/server/served"
)

const mostSteps = 1000

// timelineStep is one entry of a table's timeline.
type timelineStep struct {
	Kind      change.StepKind `json:"kind"`
	From      string          `json:"from_snapshot_id,omitempty"`
	To        string          `json:"snapshot_id"`
	Time      time.Time       `json:"time"`
	Operation string          `json:"operation"`
	Undone    bool            `json:"undone"`
}

func timeline(w http.ResponseWriter, r *http.Request, t *served.Table) error {
	limit, branch := 50, t.Feed.Defaults().Branch
	if err := (parameters{"limit": count(&limit, mostSteps), "branch": text(&branch)}).read(r.URL.RawQuery); err != nil {
		return err
	}
	found, err := t.Feed.Timeline(r.Context(), branch, limit)
	if err != nil {
		return err
	}
	steps := make([]timelineStep, len(found))
	for i, one := range found {
		steps[i] = timelineStep{one.Kind, one.From.String(), one.To.String(), one.Time.UTC(), one.Operation, one.Undone}
	}
	return reply(w, map[string][]timelineStep{"steps": steps})
}
