//go:build servers

package hosted

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/watcher"
)

const delegation = "X-Iceberg-Access-Delegation"

type object = map[string]any

// Service is a running mock.
type Service struct {
	Profile
	// Addr is the catalog's host and port.
	Addr string
	// Entra issues the tokens of Azure's managed identity.
	Entra *Issuer
	// Restricted puts a column mask on every table.
	Restricted atomic.Bool

	backend      watcher.Catalog
	storeURL     string
	tokens, keys Issuer
	requests     atomic.Int64
}

// Start serves the tables of a backend, whose files are in the store at an endpoint.
func Start(t testing.TB, profile Profile, backend watcher.Catalog, endpoint string, entra *Issuer) *Service {
	t.Helper()
	target, err := url.Parse(endpoint)
	require.NoError(t, err)
	s := &Service{Profile: profile, Entra: entra, backend: backend}
	catalog, store := httptest.NewServer(s), httptest.NewServer(s.store(target))
	t.Cleanup(catalog.Close)
	t.Cleanup(store.Close)
	s.Addr, s.storeURL = catalog.Listener.Addr().String(), store.URL
	return s
}

// Revoke ends the storage credentials that the service has vended, and the tokens that it has issued for itself alone.
func (s *Service) Revoke() {
	s.keys.valid.Clear()
	if s.SignIn != Google {
		s.tokens.valid.Clear()
	}
}

func answer(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int, kind, message string) {
	answer(w, status, object{"error": object{"code": status, "type": kind, "message": message}})
}

func (s *Service) missing(w http.ResponseWriter, what string) {
	refuse(w, http.StatusNotFound, cmp.Or(s.Missing, "NoSuch"+what+"Exception"), what+" not found")
}

func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path, routed := strings.CutPrefix(r.URL.EscapedPath(), s.Path+"/v1/"+s.Prefix+"/")
	route := strings.Split(path, "/")
	for i := range route {
		route[i], _ = url.PathUnescape(route[i])
	}
	switch {
	case r.URL.Path == s.TokenPath:
		s.token(w, r)
	case !s.signedIn(r) || s.Header != "" && r.Header.Get(s.Header) == "":
		refuse(w, http.StatusUnauthorized, "NotAuthorizedException", "who are you?")
	case s.requests.Add(1)%10 == 1 && s.Throttles:
		refuse(w, http.StatusTooManyRequests, "TooManyRequestsException", "rate exceeded")
	case r.URL.Path == s.Path+"/v1/config" && r.FormValue("warehouse") == s.Warehouse:
		answer(w, http.StatusOK, object{"defaults": object{}, "overrides": object{"prefix": s.Prefix}})
	case routed && path == "sign":
		s.signRemotely(w, r)
	case routed && path == "namespaces":
		s.namespaces(w, r)
	case routed && len(route) == 3 && route[2] == "tables":
		s.tables(w, r, strings.Split(route[1], "\x1f"))
	case routed && len(route) == 4 && route[2] == "tables":
		s.table(w, r, watcher.Name{Namespace: strings.Split(route[1], "\x1f"), Table: route[3]})
	default:
		http.NotFound(w, r)
	}
}

func (s *Service) namespaces(w http.ResponseWriter, r *http.Request) {
	var parent []string
	if text := r.FormValue("parent"); text != "" && s.Levels != FlatIgnoring {
		parent = strings.Split(text, "\x1f")
	}
	if parent != nil && s.Levels == FlatRefusing {
		refuse(w, http.StatusBadRequest, "BadRequestException", "namespaces have one level")
		return
	}
	found, err := s.backend.Namespaces(r.Context(), parent)
	slices.SortFunc(found, slices.Compare)
	page(w, r, s.NextPage, "namespaces", found, err)
}

