package datafile

import (
	"context"
	"errors"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// Stores reports whether a file has a column for any of the schema's fields with the given IDs. It decodes no row.
func Stores(ctx context.Context, t *table.Table, f *table.File, schema *change.Schema, ids []int) (stores bool, err error) {
	r, err := Open(ctx, t, f)
	if err != nil {
		return false, err
	}
	err = r.guard(func() error {
		targets, _, err := r.plan(schema)
		stores = anyStored(targets, ids)
		return err
	})
	return stores, errors.Join(err, r.Close())
}

func anyStored(targets []target, ids []int) bool {
	return slices.ContainsFunc(targets, func(t target) bool {
		return t.stored != nil && (slices.Contains(ids, t.field.ID) || anyStored(t.children, ids))
	})
}
