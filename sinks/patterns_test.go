package sinks

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATablesNameStaysTextInItsTarget(t *testing.T) {
	for want, c := range map[string]Config{
		`../A b*{name}`:                            {Type: "sql", TargetTable: "../{table}"},
		`shop_x2f_.Ax20_bx2a_x7b_namex7d_`:         {Type: "kafka", Brokers: []string{"k"}, Topic: "shop_x2f_.{table}"},
		`shopx2f_x3a_.ax20_bx2a_{name}`:            {Type: "opensearch"},
		`shop/x3a_.A b*{name}:`:                    {Type: "valkey"},
		`out/shopx2f_x3a_/A b*{name}`:              {Type: "files", Path: "out/{namespace}/{table}"},
		`http://h/shop%2F%3A.A%20b%2A%7Bname%7D?a`: {Type: "webhook", URL: "http://h/{name}?a"},
	} {
		assert.Equal(t, want, c.forTable("shop/:.A b*{name}").target())
	}
	assert.Equal(t, "out/x2e_x2e_", Config{Type: "files", Path: "out/{namespace}"}.forTable("...t").target())
}

func TestAnEntryThatNamesATableWinsOverAPattern(t *testing.T) {
	pattern := Config{Name: "app", Table: "shop.*", Exclude: []string{"*_tmp"}, Type: "sql", URL: "sqlite:a", TargetTable: "shop_{table}"}
	all := []Config{pattern, {Name: "app", Table: "shop.orders", Type: "sql", URL: "sqlite:a", TargetTable: "sales"}}
	for table, want := range map[string]string{"shop.orders": "sales", "shop.it*ms": "shop_it*ms"} {
		own := Of(all, table)
		require.Len(t, own, 1)
		require.NoError(t, own[0].Validate())
		assert.Equal(t, want, own[0].target())
	}
	assert.Empty(t, append(Of(all, "shop.load_tmp"), Of(all, "hr.people")...))
	require.NoError(t, pattern.Validate())
	pattern.TargetTable = "one"
	assert.ErrorContains(t, pattern.Validate(), "put {name} or {table} in it")
}
