package table

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table/internal/jsonscan"
)

// noSnapshot is how some writers spell a null snapshot ID. It is also a possible ID.
const noSnapshot = -1

// logEntry says that a snapshot became the head of main.
type logEntry struct {
	millis, snapshotID int64
}

func (t *Table) parseHistory(doc document) error {
	if err := t.parseSnapshots(doc["snapshots"]); err != nil {
		return inKey("snapshots", err)
	}
	if err := t.checkParents(); err != nil {
		return err
	}
	if err := t.parseLog(doc["snapshot-log"]); err != nil {
		return inKey("snapshot-log", err)
	}
	if err := t.parseMetadataLog(doc["metadata-log"]); err != nil {
		return inKey("metadata-log", err)
	}
	return t.parseRefs(doc)
}

func (t *Table) parseSnapshots(text []byte) error {
	if text == nil {
		return nil
	}
	schemas := make(map[int64]*change.Schema, len(t.schemas))
	for _, schema := range t.schemas {
		schemas[int64(schema.ID)] = schema
	}
	scan := jsonscan.New(text)
	for range scan.Array() {
		snapshot, err := t.parseSnapshot(scan, schemas)
		if err != nil {
			return err
		}
		t.snapshots = append(t.snapshots, snapshot)
	}
	t.byID = make(map[int64]*Snapshot, len(t.snapshots))
	for _, snapshot := range t.snapshots {
		if other := t.byID[snapshot.Ref.ID]; other != nil && other.manifestList != snapshot.manifestList {
			return fmt.Errorf("two snapshots have the ID %s", snapshot.Ref)
		}
		t.byID[snapshot.Ref.ID] = snapshot
	}
	return scan.End()
}

func (t *Table) parseSnapshot(scan *jsonscan.Scanner, schemas map[int64]*change.Schema) (*Snapshot, error) {
	s := &Snapshot{Table: t, Schema: t.schema}
	for key := range scan.Object() {
		if scan.Null() {
			continue
		}
		switch string(key) {
		case "snapshot-id":
			s.Ref = change.SnapshotRef{ID: scan.Int(), Valid: true}
		case "parent-snapshot-id":
			s.Parent = change.SnapshotRef{ID: scan.Int(), Valid: true}
		case "sequence-number":
			s.Sequence = scan.Int()
		case "timestamp-ms":
			s.Time = time.UnixMilli(scan.Int()).UTC()
		case "schema-id":
			if schema, ok := schemas[scan.Int()]; ok {
				s.Schema = schema
			}
		case "summary":
			s.summary = bytes.Clone(scan.Raw())
			s.Operation = operationOf(s.summary)
		case "manifest-list":
			s.manifestList = scan.Text()
		case "manifests":
			s.manifests = []string{}
			for range scan.Array() {
				s.manifests = append(s.manifests, scan.Text())
			}
		case "key-id":
			return nil, errEncrypted
		default:
			scan.Raw()
		}
	}
	switch {
	case scan.Err() != nil:
		return nil, scan.Err()
	case !s.Ref.Valid:
		return nil, errors.New("a snapshot has no ID")
	case s.manifestList == "" && s.manifests == nil:
		return nil, fmt.Errorf("snapshot %s has no manifest list", s.Ref)
	}
	return s, nil
}

func operationOf(summary []byte) string {
	scan := jsonscan.New(summary)
	for key := range scan.Object() {
		if string(key) == "operation" {
			return scan.Text()
		}
		scan.Raw()
	}
	return ""
}

// checkParents makes sure that every walk along parent links ends.
func (t *Table) checkParents() error {
	for _, s := range t.snapshots {
		if s.Parent.ID == noSnapshot && t.byID[noSnapshot] == nil {
			s.Parent = change.SnapshotRef{}
		}
	}
	reachedFrom := make(map[*Snapshot]*Snapshot, len(t.snapshots))
	for _, start := range t.snapshots {
		for s := start; s != nil; s = t.find(s.Parent) {
			if earlier, seen := reachedFrom[s]; seen {
				if earlier == start {
					return fmt.Errorf("snapshot %s is its own ancestor", s.Ref)
				}
				break
			}
			reachedFrom[s] = start
		}
	}
	return nil
}

func (t *Table) find(ref change.SnapshotRef) *Snapshot {
	if !ref.Valid {
		return nil
	}
	return t.byID[ref.ID]
}

func (t *Table) parseLog(text []byte) error {
	if text == nil {
		return nil
	}
	scan := jsonscan.New(text)
	for range scan.Array() {
		var entry logEntry
		for key := range scan.Object() {
			switch string(key) {
			case "timestamp-ms":
				entry.millis = scan.Int()
			case "snapshot-id":
				entry.snapshotID = scan.Int()
			default:
				scan.Raw()
			}
		}
		t.log = append(t.log, entry)
	}
	return scan.End()
}

func (t *Table) parseMetadataLog(text []byte) error {
	if text == nil {
		return nil
	}
	scan := jsonscan.New(text)
	for range scan.Array() {
		for key := range scan.Object() {
			switch value := scan.Text(); string(key) {
			case "metadata-file":
				t.metadataLog = append(t.metadataLog, value)
			case "timestamp-ms":
				if millis, err := strconv.ParseInt(value, 10, 64); err == nil {
					t.versionMillis = append(t.versionMillis, millis)
				}
			}
		}
	}
	return scan.End()
}

func (t *Table) parseRefs(doc document) error {
	var refs map[string]struct {
		SnapshotID   int64  `json:"snapshot-id"`
		Type         string `json:"type"`
		MaxAgeMillis int64  `json:"max-ref-age-ms"`
	}
	current := int64(noSnapshot)
	if err := errors.Join(doc.decode("refs", &refs), doc.decode("current-snapshot-id", &current)); err != nil {
		return err
	}
	t.refs = make(map[string]Ref, len(refs)+1)
	for name, ref := range refs {
		maxAge := time.Duration(min(ref.MaxAgeMillis, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
		t.refs[name] = Ref{SnapshotID: ref.SnapshotID, Tag: ref.Type == "tag", MaxAge: maxAge}
	}
	if current != noSnapshot || doc["current-snapshot-id"] != nil && t.byID[current] != nil {
		t.refs[MainBranch] = Ref{SnapshotID: current}
	}
	main, ok := t.refs[MainBranch]
	switch {
	case !ok || t.byID[main.SnapshotID] != nil:
	case main.SnapshotID == noSnapshot || main.SnapshotID == 0 && len(t.snapshots) == 0:
		delete(t.refs, MainBranch)
	default:
		return fmt.Errorf("its current snapshot, %d, is not among its snapshots", main.SnapshotID)
	}
	return nil
}
