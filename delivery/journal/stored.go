package journal

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
)

const version = 2

// stored is the JSON in a journal's record.
type stored struct {
	Version int `json:"version"`
	*Journal
	Steps   []storedStep `json:"steps,omitempty"`
	Recipes []*Recipe    `json:"recipes,omitempty"`
	// State is the destination's own.
	State json.RawMessage `json:"state,omitempty"`
}

type storedStep struct {
	Step
	// Recipe counts the recipes from 1, and is 0 for none.
	Recipe int `json:"recipe,omitempty"`
}

func (j *Journal) encode() (_ []byte, err error) {
	s := stored{Version: version, Journal: j, Steps: make([]storedStep, len(j.Steps))}
	for i, step := range j.Steps {
		s.Steps[i].Step = step
		if step.Recipe == nil {
			continue
		}
		if len(s.Recipes) == 0 || s.Recipes[len(s.Recipes)-1] != step.Recipe {
			s.Recipes = append(s.Recipes, step.Recipe)
		}
		s.Steps[i].Recipe = len(s.Recipes)
	}
	if s.State, err = json.Marshal(j.state); err != nil {
		return nil, err
	}
	return json.Marshal(s)
}

// Decode reads a record of any released version. The result cannot be saved.
func Decode(record checkpoint.Record) (*Journal, error) {
	if record.Err != nil {
		return nil, record.Err
	}
	j := &Journal{Key: record.Key, Position: record.Cursor, revision: record.Revision}
	s := stored{Journal: j}
	var head struct{ Version int }
	err := json.Unmarshal(record.State, &head)
	switch {
	case head.Version > version:
		return nil, change.Errorf(change.Unsupported, "the %s has version %d and this feedd reads version %d: upgrade feedd", record.Key, head.Version, version)
	case head.Version == version:
		err = json.Unmarshal(record.State, &s)
	case head.Version == 1:
		err = s.convert(record.State)
	case len(record.State) == 0 && record.Kind == Sink:
		err = nil // a position that was set by hand
	default:
		err = cmp.Or(err, errors.New("it has no version"))
	}
	if err = cmp.Or(err, s.link()); err != nil {
		return nil, j.Damaged(err)
	}
	j.state, j.Copied = s.State, j.Copied || record.Copied
	return j, nil
}

// link gives the journal its steps, each with its recipe.
func (s *stored) link() error {
	for _, step := range s.Steps {
		if step.Recipe < 0 || step.Recipe > len(s.Recipes) {
			return errors.New("a step names a recipe that it lacks")
		}
		if step.Recipe > 0 {
			step.Step.Recipe = s.Recipes[step.Recipe-1]
		}
		s.Journal.Steps = append(s.Journal.Steps, step.Step)
	}
	if s.Position.IsZero() && !s.Reset {
		return errors.New("it has no position")
	}
	return nil
}
