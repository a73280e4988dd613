package differ

import (
	"context"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/plan"
	"github.com/feedd/feedd/table"
)

// planUpsert completes the plan of a step whose equality deletes say all that it removes, and returns them.
// It returns none for a step that removes rows in other ways too, such as a rollback: that is diffed in full.
func planUpsert(ctx context.Context, p *plan.Plan, key change.Key) ([]*table.File, error) {
	if p.From == nil || p.To == nil || len(p.Gone.All) > 0 {
		return nil, nil
	}
	for _, entry := range p.Entries {
		if entry.From != nil {
			return nil, nil
		}
	}
	var keys []*table.File
	for _, file := range p.New.All {
		switch {
		case file.Content != table.EqualityDeletes:
		case file.Sequence <= p.From.Sequence: // it spares some of the old rows
			return nil, nil
		default:
			if err := checkUpsert(p, key, file); err != nil {
				return nil, err
			}
			keys = append(keys, file)
		}
	}
	if keys == nil {
		return nil, nil
	}
	if ok, err := p.CompleteAdded(ctx); !ok || err != nil {
		return nil, err
	}
	slices.SortStableFunc(keys, plan.Order)
	return keys, nil
}

// checkUpsert refuses a delete file that does not remove its keys' rows wherever they are.
func checkUpsert(p *plan.Plan, key change.Key, file *table.File) error {
	refuse := func(why string) error {
		return change.Errorf(change.Unsupported, "upsert mode cannot be exact, since equality delete file %q %s: turn upsert mode off", file.Path, why)
	}
	if !slices.Equal(asSet(file.EqualityIDs), asSet(key.FieldIDs)) {
		return refuse("matches on other columns than the feed's key")
	}
	if p.Spec(file.SpecID).Unpartitioned() {
		return nil
	}
	for _, field := range p.Spec(file.SpecID).Fields {
		if field.Transform != "void" && !slices.Contains(key.FieldIDs, field.SourceID) {
			return refuse("applies to one partition, which the key does not decide")
		}
	}
	if p.KeepsOtherSpec(file.SpecID) {
		return refuse("does not apply to the data of the table's other partition specs")
	}
	return nil
}
