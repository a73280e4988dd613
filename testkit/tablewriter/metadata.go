package tablewriter

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/feedd/feedd/change"
)

const (
	mainBranch     = "main"
	maxMetadataLog = 100
)

// metadata is what a metadata file holds.
type metadata struct {
	uuid            string
	format, version int
	updated         int64
	properties      map[string]string

	schema                        *change.Schema
	schemas                       []*change.Schema
	spec                          *spec
	specs                         []*spec
	lastColumnID, lastPartitionID int

	snapshots               []*snapshot
	refs                    map[string]ref
	lastSequence, nextRowID int64
	snapshotLog             []snapshotLogEntry
	metadataLog             []metadataLogEntry
}

type ref struct {
	SnapshotID int64  `json:"snapshot-id"`
	Type       string `json:"type"`
}

type snapshotLogEntry struct {
	Millis     int64 `json:"timestamp-ms"`
	SnapshotID int64 `json:"snapshot-id"`
}

type metadataLogEntry struct {
	Millis int64  `json:"timestamp-ms"`
	File   string `json:"metadata-file"`
}

// snapshot never changes once it is committed. No ID is 0.
type snapshot struct {
	ID           int64             `json:"snapshot-id"`
	Parent       int64             `json:"parent-snapshot-id,omitempty"`
	Sequence     int64             `json:"sequence-number,omitempty"`
	Millis       int64             `json:"timestamp-ms"`
	Summary      map[string]string `json:"summary"`
	ManifestList string            `json:"manifest-list"`
	SchemaID     int               `json:"schema-id"`
	FirstRowID   *int64            `json:"first-row-id,omitempty"`
	AddedRows    *int64            `json:"added-rows,omitempty"`

	manifests []*manifest
	// added and removed are what the commit did, for a cherry-pick to do again.
	added, removed []*File
}

func (m *metadata) document(location string) map[string]any {
	doc := map[string]any{
		"format-version": m.format, "table-uuid": m.uuid, "location": location,
		"last-updated-ms": m.updated, "properties": m.properties,
		"schemas": m.schemas, "current-schema-id": m.schema.ID, "last-column-id": m.lastColumnID,
		"partition-specs": m.specs, "default-spec-id": m.spec.ID, "last-partition-id": m.lastPartitionID,
		"sort-orders": json.RawMessage(`[{"order-id":0,"fields":[]}]`), "default-sort-order-id": 0,
		"snapshots": orEmpty(m.snapshots), "refs": m.refs,
		"snapshot-log": orEmpty(m.snapshotLog), "metadata-log": orEmpty(m.metadataLog),
	}
	if head, ok := m.refs[mainBranch]; ok {
		doc["current-snapshot-id"] = head.SnapshotID
	}
	if m.format == 1 {
		doc["schema"], doc["partition-spec"] = m.schema, m.spec.Fields
	} else {
		doc["last-sequence-number"] = m.lastSequence
	}
	if m.format >= 3 {
		doc["next-row-id"] = m.nextRowID
	}
	return doc
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

func (w *Writer) versionPath(version int) string {
	return fmt.Sprintf("%s/metadata/v%d.metadata.json", w.options.Location, version)
}

func (w *Writer) writeVersion() error {
	if w.options.Clock == nil || w.version == 0 {
		w.tick()
	}
	text, err := json.Marshal(w.document(w.options.Location))
	if err != nil {
		return err
	}
	w.version++
	if err := replaceFile(w.MetadataFile(), text); err != nil {
		return err
	}
	err = replaceFile(filepath.Join(w.dir, "metadata", "version-hint.text"), []byte(strconv.Itoa(w.version)))
	logged := maxMetadataLog
	if keep := w.options.KeepVersions; keep > 0 && w.version > keep {
		logged = min(logged, keep-1)
		err = errors.Join(err, os.Remove(w.LocalPath(w.versionPath(w.version-keep))))
	}
	w.metadataLog = append(w.metadataLog, metadataLogEntry{w.updated, w.versionPath(w.version)})
	w.metadataLog = w.metadataLog[max(0, len(w.metadataLog)-logged):]
	return err
}

func replaceFile(path string, content []byte) error {
	temporary := filepath.Join(filepath.Dir(path), ".next")
	if err := os.WriteFile(temporary, content, 0o600); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}
