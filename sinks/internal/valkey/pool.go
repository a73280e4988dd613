package valkey

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"
	"sync"

	client "github.com/valkey-io/valkey-go"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/sinks/internal/kv"
)

// Pool is the connections that the sinks of one server share.
type Pool struct {
	options client.ClientOption
	secrets redact.Secrets

	mu     sync.Mutex
	client client.Client
}

// NewPool connects to nothing yet. The URL is valid, and secure is nil unless it has certificates of its own.
func NewPool(url string, size int, secure *tls.Config) *Pool {
	options, _ := client.ParseURL(url)
	if secure != nil {
		options.TLSConfig = secure
	}
	options.ForceSingleClient = options.Sentinel.MasterSet == ""
	options.DisableCache, options.DisableRetry, options.PipelineMultiplex, options.BlockingPoolSize = true, true, -1, size
	options.ReadBufferEachConn, options.WriteBufferEachConn, options.RingScaleEachConn = 32<<10, 32<<10, 5
	return &Pool{options: options, secrets: redact.Secrets{}.With(options.Password)}
}

// Close hangs up.
func (p *Pool) Close() {
	if p.client != nil {
		p.client.Close()
	}
}

// Store returns the keys with a prefix.
func (p *Pool) Store(prefix string) (kv.Store, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.client == nil {
		connected, err := client.NewClient(p.options)
		if err != nil {
			if connected != nil {
				connected.Close()
			}
			return nil, p.explain(err)
		}
		p.client = connected
	}
	return &store{pool: p, client: p.client, prefix: prefix, stateKey: prefixesKey + ":" + prefix}, nil
}

func (p *Pool) explain(err error) error {
	if err == nil || change.ReasonOf(err) != "" {
		return err
	}
	message := p.secrets.Quote(err.Error())
	_, answered := errors.AsType[*client.ValkeyError](err)
	switch code, _, _ := strings.Cut(message, " "); {
	case slices.Contains([]string{"NOAUTH", "WRONGPASS", "NOPERM"}, code):
		return change.Errorf(change.Denied, "Valkey says: %s: correct the user and password, or allow what is missing", message)
	case !answered:
		return change.Errorf(change.Unavailable, "Valkey is out of reach: %s", message)
	case slices.Contains([]string{"LOADING", "BUSY", "OOM", "READONLY", "MISCONF", "MASTERDOWN", "NOREPLICAS"}, code), strings.Contains(message, "max number of clients"):
		return change.Errorf(change.Unavailable, "Valkey says: %s", message)
	case slices.Contains([]string{"MOVED", "CROSSSLOT", "CLUSTERDOWN"}, code):
		return change.Errorf(change.InvalidArgument, "Valkey says: %s: a cluster cannot write rows and their position together, so name a server without cluster mode", message)
	default:
		return change.Errorf(change.Conflict, "Valkey says: %s: change what stands in the way, and the sink goes on by itself", message)
	}
}
