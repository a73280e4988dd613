package redact

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAPropertyKeepsAllButItsSecrets(t *testing.T) {
	for _, name := range []string{"db.password", "s3.secret-access-key", "API_TOKEN", "jdbc.pwd"} {
		require.Equal(t, mask, Property(name, "hunter2"), name)
	}
	for value, want := range map[string]string{
		"postgres://app:hunter/2@db/shop":           "postgres://***@db/shop",
		"https://x.test/a?sv=1&sig=hunter2&se=2":    "https://x.test/a?sv=1&sig=***&se=2",
		`{"user": "ada", "password": "hunter \"2"}`: `{"user": "ada", "password": ***}`,
		"load --conf spark.db.secret=hunter2 now":   "load --conf spark.db.secret=*** now",
		"sent with Bearer hunter2hunter2":           "sent with Bearer ***",
		"ada@example.com ran https://ci.test/job/7": "ada@example.com ran https://ci.test/job/7",
	} {
		require.Equal(t, want, Property("author", value))
	}
}
