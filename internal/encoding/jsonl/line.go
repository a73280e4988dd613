package jsonl

import (
	"encoding/json"
	"time"

	"github.com/feedd/feedd/change"
)

// Line is one object of the feed, read back.
type Line struct {
	Op          change.Op `json:"op"`
	Table       string    `json:"table"`
	CommittedAt time.Time `json:"committed_at"`
	// Cursor is the place after this line. It also holds the step's kind and snapshots.
	Cursor change.Cursor `json:"cursor"`
	// Before and After are nil where the op has no such image.
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
	Details
}

// Details are the members that only truncate, schema and commit events have.
type Details struct {
	Kind       change.StepKind `json:"kind"`
	From       *string         `json:"from_snapshot_id"`
	To         *string         `json:"to_snapshot_id"`
	Operation  string          `json:"operation"`
	Key        *Key            `json:"key"`
	Schema     *change.Schema  `json:"schema,omitempty"`
	AvroSchema json.RawMessage `json:"avro_schema,omitempty"`
	Counts     *change.Counts  `json:"counts,omitempty"`
	Continues  bool            `json:"continues,omitempty"`
	Author     *change.Author  `json:"author,omitempty"`
}

// Key names what paired a step's updates.
type Key struct {
	Source   change.KeySource `json:"source"`
	Columns  []string         `json:"columns"`
	FieldIDs []int            `json:"field_ids"`
}

func detailsOf(e change.Event) Details {
	step := e.Step
	details := Details{Kind: step.Kind(), From: idOf(step.From()), To: idOf(step.To()), Operation: step.Operation, Key: keyOf(step)}
	details.Author = e.Author
	switch e.Op {
	case change.OpSchema:
		details.Schema = step.Schema
	case change.OpCommit:
		details.Counts, details.Continues = &e.Counts, step.Continues
	}
	return details
}

func idOf(ref change.SnapshotRef) *string {
	if !ref.Valid {
		return nil
	}
	return new(ref.String())
}

func keyOf(step *change.Step) *Key {
	if step.Key.Source == "" {
		return nil
	}
	key := &Key{Source: step.Key.Source, Columns: []string{}, FieldIDs: append([]int{}, step.Key.FieldIDs...)}
	for _, id := range key.FieldIDs {
		column, _ := step.Schema.Column(id)
		key.Columns = append(key.Columns, column.FullName())
	}
	return key
}

// Parse reads one object.
func Parse(data []byte) (Line, error) {
	var line Line
	if err := json.Unmarshal(data, &line); err != nil {
		return Line{}, change.Errorf(change.Damaged, "a message is not an event of a JSON feed: %w", err)
	}
	if line.Op == 0 || line.Cursor.IsZero() {
		return Line{}, change.Errorf(change.Damaged, "a message is not an event of a JSON feed: it lacks an op or a cursor")
	}
	for _, image := range []*json.RawMessage{&line.Before, &line.After} {
		if string(*image) == "null" {
			*image = nil
		}
	}
	return line, nil
}

// Step returns as much of the line's step as the line tells. Only a schema event
// has the schema, so the caller passes the one it last saw; a row has no key or operation.
func (l Line) Step(known *change.Schema) *change.Step {
	step := &change.Step{Table: l.Table, Start: l.Cursor, CommittedAt: l.CommittedAt, Operation: l.Operation, Schema: known, Continues: l.Continues}
	step.Start.Delivered, step.Start.Done = 0, false
	if l.Schema != nil {
		step.Schema = l.Schema
	}
	if l.Key != nil {
		step.Key = change.Key{Source: l.Key.Source, FieldIDs: l.Key.FieldIDs}
	}
	return step
}
