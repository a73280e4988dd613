package sqlcopy

import (
	"context"
	"fmt"
	"slices"
)

func (p *postgres) describe(ctx context.Context, table string) (*relation, error) {
	var r relation
	var c sqlColumn
	// A cast to a domain would cut a long text short, where an assignment refuses it.
	err := p.query(ctx, `SELECT attname::text, format_type(atttypid, atttypmod), CASE WHEN typtype = 'd' AND typcategory = 'S' THEN 'text' ELSE format_type(atttypid, -1) END,
		typcategory = 'S', attnotnull FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped`,
		[]any{quote(table)}, []any{&c.name, &c.sqlType, &c.base, &c.textual, &c.notNull}, func() { r.columns = append(r.columns, c) })
	if err != nil || len(r.columns) == 0 {
		return nil, err
	}
	var key []string
	err = p.query(ctx, `SELECT array_agg(attname::text ORDER BY place) FROM pg_index, unnest(indkey::int2[]) WITH ORDINALITY AS k (number, place), pg_attribute
		WHERE indrelid = to_regclass($1) AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL AND place <= indnkeyatts AND attrelid = indrelid AND attnum = number
		GROUP BY indexrelid, indisprimary HAVING bool_and(attnotnull) ORDER BY indisprimary DESC, indexrelid`,
		[]any{quote(table)}, []any{&key}, func() { r.keys = append(r.keys, slices.Clone(key)) })
	if err == nil {
		r.foreignKeys, err = p.foreignKeys(ctx, table)
	}
	return &r, err
}

func (p *postgres) foreignKeys(ctx context.Context, table string) (keys []foreignKey, err error) {
	const (
		names  = `ARRAY(SELECT attname::text FROM unnest(%s) WITH ORDINALITY AS k (number, place) JOIN pg_attribute ON attrelid = %s AND attnum = number ORDER BY place)`
		action = `CASE %s WHEN 'c' THEN 'CASCADE' WHEN 'n' THEN 'SET NULL' WHEN 'd' THEN 'SET DEFAULT' ELSE '' END`
	)
	var k foreignKey
	err = p.query(ctx, fmt.Sprintf(`SELECT `+names+`, `+names+`, confrelid::regclass::text, confrelid = conrelid, `+action+`, `+action+` FROM pg_constraint
		WHERE conrelid = to_regclass($1) AND contype = 'f' AND conparentid = 0 AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r'))`,
		"conkey", "conrelid", "confkey", "confrelid", "confdeltype", "confupdtype"),
		[]any{quote(table)}, []any{&k.columns, &k.parentColumns, &k.parent, &k.toItself, &k.onDelete, &k.onUpdate}, func() { keys, k = append(keys, k), foreignKey{} })
	return keys, err
}

const indexes = ` FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid JOIN pg_class AS t ON t.oid = indrelid WHERE pg_table_is_visible(t.oid)`

func (p *postgres) indexOf(ctx context.Context, table string) (index string, err error) {
	_, err = queryRow(ctx, p, "SELECT i.relname::text"+indexes+" AND t.relname = $1 AND starts_with(i.relname, $2)", []any{table, indexPrefix}, &index)
	return index, err
}

func (p *postgres) tableOf(ctx context.Context, index string) (table string, err error) {
	_, err = queryRow(ctx, p, "SELECT t.relname::text"+indexes+" AND i.relname = $1", []any{index}, &table)
	return table, err
}

func (p *postgres) lacks(ctx context.Context, table string) (right string, err error) {
	_, err = queryRow(ctx, p, `SELECT needed FROM (
		SELECT 'a server that takes writes' AS needed, current_setting('transaction_read_only') = 'off' AS granted
		UNION ALL SELECT 'TEMPORARY on the database', has_database_privilege(current_database(), 'TEMPORARY')
		UNION ALL SELECT CASE WHEN to_regclass(name) IS NULL THEN 'CREATE on a schema of its search_path' ELSE verb || ' on table ' || name END,
			CASE WHEN to_regclass(name) IS NULL THEN has_schema_privilege(current_schema(), 'CREATE')
			ELSE has_table_privilege(to_regclass(name), verb) OR name = $2 AND verb = 'DELETE' END
		FROM unnest(ARRAY[$1::text, $2::text]) AS name, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS verb) AS rights WHERE granted IS NOT TRUE LIMIT 1`,
		[]any{quote(table), stateTable}, &right)
	return right, err
}
