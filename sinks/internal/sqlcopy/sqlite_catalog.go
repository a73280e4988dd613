package sqlcopy

import (
	"context"
	"fmt"
	"slices"

	"github.com/feedd/feedd/sinks/internal/writable"
)

func (s *sqlite) describe(ctx context.Context, table string) (*relation, error) {
	var r relation
	var c sqlColumn
	var primary []string
	var place int
	err := s.query(ctx, `SELECT name, type, "notnull", pk FROM pragma_table_info($1, 'main') ORDER BY pk`, []any{table}, []any{&c.name, &c.sqlType, &c.notNull, &place}, func() {
		if r.columns = append(r.columns, c); place > 0 {
			primary = append(primary, c.name)
		}
	})
	if err != nil || len(r.columns) == 0 {
		return nil, err
	}
	var name string
	err = s.query(ctx, `SELECT c.seqno, coalesce(c.name, '') FROM pragma_index_list($1, 'main') AS i, pragma_index_info(i.name, 'main') AS c
		WHERE i."unique" AND NOT i.partial AND i.origin <> 'pk' ORDER BY i.seq, c.seqno`, []any{table}, []any{&place, &name}, func() {
		if place == 0 {
			r.keys = append(r.keys, nil)
		}
		r.keys[len(r.keys)-1] = append(r.keys[len(r.keys)-1], name)
	})
	r.keys = slices.DeleteFunc(r.keys, func(key []string) bool {
		return slices.ContainsFunc(key, func(name string) bool {
			existing, _ := r.column(name)
			return !existing.notNull
		})
	})
	if primary != nil {
		r.keys = slices.Insert(r.keys, 0, primary)
	}
	if err == nil {
		r.foreignKeys, err = s.foreignKeys(ctx, table)
	}
	return &r, err
}

// foreignKeys gives the parent's primary key to one that names no columns there.
func (s *sqlite) foreignKeys(ctx context.Context, table string) (keys []foreignKey, err error) {
	const action = `iif(%[1]s IN ('NO ACTION', 'RESTRICT'), '', %[1]s)`
	var k foreignKey
	var place int
	var from, to string
	err = s.query(ctx, `SELECT seq, "from", coalesce("to", (SELECT name FROM pragma_table_info("table", 'main') WHERE pk = seq + 1), ''), "table", "table" = $1 COLLATE NOCASE, `+
		fmt.Sprintf(action, "on_delete")+` AS deleting, `+fmt.Sprintf(action, "on_update")+` AS updating
		FROM pragma_foreign_key_list($1, 'main') WHERE deleting || updating <> '' ORDER BY id, seq`,
		[]any{table}, []any{&place, &from, &to, &k.parent, &k.toItself, &k.onDelete, &k.onUpdate}, func() {
			if place == 0 {
				keys = append(keys, k)
			}
			last := &keys[len(keys)-1]
			last.columns, last.parentColumns = append(last.columns, from), append(last.parentColumns, to)
		})
	return keys, err
}

func (s *sqlite) indexOf(ctx context.Context, table string) (index string, err error) {
	_, err = queryRow(ctx, s, "SELECT name FROM sqlite_schema WHERE type = 'index' AND tbl_name = $1 COLLATE NOCASE AND name GLOB $2", []any{table, indexPrefix + "*"}, &index)
	return index, err
}

func (s *sqlite) tableOf(ctx context.Context, index string) (table string, err error) {
	_, err = queryRow(ctx, s, "SELECT tbl_name FROM sqlite_schema WHERE type = 'index' AND name = $1", []any{index}, &table)
	return table, err
}

func (s *sqlite) lacks(context.Context, string) (string, error) { return "", writable.Check(s.path) }
