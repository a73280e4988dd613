package main

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite"

	"github.com/feedd/feedd/testkit/tablewriter"
)

const namespace = "idle"

// idleLake is a warehouse of real tables in one namespace.
type idleLake struct {
	warehouse string
	// pointers has each table's metadata file.
	pointers map[string]string
}

func writeIdleLake(warehouse string, tables, commits int) (idleLake, error) {
	l := idleLake{warehouse: warehouse, pointers: map[string]string{}}
	for i := range tables {
		name := fmt.Sprintf("t%04d", i)
		writer, err := tablewriter.Create(filepath.Join(warehouse, namespace, name), tablewriter.Options{Columns: "id long key, note string", Seed: uint64(i + 1)})
		if err != nil {
			return l, err
		}
		for id := range commits {
			writer.Append(tablewriter.Row{"id": id, "note": name})
		}
		if err := writer.Err(); err != nil {
			return l, err
		}
		l.pointers[name] = writer.MetadataFile()
	}
	return l, nil
}

// catalog returns the address of the tables as a hadoop, sql or rest catalog, and what stops it.
func (l idleLake) catalog(kind string) (uri string, stop func(), err error) {
	switch kind {
	case "hadoop":
		return l.warehouse, func() {}, nil
	case "sql":
		path := l.warehouse + ".db"
		return "sqlite:///" + path, func() {}, l.register(path)
	default:
		server := httptest.NewServer(l.rest())
		return server.URL, server.Close, nil
	}
}

func (l idleLake) register(path string) (err error) {
	db, err := sql.Open("sqlite", path+"?_pragma=synchronous(off)")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	_, err = db.Exec(`CREATE TABLE iceberg_tables (catalog_name TEXT, table_namespace TEXT, table_name TEXT, metadata_location TEXT,
		previous_metadata_location TEXT, iceberg_type TEXT, PRIMARY KEY (catalog_name, table_namespace, table_name))`)
	for name, location := range l.pointers {
		if err == nil {
			_, err = db.Exec("INSERT INTO iceberg_tables VALUES ('bench', ?, ?, ?, NULL, 'TABLE')", namespace, name, location)
		}
	}
	return err
}

// rest serves the reading part of the REST protocol, with ETags. A Java server would take the core that feedd needs.
func (l idleLake) rest() http.Handler {
	type object = map[string]any
	answer := func(body object) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(body) }
	}
	var identifiers []object
	for name := range l.pointers {
		identifiers = append(identifiers, object{"namespace": []string{namespace}, "name": name})
	}
	mux := http.NewServeMux()
	mux.Handle("/v1/config", answer(object{}))
	mux.Handle("/v1/namespaces", answer(object{"namespaces": [][]string{{namespace}}}))
	mux.Handle("/v1/namespaces/"+namespace+"/tables", answer(object{"identifiers": identifiers}))
	mux.HandleFunc("/v1/namespaces/"+namespace+"/tables/{table}", func(w http.ResponseWriter, r *http.Request) {
		const etag = `"unchanged"`
		if w.Header().Set("ETag", etag); r.Header.Get("If-None-Match") == etag {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		location := l.pointers[r.PathValue("table")]
		metadata, err := os.ReadFile(location)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		answer(object{"metadata-location": location, "metadata": json.RawMessage(metadata)})(w, r)
	})
	return mux
}
