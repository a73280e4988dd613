package guarantees

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/zeebo/xxh3"
	_ "modernc.org/sqlite" // the driver for OpenCopy

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/wire/subject"
)

// AddMessage records a NATS message in JSON. It drops repeats by sequence, as any consumer must.
// It reports false, and records no event, if messages before this one are missing.
func (r *Recorder) AddMessage(msg jetstream.Msg) (inOrder bool) {
	r.record(func() error {
		metadata, err := msg.Metadata()
		if err != nil {
			return err
		}
		if metadata.Stream != r.Stream {
			r.Stream, r.Taken = metadata.Stream, 0
		}
		sequence := metadata.Sequence.Stream
		hash := xxh3.HashSeed(msg.Data(), xxh3.HashString(msg.Subject()+msg.Headers().Get(subject.HeaderCursor)))
		r.History.Sightings = append(r.History.Sightings, Sighting{Name: fmt.Sprintf("message %d of %s", sequence, r.Stream), Hash: hash})
		if inOrder = sequence <= r.Taken+1; sequence != r.Taken+1 {
			return nil
		}
		r.Taken++
		label, err := subject.ReadLabel(msg.Headers(), sequence)
		if err != nil {
			return err
		}
		payload, _, err := r.joiner.Add(sequence, msg.Headers(), msg.Data())
		return cmp.Or(err, r.addLines(payload, label.Moved))
	})
	return inOrder
}

// AddRequest records a webhook's request in JSON. It skips a key that it has seen, as any receiver must.
func (r *Recorder) AddRequest(request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // the sender has gone
	}
	r.record(func() error {
		var batch struct{ Events []json.RawMessage }
		if err := json.Unmarshal(body, &batch); err != nil {
			return err
		}
		sighting := Sighting{Name: "key " + request.Header.Get("Idempotency-Key"), Text: string(body[:min(len(body), 4096)])}
		for _, event := range batch.Events {
			sighting.Hash = xxh3.HashSeed(event, sighting.Hash)
		}
		repeated := slices.ContainsFunc(r.History.Sightings, func(s Sighting) bool { return s.Name == sighting.Name })
		if r.History.Sightings = append(r.History.Sightings, sighting); repeated {
			return nil
		}
		for _, event := range batch.Events {
			err = cmp.Or(err, r.addLines(event, ""))
		}
		return err
	})
}

// AddFolder records the files in JSON that a sink has finished since the last call.
func (r *Recorder) AddFolder(dir string) {
	r.record(func() error {
		for ; ; r.Taken++ {
			lines, err := os.ReadFile(filepath.Join(dir, fmt.Sprintf("changes-%010d.jsonl", r.Taken+1)))
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			if err = cmp.Or(err, r.addLines(lines, "")); err != nil {
				return err
			}
		}
	})
}

// OpenCopy opens the SQLite file of a SQL sink, which may be writing to it.
func OpenCopy(path string) (*sql.DB, error) {
	return sql.Open("sqlite", "file:"+path+"?mode=rw&_pragma=busy_timeout(10000)")
}

// AddCopy records what the table of a database's one SQL sink holds now, as a reset to the snapshot that the copy claims to be of.
// It fails only if there is no copy to read. The function gives the schema at a cursor.
func (r *Recorder) AddCopy(db *sql.DB, table string, schemaAt func(change.Cursor) *change.Schema) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	var text string
	if err := tx.QueryRow("SELECT feed_cursor FROM feedd_sinks").Scan(&text); err != nil {
		return err
	}
	at, err := change.ParseCursor(text)
	if err != nil || r.Has(at) {
		return err
	}
	rows, err := tx.Query("SELECT * FROM " + table)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	r.record(func() (err error) {
		r.Schema = schemaAt(at)
		var all []Row
		for err == nil && rows.Next() {
			var row Row
			row, err = scan(rows, r.Schema)
			all = append(all, row)
		}
		return cmp.Or(err, rows.Err(), r.addReset(at, all))
	})
	return nil
}

// Has reports whether the last copy that was recorded is of the place.
func (r *Recorder) Has(at change.Cursor) bool {
	last, _ := r.Last()
	return last.Cursor.To == at.To && last.Cursor.View == at.View && last.Cursor.SchemaID == at.SchemaID
}

// AddValues is [Recorder.AddCopy] for a copy whose rows are JSON.
func (r *Recorder) AddValues(at change.Cursor, schema *change.Schema, values [][]byte) {
	r.record(func() (err error) {
		r.Schema = schema
		rows := make([]Row, len(values))
		for i := 0; i < len(values) && err == nil; i++ {
			rows[i], err = r.row(values[i])
		}
		return cmp.Or(err, r.addReset(at, rows))
	})
}

func (r *Recorder) addReset(at change.Cursor, rows []Row) error {
	announced, err := schemaText(r.Schema)
	events := []Event{{Op: change.OpTruncate}, {Op: change.OpSchema, Schema: announced}}
	for _, row := range rows {
		events = append(events, Event{Op: change.OpInsert, After: row})
	}
	at.Kind, at.From, at.Delivered = change.StepReset, change.SnapshotRef{}, 0
	for _, e := range append(events, Event{Op: change.OpCommit, Counts: change.Counts{Inserts: int64(len(rows))}}) {
		at.Delivered, at.Done = at.Delivered+1, e.Op == change.OpCommit
		e.Cursor = at
		r.History.Events = append(r.History.Events, e)
	}
	return err
}

func scan(rows *sql.Rows, schema *change.Schema) (Row, error) {
	names, err := rows.Columns()
	cells := make([]any, len(names))
	for i := range cells {
		cells[i] = new(any)
	}
	err = cmp.Or(err, rows.Scan(cells...))
	values := map[string]any{}
	for i, name := range names {
		value := *cells[i].(*any)
		isNested := slices.ContainsFunc(schema.Fields, func(field change.Field) bool { return field.Name == name && field.Type.IsNested() })
		if text, isText := value.(string); isText && isNested {
			value = nil
			err = cmp.Or(err, decode([]byte(text), &value))
		} else if value == math.Inf(1) {
			value = "Infinity"
		}
		values[name] = value
	}
	delete(values, "_feedd_row")
	return rowOf(schema, values), err
}
