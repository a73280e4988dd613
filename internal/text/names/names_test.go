package names

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
)

func TestColumnTakesWhatPeopleType(t *testing.T) {
	text := change.Type{Kind: change.String}
	schema := &change.Schema{Fields: []change.Field{
		{ID: 1, Name: "origin", Type: text}, {ID: 2, Name: "Gate", Type: text}, {ID: 3, Name: "GATE", Type: text}, {ID: 4, Name: "a.b", Type: text},
		{ID: 5, Name: "a", Type: change.Type{Kind: change.Struct, Fields: []change.Field{{ID: 6, Name: "b", Type: text}, {ID: 7, Name: "c", Type: text}}}},
	}}
	for typed, id := range map[string]int{"origin": 1, " ORIGIN ": 1, "Gate": 2, "GATE": 3, "a.b": 4, "A.C": 7} {
		column, err := Column(schema, typed)
		require.NoError(t, err, typed)
		require.Equal(t, id, column.ID, typed)
	}
	_, err := Column(schema, "gate")
	require.ErrorContains(t, err, `could be "Gate" or "GATE"`)
	_, err = Column(schema, "orign")
	require.ErrorContains(t, err, `the nearest is "origin"`)
}

func TestASuggestionCannotDriveATerminal(t *testing.T) {
	require.Equal(t, `: the nearest is "a?[2J"`, Suggestion("a", []string{"a\x1b[2J"}))
}

func TestNearestKnowsSlipsAndShortenedNames(t *testing.T) {
	known := []string{"gate", "flight_id", "flight", "origin", "destination", "status", "delay_min", "id"}
	for typed, meant := range map[string]string{
		"dela": "delay_min", "dealy": "delay_min", "dest": "destination", "DelayMin": "delay_min", "gat": "gate",
		"fligt": "flight", "flights": "flight", "flightid": "flight_id", "idx": "id", "stauts": "status",
	} {
		require.Equal(t, meant, nearest(typed, known), typed)
	}
}

func TestASlipIsNotTheNextOfASeries(t *testing.T) {
	known := []string{"db.orders", "db.sales_2026", "db.a"}
	for name, slip := range map[string]bool{"db.ordres": true, "db.Orders": true, "db.sales_2027": false, "db.b": false, "db.returns": false} {
		require.Equal(t, slip, IsTypo(name, known), name)
	}
}
