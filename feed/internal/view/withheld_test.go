package view

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// In Nessie an old snapshot's schema comes from an old metadata file, and the current one need not have it.
func TestAFieldIsWithheldInASchemaThatTheMetadataLacks(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id long, ssn string"})
	version, err := table.Open(t.Context(), w.Dir(), table.Options{Store: storage.New(storage.Options{AllowLocal: true})})
	require.NoError(t, err)
	bound, err := Bind(View{Withhold: []string{"ssn"}}, [][]int{{2}}, version, version.Schema())
	require.NoError(t, err)
	id := version.Schema().Fields[0]
	fitted, err := bound.Fit(version, &change.Schema{ID: 9, Fields: []change.Field{id, {ID: 7, Name: "ssn", Type: change.Type{Kind: change.String}}}}, nil, change.FieldSet{})
	require.NoError(t, err)
	require.Equal(t, []change.Field{id}, fitted.Delivered.Fields)
}
