package redact

import (
	"regexp"
	"strings"
	"sync"
)

var (
	// signIn is a URL's user and password, also in the form of Oracle's JDBC driver.
	signIn = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(://)[^\s/]*:\S*@|(://)[^\s/:]{20,}@|(:thin:)\S*@`) })
	// scheme is the value of an Authorization header.
	scheme = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(Bearer|Basic)( +)[\w.~+/=-]{8,}`) })
	// assignment is a name before its value, as in a query, a command line or JSON.
	assignment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([\w.-]+)\\?["']?\s*[=:]\s*`) })
	assigned   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^\s&;]+)`) })
)

// Property returns a value that someone else has set under a name, with a mask wherever it looks like a secret.
func Property(name, value string) string {
	if value != "" && namesSecret(name) {
		return mask
	}
	rest := scheme().ReplaceAllString(signIn().ReplaceAllString(value, "$1$2$3"+mask+"@"), "$1$2"+mask)
	var out strings.Builder
	for {
		at := assignment().FindStringSubmatchIndex(rest)
		if at == nil {
			return out.String() + rest
		}
		out.WriteString(rest[:at[1]])
		secret := namesSecret(rest[at[2]:at[3]])
		if rest = rest[at[1]:]; secret {
			out.WriteString(mask)
			rest = rest[len(assigned().FindString(rest)):]
		}
	}
}

// namesSecret also knows the names that feedd's own settings never have.
func namesSecret(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r < 'a' || r > 'z' })
	for _, word := range words {
		switch word {
		case "pwd", "pass", "passwd", "passphrase", "sig", "signature", "auth", "token", "credential", "credentials":
			return true
		}
	}
	return isSecret(name)
}
