package object

import (
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/feedd/feedd/internal/text/property"
)

// Access says where a client with some properties would send its requests, and with which credentials.
type Access struct {
	// Endpoint and Proxy are URLs, or "" for the defaults.
	Endpoint, Proxy string
	// Secrets are the values that it would sign in with, some of which may be "".
	Secrets []string
	// Ambient says that it would look for credentials on this machine: in a default chain, a profile or a key file.
	Ambient bool
}

// Bool returns a property that is true or false, or the fallback if it is not set.
func Bool(properties property.Map, name string, fallback bool) (bool, error) {
	text := properties.First(name)
	if text == "" {
		return fallback, nil
	}
	value, err := strconv.ParseBool(strings.ToLower(text))
	if err != nil {
		return false, BadSetting("%s must be true or false", name)
	}
	return value, nil
}

// Endpoint checks a store's URL and drops its last slash. Without a scheme it is https, or http on loopback.
func Endpoint(setting, text string) (string, error) {
	guessed := !strings.Contains(text, "://")
	if guessed {
		text = "https://" + text
	}
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Hostname() == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" ||
		endpoint.User != nil || endpoint.RawQuery != "" {
		return "", BadSetting("%s must be a URL such as https://host:9000, with no credentials in it", setting)
	}
	if host := endpoint.Hostname(); guessed && (host == "localhost" || net.ParseIP(host).IsLoopback()) {
		endpoint.Scheme = "http"
	}
	return strings.TrimRight(endpoint.String(), "/"), nil
}
