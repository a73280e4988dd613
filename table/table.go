package table

import (
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
)

// Table is one version of a table: the contents of one metadata file.
type Table struct {
	uuid             [16]byte
	location         string
	metadataLocation string
	formatVersion    int
	properties       map[string]string
	updatedAt        time.Time
	lastSequence     int64
	lastColumnID     int
	metadataLog      []string
	versionMillis    []int64 // when the versions of that log were written

	schema      *change.Schema
	schemas     []*change.Schema
	schemaTexts map[[16]byte]*change.Schema // by the hash of their JSON, for the next version to reuse
	specs       []Spec
	defaultSpec int
	nameMapping NameMapping

	snapshots []*Snapshot
	byID      map[int64]*Snapshot
	log       []logEntry
	refs      map[string]Ref

	store   *relocatedStore
	history History
}

// Ref is a branch or a tag.
type Ref struct {
	SnapshotID int64
	Tag        bool
	// MaxAge is how old the snapshot may get before expiry removes the ref. Zero leaves it to the table's default.
	MaxAge time.Duration
}

// MainBranch is the branch that holds a table's current state.
const MainBranch = "main"

// UUID identifies the table across renames. A version 1 table without one gets a hash of its location.
func (t *Table) UUID() [16]byte { return t.uuid }

// Location returns the table's folder as its metadata records it.
func (t *Table) Location() string { return t.location }

// MetadataLocation returns the metadata file that this version was read from.
func (t *Table) MetadataLocation() string { return t.metadataLocation }

// MetadataLog returns the recorded paths of the latest versions before this one, oldest first.
func (t *Table) MetadataLog() []string { return t.metadataLog }

// FormatVersion returns 1, 2 or 3.
func (t *Table) FormatVersion() int { return t.formatVersion }

// Properties returns the table's properties.
func (t *Table) Properties() map[string]string { return t.properties }

// UpdatedAt returns when this version was written, by its writer's clock.
func (t *Table) UpdatedAt() time.Time { return t.updatedAt }

// LastSequenceNumber returns the highest sequence number that the table has assigned.
func (t *Table) LastSequenceNumber() int64 { return t.lastSequence }

// LastColumnID returns the highest field ID that the table has assigned.
func (t *Table) LastColumnID() int { return t.lastColumnID }

// Schema returns the current schema, which may be newer than that of any snapshot.
func (t *Table) Schema() *change.Schema { return t.schema }

// Schemas returns every schema, in the order of their IDs, which is the order in which they were made.
func (t *Table) Schemas() []*change.Schema { return t.schemas }

// SchemaByID finds a schema.
func (t *Table) SchemaByID(id int) (*change.Schema, bool) {
	for _, schema := range slices.Backward(t.schemas) {
		if schema.ID == id {
			return schema, true
		}
	}
	return nil, false
}

// Spec finds a partition spec.
func (t *Table) Spec(id int) (Spec, bool) {
	for _, spec := range t.specs {
		if spec.ID == id {
			return spec, true
		}
	}
	return Spec{}, false
}

// DefaultSpec returns the partition spec that writers use now.
func (t *Table) DefaultSpec() Spec {
	spec, _ := t.Spec(t.defaultSpec)
	return spec
}

// NameMapping returns the table's default name mapping, or nil.
func (t *Table) NameMapping() NameMapping { return t.nameMapping }

// Refs returns the branches and tags by name. [MainBranch] is among them once it has a snapshot.
func (t *Table) Refs() map[string]Ref { return t.refs }

// Snapshots returns the snapshots of all branches, and staged ones, in the order of the metadata.
func (t *Table) Snapshots() []*Snapshot { return t.snapshots }

// Store reads the table's files by their recorded paths, wherever they are now.
func (t *Table) Store() storage.Store { return t.store }

// Resolve returns where [Table.Store] looks for a recorded path. Two copies of a table
// record the same paths, so a cache that serves many tables is keyed by this.
func (t *Table) Resolve(path string) string {
	resolved, _ := t.store.relocate(path)
	return resolved
}

// History returns the table's history.
func (t *Table) History() History { return t.history }

// WithHistory returns the same version with the history that a catalog keeps for it.
func (t *Table) WithHistory(history History) *Table {
	clone := *t
	clone.history = history
	return &clone
}

// HeadLog returns the snapshots that the main branch has pointed to, oldest first, as far as the writers have kept the log.
func (t *Table) HeadLog() []HeadMove {
	moves := make([]HeadMove, len(t.log))
	for i, entry := range t.log {
		moves[i] = HeadMove{Time: time.UnixMilli(entry.millis).UTC(), SnapshotID: entry.snapshotID}
	}
	return moves
}

// HeadMove is a commit to the main branch, or its rollback.
type HeadMove struct {
	Time       time.Time
	SnapshotID int64
}
