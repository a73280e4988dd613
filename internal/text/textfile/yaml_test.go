package textfile

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func TestNoYAMLErrorQuotesAValue(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\ntoken: *S3CRET":     "line 2: a value that starts with * needs quotes",
		"token: !!int S3CRET":      "put quotes around",
		"token: &S3CRET [*S3CRET]": "put quotes around",
		"? [S3CRET]\n: 1":          "put quotes around",
		"token: @S3CRET":           "cannot start any token",
		"token: a: S3CRET":         "mapping values are not allowed",
		"a: 1\ntoken: 'S3CRET":     "line 2: found unexpected end",
	} {
		err := yaml.Unmarshal([]byte(text), new(any))
		require.Error(t, err, text)
		err = ExplainYAML(err, []byte(text))
		require.ErrorContains(t, err, want, text)
		require.NotContains(t, err.Error(), "S3CRET")
	}
}
