// Package auth turns bearer tokens into rights on tables.
//
// A [Keyring] never changes, and holds only the hashes of its tokens. A reload makes a
// new one, and streams keep asking the newest, which is how a revocation reaches them.
package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/names"
)

// safeLength is the length below which a token may be guessed.
const safeLength = 16

// Digest is a token's SHA-256.
type Digest [sha256.Size]byte

// DigestOf hashes a token as a caller presents it.
func DigestOf(token string) Digest { return sha256.Sum256([]byte(strings.TrimSpace(token))) }

// Grant is what one token may do.
type Grant struct {
	Name             string
	UnrestrictedNATS bool
	digest           Digest
	tables           names.Patterns
	admin, all       bool
}

// Reads reports whether the token may read the table.
func (g *Grant) Reads(table string) bool { return g.all || g.tables.Match(table) }

// Refusal returns the error for a table that the token may not read.
func (g *Grant) Refusal(table string) error {
	return change.Errorf(change.Denied, "token %q is not granted table %.200q: ask the server's operator to add it to the token's tables", g.Name, table)
}

// Keyring is a server's tokens. One without any lets everyone do everything.
type Keyring struct {
	grants []*Grant
	short  []string
}

// Load reads the tokens' files.
func Load(tokens []Token) (*Keyring, error) {
	k := new(Keyring)
	for _, token := range tokens {
		if err := token.Validate(); err != nil {
			return nil, err
		}
		digest, length, err := token.digest()
		if err != nil {
			return nil, err
		}
		if other := k.Find(digest); other != nil {
			return nil, change.Errorf(change.InvalidArgument, "tokens %.80q and %.80q are the same secret: give each its own", other.Name, token.Name)
		}
		if length > 0 && length < safeLength {
			k.short = append(k.short, token.Name)
		}
		k.grants = append(k.grants, &Grant{
			Name: token.Name, UnrestrictedNATS: token.UnrestrictedNATS, digest: digest,
			tables: names.Patterns{Include: token.Tables, Exclude: token.Exclude}, admin: token.Access == "admin", all: token.coversAll(),
		})
	}
	return k, nil
}

// Open reports whether there are no tokens.
func (k *Keyring) Open() bool { return len(k.grants) == 0 }

// Short returns the names of the tokens that are short enough to guess.
func (k *Keyring) Short() []string { return k.short }

// Find returns a token's grant, or nil. It compares with every token, in constant time.
func (k *Keyring) Find(digest Digest) (found *Grant) {
	for _, grant := range k.grants {
		if subtle.ConstantTimeCompare(grant.digest[:], digest[:]) == 1 {
			found = grant
		}
	}
	return found
}

// Authorize returns nil if the caller that sent this Authorization header may read the table, or administer it.
// The table "" asks whether the caller is known, or with admin whether it administers every table.
func (k *Keyring) Authorize(header, table string, admin bool) error {
	if k.Open() {
		return nil
	}
	scheme, token, _ := strings.Cut(strings.TrimSpace(header), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return change.Errorf(change.Denied, `this server needs a token: set FEEDD_TOKEN, or send the header "Authorization: Bearer TOKEN"`)
	}
	switch grant := k.Find(DigestOf(token)); {
	case grant == nil:
		return change.Errorf(change.Denied, "the token is wrong, or has been revoked: ask the server's operator for another")
	case table != "" && !grant.Reads(table):
		return grant.Refusal(table)
	case admin && !grant.admin:
		return change.Errorf(change.Denied, "token %q may only read: use one with admin access", grant.Name)
	case admin && table == "" && !grant.all:
		return change.Errorf(change.Denied, `token %q administers only some tables: use one that is granted "*"`, grant.Name)
	default:
		return nil
	}
}
