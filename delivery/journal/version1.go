package journal

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/feedd/feedd/change"
)

// In version 1 each kind of reader had a record of its own. This file is all that knows them.
// What stays the destination's own has the same names in both versions.

// unsyncedSeconds is twice the default sync_interval, which a record of version 1 does not tell.
const unsyncedSeconds = 240

func (s *stored) convert(state json.RawMessage) error {
	switch s.Key.Kind {
	case Subscription:
		return s.convertSubscription(state)
	case Sink:
		return s.convertSink(state)
	default:
		return s.convertPublisher(state)
	}
}

func (s *stored) convertPublisher(state json.RawMessage) (err error) {
	var old struct {
		Stream, Move, Routing string
		Sequence              uint64
		Reset                 bool
		Intents               []struct {
			Step        change.Cursor
			Base, Count uint64
			Recipe      int
			Acked       int64
		}
		Recipes []json.RawMessage
	}
	var own map[string]json.RawMessage
	if err := cmp.Or(json.Unmarshal(state, &old), json.Unmarshal(state, &own)); err != nil {
		return err
	}
	s.Stream, s.Sequence, s.Move, s.Reset = old.Stream, old.Sequence, old.Move, old.Reset
	for _, text := range old.Recipes {
		// The view stood among the layout's fields.
		recipe := &Recipe{}
		if err := json.Unmarshal(text, recipe); err != nil {
			return err
		}
		recipe.Layout, s.Recipes = text, append(s.Recipes, recipe)
	}
	for _, intent := range old.Intents {
		step := storedStep{Step{Start: intent.Step, Number: intent.Base}, intent.Recipe + 1}
		if intent.Count > 0 {
			step.Until = intent.Acked + unsyncedSeconds
		}
		s.Steps = append(s.Steps, step)
	}
	// A stream that had never been routed did not say so.
	if old.Routing == "" && len(old.Recipes) > 0 && !isRouted(old.Recipes[len(old.Recipes)-1]) {
		own["routing"] = json.RawMessage(`"none"`)
	}
	s.State, err = json.Marshal(own)
	return err
}

func isRouted(recipe json.RawMessage) bool {
	var layout struct {
		Fields []int `json:"route_fields"`
		Shards int
	}
	return json.Unmarshal(recipe, &layout) == nil && len(layout.Fields)+layout.Shards > 0
}

func (s *stored) convertSubscription(state json.RawMessage) error {
	type sent struct {
		Step     uint64
		Kind     change.StepKind
		Snapshot int64 `json:"snapshot_id,string"`
		Locator  string
		Empty    bool
	}
	var old struct {
		Options    struct{ Branch string }
		Step       uint64
		Sent, Owed []sent
	}
	if err := json.Unmarshal(state, &old); err != nil {
		return err
	}
	s.Branch, s.Sequence, s.State = old.Options.Branch, old.Step, state
	for i, one := range slices.Concat(old.Sent, old.Owed) {
		var step Step
		if one.Kind != 0 {
			step.Start = change.Cursor{Kind: one.Kind, To: change.SnapshotRef{ID: one.Snapshot, Locator: one.Locator, Valid: !one.Empty}}
		}
		// What is owed was numbered for an earlier reader.
		if i < len(old.Sent) {
			step.Number = one.Step + 1
		}
		s.Steps = append(s.Steps, storedStep{Step: step})
	}
	return nil
}

func (s *stored) convertSink(state json.RawMessage) error {
	var envelope struct{ State json.RawMessage }
	var old struct {
		State struct {
			Sequence uint64
			NextFile uint64 `json:"next_file"`
			End      change.Cursor
		}
	}
	if err := cmp.Or(json.Unmarshal(state, &envelope), json.Unmarshal(state, &old)); err != nil {
		return err
	}
	// Both counted the next batch or file.
	s.Sequence, s.State = max(old.State.Sequence, old.State.NextFile, 1)-1, envelope.State
	if !old.State.End.IsZero() && !s.Position.Done {
		s.Steps = []storedStep{{Step: Step{Start: s.Position.Start()}}}
	}
	return nil
}
