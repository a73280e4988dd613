package nudge

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	const path = "db/t x/metadata/v2.metadata.json"
	file := Nudge{Paths: []string{path}}
	for body, want := range map[string]Nudge{
		"\ufeffdb.t\r\n":   {Tables: []string{"db.t"}},
		`{"table":"db.t"}`: {Tables: []string{"db.t"}},
		path:               file,
		`{"Records":[{"s3":{"object":{"key":"db%2Ft+x%2Fmetadata%2Fv2.metadata.json"}}}]}`: file,
		`{"detail":{"object":{"key":"` + path + `"}}}`:                                     file,
		`{"kind":"storage#object","name":"` + path + `","size":"12"}`:                      file,
		`{"message":{"attributes":{"objectId":"` + path + `"}}}`:                           file,
		`[{"subject":"/blobServices/default/containers/lake/blobs/` + path + `"}]`:         file,
		`{"table":`:                     {},
		"":                              {},
		strings.Repeat("x", MaxBytes+1): {},
	} {
		require.Equal(t, want, Parse([]byte(body)), "%.100s", body)
	}
}
