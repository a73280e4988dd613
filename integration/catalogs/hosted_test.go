//go:build servers

package catalogs

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/integration/catalogs/hosted"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/sources/catalogs"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
)

// TestHosted runs the suite against the mock of each service, with the settings that the manual gives for it.
func TestHosted(t *testing.T) {
	entra := &hosted.Issuer{}
	identity := httptest.NewServer(entra)
	t.Cleanup(identity.Close)
	// With these, as on App Service, Azure's default chain asks at that URL alone.
	t.Setenv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential")
	t.Setenv("IDENTITY_ENDPOINT", identity.URL)
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "CLIENT_ID", "S3_KEY_ID"} {
		t.Setenv(name, hosted.ClientID)
	}
	for _, name := range []string{"IDENTITY_HEADER", "AWS_SECRET_ACCESS_KEY", "CLIENT_SECRET", "S3_SECRET", "ACCESS_TOKEN", "API_TOKEN"} {
		t.Setenv(name, hosted.Secret)
	}
	stores := map[string]lake{"s3": s3Lake(t), "gs": gcsLake(t), "abfs": azureLake(t)}
	for _, profile := range hosted.Profiles() {
		t.Run(profile.Name, func(t *testing.T) {
			t.Parallel()
			l, service := hostedLake(t, profile, stores[profile.Scheme], entra)
			own := []scenario{{"renews", func(s suite, t *testing.T) { s.renews(t, service) }}}
			if profile.Tags {
				own = append(own, scenario{"tags", suite.tagsBesideAWriter})
			}
			switch profile.Name {
			case "s3tables":
				own = append(own, scenario{"protect", suite.refusesProtect})
			case "polaris":
				own = append(own, scenario{"restricted", func(s suite, t *testing.T) { s.stopsWhenRestricted(t, service) }},
					scenario{"behind", func(s suite, t *testing.T) { s.stopsBehindWhenRestricted(t, service) }})
			}
			accept(t, l, own)
		})
	}
}

// hostedLake has PyIceberg write to a SQL catalog in a store, which feedd sees only through the mock.
func hostedLake(t *testing.T, profile hosted.Profile, store lake, entra *hosted.Issuer) (lake, *hosted.Service) {
	private := properties{
		"type": "sql", "uri": "sqlite:///" + filepath.Join(t.TempDir(), "catalog.db"), "catalog-name": "python",
		"warehouse": store.writer["warehouse"] + "/" + profile.Name,
	}
	backend, err := catalogs.Open(t.Context(), "", merged(store.reader, private), table.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = backend.Close() })
	service := hosted.Start(t, profile, backend, store.endpoint, entra)
	gate := openGate(t, service.Addr)
	wrong := map[hosted.SignIn]properties{
		hosted.FixedToken: {"token": "not-the-password"}, hosted.SecretInBody: {"credential": "feedd:not-the-password"},
		hosted.SecretByBasic: {"auth.oauth2.client_secret": "not-the-password"},
		hosted.SigV4:         {"rest.access-key-id": hosted.ClientID, "rest.secret-access-key": "not-the-password"},
		hosted.Google:        {"auth.type": "none"}, hosted.Entra: {"auth.type": "none"},
	}
	return lake{
		reader: merged(pasted(t, profile, gate.addr), service.StoreSettings()), writer: merged(store.writer, private),
		restart: gate.interrupt, wrong: wrong[profile.SignIn], renames: true, nested: profile.Levels == hosted.Nested,
	}, service
}

// pasted returns the manual's settings for a service, with the mock for every host.
func pasted(t *testing.T, profile hosted.Profile, addr string) properties {
	page, err := os.ReadFile("../../docs/catalogs.md")
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)\n### " + regexp.QuoteMeta(profile.Heading) + "\n[^#]*?```yaml\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, block, "docs/catalogs.md has no settings for %s", profile.Heading)
	keyFile := filepath.Join(t.TempDir(), "key.json")
	key := fmt.Sprintf(`{"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": %q, "token_uri": "http://%s/token"}`, hosted.Secret, addr)
	require.NoError(t, os.WriteFile(keyFile, []byte(key), 0o600))
	text := regexp.MustCompile(`https?://[^/\s]+`).ReplaceAllString(string(block[1]), "http://"+addr)
	file := filepath.Join(t.TempDir(), "feedd.yaml")
	require.NoError(t, os.WriteFile(file, []byte(strings.ReplaceAll(text, "${KEY_FILE}", keyFile)), 0o600))
	settings, err := config.Load(file, nil)
	require.NoError(t, err)
	require.Contains(t, settings.Catalogs, "lake")
	return settings.Catalogs["lake"]
}

