package auth

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
)

var everything = []string{"*"}

func TestRights(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(file, []byte("\ufeffsales-admin\r\n"), 0o600))
	keyring, err := Load([]Token{
		{Name: "reader", Secret: " sales-reader\n", Tables: []string{"sales.*"}, Exclude: []string{"*.pay"}},
		{Name: "keeper", File: file, Tables: []string{"sales.*"}, Access: "admin"},
		{Name: "root", SHA256: fmt.Sprintf("%X", DigestOf("root")), Tables: everything, Access: "admin"},
		{Name: "nearly", Secret: "nearly-root-and-long", Tables: everything, Exclude: []string{"hr.*"}, Access: "admin"},
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"reader", "keeper"}, keyring.Short())

	// Each letter answers one question: known, reads and administers sales.orders, reads sales.pay, reads hr.people, administers all.
	for header, want := range map[string]string{
		"Bearer sales-reader":         "yynnnn",
		"bearer  sales-admin ":        "yyyynn",
		"BEARER root":                 "yyyyyy",
		"Bearer nearly-root-and-long": "yyyynn",
		"":                            "nnnnnn",
		"Bearer":                      "nnnnnn",
		"root":                        "nnnnnn",
		"Basic root":                  "nnnnnn",
		"Bearer Root":                 "nnnnnn",
		fmt.Sprintf("Bearer %X", DigestOf("root")): "nnnnnn",
	} {
		var got string
		for _, err := range []error{
			keyring.Authorize(header, "", false), keyring.Authorize(header, "sales.orders", false), keyring.Authorize(header, "sales.orders", true),
			keyring.Authorize(header, "sales.pay", false), keyring.Authorize(header, "hr.people", false), keyring.Authorize(header, "", true),
		} {
			got += map[change.Reason]string{"": "y", change.Denied: "n"}[change.ReasonOf(err)]
		}
		assert.Equal(t, want, got, header)
	}
}

func TestBadTokensAreRefusedWithoutBeingQuoted(t *testing.T) {
	const secret = "hunter2"
	empty := filepath.Join(t.TempDir(), "empty")
	require.NoError(t, os.WriteFile(empty, []byte("\n"), 0o600))
	for _, bad := range []struct {
		want  string
		token Token
	}{
		{"exactly one", Token{Secret: " ", Tables: everything}},
		{"exactly one", Token{Secret: secret, File: empty, Tables: everything}},
		{"no table", Token{Secret: secret}},
		{"64 hex digits", Token{SHA256: secret, Tables: everything}},
		{"64 hex digits", Token{SHA256: fmt.Sprintf("%x", DigestOf("")), Tables: everything}},
		{"cannot be read", Token{File: secret, Tables: everything}},
		{"one line", Token{File: empty, Tables: everything}},
		{"one line", Token{Secret: secret + "\nmore", Tables: everything}},
		{"one line", Token{Secret: strings.Repeat(secret, 200), Tables: everything}},
		{"access: admin", Token{Secret: secret, Tables: everything, UnrestrictedNATS: true}},
		{"access: admin", Token{Secret: secret, Tables: []string{"db.*"}, Access: "admin", UnrestrictedNATS: true}},
		{"same secret", Token{Secret: "first", Tables: everything}},
	} {
		bad.token.Name = "second"
		_, err := Load([]Token{{Name: "one", Secret: "first", Tables: everything}, bad.token})
		require.ErrorContains(t, err, bad.want)
		assert.NotContains(t, err.Error(), secret)
	}
}