func (s *Service) tables(w http.ResponseWriter, r *http.Request, namespace []string) {
	siblings, err := s.backend.Namespaces(r.Context(), namespace[:len(namespace)-1])
	if err == nil && !slices.ContainsFunc(siblings, func(other []string) bool { return slices.Equal(other, namespace) }) {
		s.missing(w, "Namespace")
		return
	}
	names, err := s.backend.Tables(r.Context(), namespace)
	slices.SortFunc(names, func(a, b watcher.Name) int { return cmp.Compare(a.Table, b.Table) })
	var found []object
	for _, name := range names {
		found = append(found, object{"namespace": name.Namespace, "name": name.Table})
	}
	page(w, r, s.NextPage, "identifiers", found, err)
}

// page answers with one item at a time, if the service pages.
func page[T any](w http.ResponseWriter, r *http.Request, nextKey, field string, all []T, err error) {
	if err != nil {
		refuse(w, http.StatusInternalServerError, "ServerError", err.Error())
		return
	}
	body := object{field: append([]T{}, all...)}
	if at, _ := strconv.Atoi(r.FormValue("pageToken")); nextKey != "" && at < len(all) {
		if body[field] = all[at : at+1]; at+1 < len(all) {
			body[nextKey] = strconv.Itoa(at + 1)
		}
	}
	answer(w, http.StatusOK, body)
}

func (s *Service) table(w http.ResponseWriter, r *http.Request, name watcher.Name) {
	loaded, err := s.backend.Load(r.Context(), name, nil)
	if err == nil && r.Method == http.MethodPost && (s.Access != VendsIfAsked || r.Header.Get(delegation) != "") {
		err = s.commit(r, name, loaded.UUID())
	}
	var metadata json.RawMessage
	if err == nil {
		metadata, err = loaded.Store().ReadAll(r.Context(), loaded.MetadataLocation(), 1<<20)
	}
	switch asked := r.Header.Get(delegation) != ""; {
	case errors.Is(err, watcher.ErrNoTable):
		s.missing(w, "Table")
		return
	case err != nil:
		refuse(w, http.StatusInternalServerError, "ServerError", err.Error())
		return
	case asked && s.Access == Declines || !asked && s.Access == VendsIfAsked:
		refuse(w, http.StatusBadRequest, "IllegalArgumentException", "the access delegation does not suit this catalog")
		return
	}
	if s.ETags {
		etag := fmt.Sprint(loaded.MetadataLocation(), s.Restricted.Load())
		if s.ETagsLapse {
			etag += fmt.Sprint(time.Now().Unix())
		}
		if w.Header().Set("ETag", strconv.Quote(etag)); r.Header.Get("If-None-Match") == strconv.Quote(etag) {
			w.WriteHeader(http.StatusNotModified)
			return
		}
	}
	body := object{"metadata-location": loaded.MetadataLocation(), "metadata": metadata}
	if s.Restricted.Load() {
		body["read-restrictions"] = object{"required-column-projections": []object{{"field-id": 2, "action": "replace-with-null"}}}
	}
	s.grantAccess(r, loaded, body)
	answer(w, http.StatusOK, body)
}

// commit takes changes of tags, which are all that feedd commits.
func (s *Service) commit(r *http.Request, name watcher.Name, uuid [16]byte) error {
	var body struct {
		Updates []struct {
			Action   string
			Ref      string `json:"ref-name"`
			Snapshot int64  `json:"snapshot-id"`
			MaxAgeMS int64  `json:"max-ref-age-ms"`
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return err
	}
	add, remove := map[string]watcher.Tag{}, []string{}
	for _, update := range body.Updates {
		if update.Action == "remove-snapshot-ref" {
			remove = append(remove, update.Ref)
		} else {
			add[update.Ref] = watcher.Tag{Snapshot: update.Snapshot, MaxAge: time.Duration(update.MaxAgeMS) * time.Millisecond}
		}
	}
	return s.backend.(watcher.Tagger).SetTags(r.Context(), name, uuid, add, remove)
}