// renews reads on with a table that was loaded before its token and its credentials were revoked.
func (s suite) renews(t *testing.T, service *hosted.Service) {
	s.python.create(t, "renewed.orders", 1)
	known := load(t, s.open(t, nil), "renewed.orders")
	for range 2 {
		_, err := known.Store().ReadAll(t.Context(), known.MetadataLocation(), 1<<20)
		require.NoError(t, err)
		service.Revoke()
	}
}

func (s suite) refusesProtect(t *testing.T) {
	const name, refusal = "guarded.orders", "any tag stops snapshot expiry"
	first := s.python.create(t, name, 1)
	file := s.configure(t, properties{"protect": "true"})
	found, _, err := rig.Run(t, "check", "--config", file, name)
	require.Error(t, err)
	require.Contains(t, found, refusal)

	server := rig.Serve(t, "--config", file, name)
	server.Await(t, func() error {
		if status, _, _ := rig.Run(t, "status", "--http-addr", server.HTTP); !strings.Contains(status, refusal) {
			return fmt.Errorf("the status does not say why there are no tags: %s", status)
		}
		return nil
	})
	subscribe(t, server, client.Request{Table: name}).expect(t, change.StepBackfill, first)
	require.Equal(t, map[string]int64{"main": first.Snapshot}, s.python.do(t, "read", name, nil).Refs)
}

// stopsWhenRestricted masks a column of a table that is being read. Its next commit must reach nobody.
func (s suite) stopsWhenRestricted(t *testing.T, service *hosted.Service) {
	const name = "masked.orders"
	first := s.python.create(t, name, 1)
	server := rig.Serve(t, "--config", s.configure(t, nil), "--no-nats", name)
	awaitServed(t, server, name)
	open := subscribe(t, server, client.Request{Table: name})
	open.expect(t, change.StepBackfill, first)

	service.Restricted.Store(true)
	defer service.Restricted.Store(false)
	s.python.append(t, name, 2)
	requireRefused := func(reader *replica) {
		_, err, _ := reader.next()
		require.Equal(t, change.Unsupported, change.ReasonOf(err), "%v", err)
		require.ErrorContains(t, err, "read-restrictions")
	}
	requireRefused(open)
	requireRefused(subscribe(t, server, client.Request{Table: name}))
}

// stopsBehindWhenRestricted masks a column while a reader has steps planned, which need nothing more of the catalog.
func (s suite) stopsBehindWhenRestricted(t *testing.T, service *hosted.Service) {
	const name = "masked.refunds"
	first := s.python.create(t, name, 1)
	second := s.python.append(t, name, 2)
	s.python.append(t, name, 3)
	polls := watcher.New(watcher.Options{})
	defer polls.Close()
	engine, err := differ.New(config.Config{}.Engine(""))
	require.NoError(t, err)
	defer func() { _ = engine.Close() }()
	watch, options := polls.Watch(s.open(t, nil), nameOf(t, name), time.Hour), feed.Options{From: feed.Earliest(), Follow: true}
	reader, err := feed.New(name, watch, engine, options).Open(t.Context(), options)
	require.NoError(t, err)
	defer reader.Close()
	behind := replicate(t, reader.Events)
	behind.expect(t, change.StepBackfill, first)
	behind.expect(t, change.StepCommit, second)

	service.Restricted.Store(true)
	defer service.Restricted.Store(false)
	_, err = watch.Refresh(t.Context())
	require.ErrorIs(t, err, watcher.ErrRestricted)
	_, err, _ = behind.next()
	require.ErrorIs(t, err, watcher.ErrRestricted)
}
