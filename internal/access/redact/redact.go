// Package redact keeps secrets out of text that is shown or logged.
package redact

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

const mask = "***"

// URI returns an address without its user, password and parameters. It
// does not parse the address, so a malformed one gives nothing away either.
func URI(uri string) string {
	if strings.HasPrefix(uri, "/") && !strings.HasPrefix(uri, "//") {
		return uri
	}
	start := 0
	if slashes := strings.Index(uri, "//"); slashes >= 0 && !strings.ContainsAny(uri[:slashes], "@?=") {
		start = slashes + len("//")
	}
	scheme, rest := uri[:start], uri[start:]
	at, parameters := strings.LastIndexByte(rest, '@'), strings.IndexAny(rest, "?;#=")
	authority, _, _ := strings.Cut(rest, "/")
	switch {
	case isBucket(scheme) && !strings.Contains(authority, ":"):
		// Its "@" follows a container, and its "=" is part of a folder's name.
		path, _, _ := strings.Cut(uri, "?")
		return path
	case at >= 0 && parameters >= 0 && parameters < at:
		// Either the password has a "?" or a parameter has an "@", so no part is safe.
		return scheme + mask
	case parameters >= 0:
		return scheme + rest[at+1:parameters]
	default:
		return scheme + rest[at+1:]
	}
}

func isBucket(scheme string) bool {
	return slices.Contains([]string{"s3", "s3a", "s3n", "gs", "gcs", "abfs", "abfss", "wasb", "wasbs", "file"}, strings.ToLower(strings.TrimSuffix(scheme, "://")))
}

// Secrets are the values that must not be shown, longest first.
type Secrets []string

// Of finds the secrets among a catalog's or a store's properties, and within their URIs.
func Of(properties map[string]string) Secrets {
	var secrets Secrets
	for key, value := range properties {
		if isSecret(key) {
			// "id:secret" and "Bearer token" may each come back in halves.
			secrets = secrets.With(value, value[strings.LastIndexAny(value, ": ")+1:])
		}
		if parsed, err := url.Parse(strings.TrimPrefix(value, "jdbc:")); err == nil {
			password, _ := parsed.User.Password()
			secrets = secrets.With(password)
			for name, values := range parsed.Query() {
				if isSecret(name) {
					secrets = secrets.With(values...)
				}
			}
		}
	}
	return secrets
}

func isSecret(key string) bool {
	key = strings.ToLower(key)
	has := func(word string) bool { return strings.Contains(key, word) }
	ends := func(word string) bool { return strings.HasSuffix(key, word) }
	return slices.ContainsFunc([]string{"secret", "password", "authorization", "cookie", "sas-token", "connection-string"}, has) ||
		slices.ContainsFunc([]string{"token", "credential", "key"}, ends)
}

// With returns the secrets and some more, as they are and as a URL would hold them.
func (s Secrets) With(values ...string) Secrets {
	all := slices.Clone(s)
	for _, value := range values {
		if value != "" {
			all = append(all, value, url.QueryEscape(value))
		}
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(all)
}

// maxQuoted is how much of a server's message goes into an error.
const maxQuoted = 400

// Quote makes a message from a server or a library fit for an error: one short printable line without secrets.
func (s Secrets) Quote(message string) string {
	for _, secret := range s {
		message = strings.ReplaceAll(message, secret, mask)
	}
	if len(message) > maxQuoted {
		message = message[:maxQuoted] + "…"
	}
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(message, ""), isBlank), " ")
}

func isBlank(r rune) bool { return r <= ' ' || r >= 0x7f && r <= 0xa0 }
