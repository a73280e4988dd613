package auth

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/textfile"
)

// maxTokenBytes leaves a token room in NATS's line of 4 KiB.
const maxTokenBytes = 1024

// Token is the settings of one bearer token.
type Token struct {
	Name             string   `yaml:"name" doc:"What logs and errors call the token. Two tokens may share a name while one replaces the other."`
	Secret           string   `yaml:"token" doc:"The token itself, usually as ${VARIABLE}. Give this, token_file or sha256."`
	File             string   `yaml:"token_file" doc:"A file that holds the token, read again at each reload."`
	SHA256           string   `yaml:"sha256" doc:"The token's SHA-256 in hex, so that the server need not hold the token."`
	Tables           []string `yaml:"tables" doc:"Patterns of the served names that it is granted, such as sales.*; * alone grants all."`
	Exclude          []string `yaml:"exclude" doc:"Patterns of tables that it is not granted, even if tables has them."`
	Access           string   `yaml:"access" doc:"read, the default, or admin, which can also work the brake and seek or delete subscriptions." one-of:"read,admin"`
	UnrestrictedNATS bool     `yaml:"unrestricted_nats" doc:"Lets an admin of all tables do anything on the embedded NATS server, as feedd replay needs."`
}

// Validate reports the first bad setting, and never quotes a secret.
func (t Token) Validate() error {
	switch sources := slices.DeleteFunc([]string{t.Secret, t.File, t.SHA256}, isBlank); {
	case isBlank(t.Name):
		return change.Errorf(change.InvalidArgument, "a token has no name: give it one for logs and errors to use")
	case len(sources) != 1:
		return t.invalid("needs exactly one of token, token_file and sha256, and not an empty one")
	case len(t.Tables) == 0 || slices.ContainsFunc(t.Tables, isBlank):
		return t.invalid(`is granted no table: list patterns under its tables, or "*" for all`)
	case t.UnrestrictedNATS && (t.Access != "admin" || !t.coversAll()):
		return t.invalid(`has unrestricted_nats, which reaches every table: give it access: admin and tables: "*", without exclude`)
	case !isBlank(t.File):
		return nil
	}
	_, _, err := t.digest()
	return err
}

func (t Token) coversAll() bool {
	return len(t.Exclude) == 0 && slices.ContainsFunc(t.Tables, func(pattern string) bool { return strings.TrimSpace(pattern) == "*" })
}

// digest returns the token's hash, and its length where that is known.
func (t Token) digest() (sum Digest, length int, err error) {
	secret := t.Secret
	switch {
	case !isBlank(t.SHA256):
		decoded, err := hex.DecodeString(strings.TrimSpace(t.SHA256))
		if err != nil || len(decoded) != len(sum) || Digest(decoded) == sha256.Sum256(nil) {
			return sum, 0, t.invalid(`has a sha256 that is not the 64 hex digits of a token's hash: take them from printf %s "$TOKEN" | sha256sum`)
		}
		return Digest(decoded), 0, nil
	case !isBlank(t.File):
		text, err := textfile.Read(t.File)
		// The path stays out of the error, since it may be a token under the wrong key.
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			return sum, 0, t.invalid("has a token_file that cannot be read (" + failed.Err.Error() + "): check its path and permissions")
		} else if err != nil {
			return sum, 0, err
		}
		secret = string(text)
	}
	secret = strings.TrimSpace(secret)
	if secret == "" || len(secret) > maxTokenBytes || strings.ContainsFunc(secret, func(r rune) bool { return r < ' ' || r > '~' }) {
		return sum, 0, t.invalid("is not one line of 1 to 1,024 printable ASCII characters: make one with openssl rand -hex 32")
	}
	return DigestOf(secret), len(secret), nil
}

func (t Token) invalid(problem string) error {
	return change.Errorf(change.InvalidArgument, "token %.80q %s", t.Name, problem)
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
