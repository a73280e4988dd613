package jetstream

import (
	"cmp"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
)

// Connection says how to reach a NATS server that runs outside feedd.
type Connection struct {
	URL             string `yaml:"url" doc:"The NATS servers to use in place of the embedded one, with commas between them; a URL may hold a user and password, or a token."`
	CredentialsFile string `yaml:"credentials_file" doc:"A NATS .creds file with the user's JWT and seed."`
	NKeyFile        string `yaml:"nkey_file" doc:"A file with the user's NKey seed."`
	CAFile          string `yaml:"ca_file" doc:"The certificates in PEM that vouch for the servers, in place of the system's; it turns TLS on."`
	CertFile        string `yaml:"cert_file" doc:"A client certificate in PEM, for servers that ask for one."`
	KeyFile         string `yaml:"key_file" doc:"The private key of cert_file."`
	Domain          string `yaml:"domain" doc:"The JetStream domain that holds the streams, if the servers are leaf nodes of it."`
	TLSFirst        bool   `yaml:"tls_first" doc:"Starts with the TLS handshake, for servers that set handshake_first."`
}

// Validate reports the first bad setting.
func (c Connection) Validate() error {
	switch {
	case c.URL == "" && c != Connection{}:
		return change.Errorf(change.InvalidArgument, "credentials, certificates and a domain for NATS need the server's URL: set url, or pass --nats-url")
	case (c.CertFile == "") != (c.KeyFile == ""):
		return change.Errorf(change.InvalidArgument, "a client certificate for NATS needs both cert_file and key_file")
	case c.CredentialsFile != "" && c.NKeyFile != "":
		return change.Errorf(change.InvalidArgument, "NATS takes credentials_file or nkey_file, not both")
	case strings.ContainsAny(c.Domain, ".*> \t\r\n"):
		return change.Errorf(change.InvalidArgument, "%q cannot name a JetStream domain: give the one word that the server has as its domain", c.Domain)
	case c.URL == "":
		return nil
	}
	_, err := c.hosts()
	return err
}

// PublicURL returns the servers' URL without their secrets.
func (c Connection) PublicURL() string {
	hosts, _ := c.hosts()
	if scheme, _, found := strings.Cut(strings.TrimSpace(c.URL), "://"); found && !strings.ContainsAny(scheme, ",@") {
		return scheme + "://" + strings.ReplaceAll(hosts, ", ", ","+scheme+"://")
	}
	return strings.ReplaceAll(hosts, ", ", ",")
}

// hosts names the servers without their secrets.
func (c Connection) hosts() (string, error) {
	var hosts []string
	for server := range strings.SplitSeq(c.URL, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		parsed, err := url.Parse(server)
		if err != nil || parsed.Hostname() == "" || strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") ||
			!slices.Contains([]string{"nats", "tls", "ws", "wss"}, parsed.Scheme) {
			return "", change.Errorf(change.InvalidArgument,
				"the NATS URL is not of the form nats://[USER:PASSWORD@]HOST:PORT: correct it, and percent-encode any punctuation in a password")
		}
		hosts = append(hosts, parsed.Host)
	}
	return strings.Join(hosts, ", "), nil
}

// Connect returns a connection that reconnects for ever, and holds nothing back while it is down.
// A server that is out of reach now is [change.Unavailable]. The logger may be nil.
func (c Connection) Connect(logger *slog.Logger) (*nats.Conn, error) {
	hosts, err := c.hosts()
	if err = cmp.Or(err, c.Validate()); err != nil {
		return nil, err
	}
	options, err := c.credentials()
	if err != nil {
		return nil, err
	}
	conn, err := nats.Connect(c.URL, append(options, behaviour(cmp.Or(logger, slog.New(slog.DiscardHandler)))...)...)
	switch {
	case err == nil:
		return conn, nil
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthExpired), errors.Is(err, nats.ErrAuthRevoked):
		return nil, change.Errorf(change.Denied, "NATS at %s refuses the credentials (%w): put a user or token in the URL, or set credentials_file", hosts, err)
	case errors.Is(err, nats.ErrTLS), errors.Is(err, nats.ErrSecureConnWanted):
		return nil, change.Errorf(change.Denied, "cannot speak TLS with NATS at %s (%w): check ca_file, cert_file and key_file", hosts, err)
	default:
		return nil, change.Errorf(change.Unavailable, "cannot connect to NATS at %s (%w): check the URL, and that the server runs", hosts, err)
	}
}

// JetStream returns the API that a connection reaches, in the domain if there is one.
func (c Connection) JetStream(conn *nats.Conn) (natsjs.JetStream, error) {
	if c.Domain != "" {
		return natsjs.NewWithDomain(conn, c.Domain, natsjs.WithDefaultTimeout(requestTimeout))
	}
	return natsjs.New(conn, natsjs.WithDefaultTimeout(requestTimeout))
}

func (c Connection) credentials() ([]nats.Option, error) {
	var options []nats.Option
	if c.CredentialsFile != "" {
		if _, err := os.Stat(c.CredentialsFile); err != nil {
			return nil, change.Errorf(change.InvalidArgument, "cannot read the NATS credentials_file: %w", err)
		}
		options = append(options, nats.UserCredentials(c.CredentialsFile))
	}
	if c.NKeyFile != "" {
		option, err := nats.NkeyOptionFromSeed(c.NKeyFile)
		if err != nil {
			return nil, change.Errorf(change.InvalidArgument, "cannot read the NATS nkey_file: %w", err)
		}
		options = append(options, option)
	}
	if c.CAFile != "" {
		options = append(options, nats.RootCAs(c.CAFile))
	}
	if c.CertFile != "" {
		options = append(options, nats.ClientCert(c.CertFile, c.KeyFile))
	}
	if c.TLSFirst {
		options = append(options, nats.TLSHandshakeFirst())
	}
	// Applying an option reads its files, so a bad one is told apart from a server that is down.
	for _, option := range options {
		if err := option(new(nats.GetDefaultOptions())); err != nil {
			return nil, change.Errorf(change.InvalidArgument, "cannot use a file named in the settings for NATS: %w", err)
		}
	}
	return options, nil
}

func behaviour(logger *slog.Logger) []nats.Option {
	return []nats.Option{
		nats.Name("feedd"), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectBufSize(-1), nats.ReconnectWait(500 * time.Millisecond),
		// A server that hangs is left within a lease.
		nats.PingInterval(2 * time.Second), nats.MaxPingsOutstanding(2), nats.FlusherTimeout(10 * time.Second), nats.ReconnectOnFlusherError(),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { logger.Warn("lost the connection to NATS", "error", err) }),
		nats.ReconnectHandler(func(conn *nats.Conn) { logger.Info("connected to NATS again", "server", conn.ConnectedAddr()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			logger.Warn("NATS reports an error", "error", err)
		}),
	}
}
