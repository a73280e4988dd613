package plan

import (
	"context"
	"slices"

	"github.com/feedd/feedd/table"
)

// IsCompaction reports whether the step is one commit that claims to change no row.
func (p *Plan) IsCompaction() bool {
	return p.From != nil && p.To != nil && p.To.Operation == "replace" && p.To.Parent.Same(p.From.Ref)
}

// trust reports whether the row counts allow that the commit changed no row.
func (p *Plan) trust(ctx context.Context) (bool, error) {
	if err := p.findCommon(ctx); err != nil {
		return false, err
	}
	var removed, added liveRange
	for _, entry := range p.Entries {
		if entry.From != nil {
			removed.add(entry.From, p.Common, p.Gone)
		} else {
			added.add(entry.To, p.Common, p.New)
		}
	}
	if len(p.Gone.All) == 0 && len(p.Entries) == 0 {
		return len(p.New.All) == 0, nil // deletes that replace nothing
	}
	return added.least <= removed.most && removed.least <= added.most, nil
}

// liveRange bounds the live rows of some data files.
type liveRange struct{ least, most int64 }

func (r *liveRange) add(data *table.File, common, own *Deletes) {
	least, most := data.Rows, data.Rows
	positions := slices.Concat(common.Positions(data), own.Positions(data))
	if at := slices.IndexFunc(positions, (*table.File).IsVector); at >= 0 {
		least -= positions[at].Rows
		most = least
	} else {
		for _, file := range positions {
			least -= file.Rows
		}
	}
	if len(common.Equalities(data))+len(own.Equalities(data)) > 0 {
		least = 0
	}
	r.least, r.most = r.least+max(least, 0), r.most+max(most, 0)
}
