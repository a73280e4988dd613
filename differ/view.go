package differ

import (
	"cmp"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/files"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/match"
	"github.com/feedd/feedd/differ/internal/plan"
	"github.com/feedd/feedd/differ/internal/project"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile"
)

// view is the columns that a diff reads, and its key.
type view struct {
	// compared is delivered, and then the row ID if that is the key.
	delivered, compared files.Columns
	// filtered is what the filter reads.
	filtered files.Columns
	// ofAllViews is what is decoded for all diffs of the step.
	ofAllViews files.Columns
	key        change.Key
	keyPaths   [][]int // in compared
}

func newView(request Request, p *plan.Plan) (view, error) {
	v := view{delivered: files.ColumnsOf(cmp.Or(request.Columns, request.Schema))}
	if request.Filter != nil {
		v.filtered = files.ColumnsOf(project.Only(request.Schema, request.Filter.FieldIDs()))
	}
	v.compared = v.delivered
	switch {
	case request.Part.Unpaired:
	case len(request.Key) > 0:
		if !v.tryKey(change.KeyFromOption, request.Key) {
			return v, change.Errorf(change.InvalidArgument,
				"the key's fields %v are not all among the delivered columns and outside lists and maps: choose another key", request.Key)
		}
	case v.tryKey(change.KeyFromIdentifierFields, request.Schema.IdentifierFieldIDs):
	case p == nil:
	case v.tryKey(change.KeyFromEqualityDeletes, agreedEqualityIDs(p)):
	case p.Lineage:
		v.compared = files.ColumnsOf(project.With(v.delivered.Schema, datafile.RowID))
		v.key, v.keyPaths = change.Key{Source: change.KeyFromRowLineage}, [][]int{{len(v.delivered.Fields)}}
	}
	return v, nil
}

// widened returns the columns that the request and those beside it read, in the table's order. Its own structs keep the fields that they have.
func (v *view) widened(request Request) files.Columns {
	ids, own := slices.Concat(request.Fields(), request.Beside), v.compared.Fields
	var fields []change.Field
	for _, field := range request.Schema.Fields {
		if at := slices.IndexFunc(own, func(other change.Field) bool { return other.ID == field.ID }); at >= 0 {
			fields = append(fields, own[at])
		} else if slices.Contains(ids, field.ID) {
			fields = append(fields, field)
		}
	}
	return files.ColumnsOf(&change.Schema{ID: request.Schema.ID, Fields: append(fields, own[len(v.delivered.Fields):]...)})
}

func (v *view) tryKey(source change.KeySource, ids []int) bool {
	paths, ok := project.Paths(v.delivered.Schema, ids)
	if ok = ok && len(ids) > 0; ok {
		v.key, v.keyPaths = change.Key{Source: source, FieldIDs: ids}, paths
	}
	return ok
}

// agreedEqualityIDs returns the columns of the equality deletes that came or went, if all have the same.
func agreedEqualityIDs(p *plan.Plan) (agreed []int) {
	for _, file := range slices.Concat(p.New.All, p.Gone.All) {
		if file.Content != table.EqualityDeletes {
			continue
		}
		ids := asSet(file.EqualityIDs)
		if agreed != nil && !slices.Equal(agreed, ids) {
			return nil
		}
		agreed = ids
	}
	return agreed
}

func asSet(ids []int) []int { return slices.Compact(slices.Sorted(slices.Values(ids))) }

// hashKeys sets the sums of the keys of rows in the compared columns.
func (v *view) hashKeys(hasher *fingerprint.Hasher, sums []fingerprint.Sum, columns []column.View) {
	if v.keyPaths == nil {
		clear(sums)
		return
	}
	hasher.Keys(sums, columns, v.keyPaths)
	if v.key.Source != change.KeyFromRowLineage {
		return
	}
	// Rows from before a table had lineage have no ID, which is not one ID that they share.
	null := hasher.NullKey()
	for i, sum := range sums {
		if sum == null {
			sums[i] = match.NoKey
		}
	}
}

// values leaves the row ID out of the compared columns.
func (v *view) values(compared []column.View) []column.View {
	return compared[:len(v.delivered.Fields)]
}

// keyIsInRow reports whether there is a key, and equal rows have equal keys.
func (v *view) keyIsInRow() bool {
	return v.keyPaths != nil && v.key.Source != change.KeyFromRowLineage
}
