package tablewriter

import (
	"cmp"
	"slices"

	"github.com/feedd/feedd/change"
)

const (
	statusExisting = iota
	statusAdded
	statusDeleted
)

// unassigned is a first row ID that is null.
const unassigned = -1

// entry is a file with the numbers that it has in one snapshot.
type entry struct {
	*File
	addedBy, sequence, firstRowID int64
	status                        int
}

// manifest is shared between snapshots, and never changes.
type manifest struct {
	path    string
	length  int64
	spec    *spec
	deletes bool
	live    []entry

	addedBy, sequence, minSequence, firstRowID int64
	// files and rows are counts by status.
	files, rows [statusDeleted + 1]int64
	partitions  []summary
}

// writeManifests keeps the parent's manifests that lost no file, rewrites the others, and writes the list.
func (c *commit) writeManifests() error {
	var inherited, kept []*manifest
	if c.parent != nil {
		inherited = c.parent.manifests
	}
	merge := c.mergeManifests || len(inherited) >= cmp.Or(c.options.MaxManifests, 100)
	removed := map[*File]bool{}
	for _, file := range c.next.removed {
		removed[file] = true
	}
	var carried, added []entry
	for _, m := range slices.Backward(inherited) {
		switch {
		case len(m.live) == 0:
		case merge || len(removed) > 0 && slices.ContainsFunc(m.live, func(e entry) bool { return removed[e.File] }):
			carried = append(carried, m.live...)
		default:
			kept = append(kept, m)
		}
	}
	slices.Reverse(kept)
	for i := range carried {
		if carried[i].status = statusExisting; removed[carried[i].File] {
			carried[i].status, carried[i].addedBy = statusDeleted, c.next.ID
		}
	}
	for _, e := range c.live {
		if e.status = statusAdded; e.addedBy == c.next.ID {
			added = append(added, e)
		}
	}
	kind := func(e entry) [2]int { return [2]int{e.partition.spec.ID, int(min(e.Content, 1))} }
	for _, entries := range append(groupBy(added, kind), groupBy(carried, kind)...) {
		m, err := c.writeManifest(entries)
		if err != nil {
			return err
		}
		c.next.manifests = append(c.next.manifests, m)
	}
	c.next.manifests = append(c.next.manifests, kept...)
	if c.format >= 3 {
		c.assignRowIDs()
	}
	return c.writeList()
}

func (c *commit) writeManifest(entries []entry) (*manifest, error) {
	m := &manifest{
		spec: entries[0].partition.spec, deletes: entries[0].Content != Data,
		addedBy: c.next.ID, sequence: c.next.Sequence, minSequence: c.next.Sequence, firstRowID: unassigned,
	}
	for _, field := range m.spec.Fields {
		m.partitions = append(m.partitions, summary{field: change.Field{ID: field.ID, Name: field.Name, Type: c.resultType(field)}})
	}
	for _, e := range entries {
		m.files[e.status]++
		m.rows[e.status] += e.Rows
		for i, value := range e.partition.values {
			m.partitions[i].add(value)
		}
		if e.status != statusDeleted {
			m.live, m.minSequence = append(m.live, e), min(m.minSequence, e.sequence)
		}
	}
	content := "data"
	if m.deletes {
		content = "deletes"
	}
	data, err := container("manifest_entry", entries, func(r *record, e entry) { r.entry(c.format, m, e) }, map[string]any{
		"schema": c.schema, "schema-id": c.schema.ID, "partition-spec": m.spec.Fields, "partition-spec-id": m.spec.ID,
		"format-version": c.format, "content": content,
	})
	if err != nil {
		return nil, err
	}
	m.length = int64(len(data))
	m.path, err = c.writeFile("metadata/%s-m0.avro", data)
	return m, err
}

// assignRowIDs gives a range to each data manifest without one, which after an upgrade is all of them.
func (c *commit) assignRowIDs() {
	first := c.nextRowID
	for i, old := range c.next.manifests {
		if old.deletes || old.firstRowID != unassigned {
			continue
		}
		m := *old
		m.firstRowID, m.live = c.nextRowID, slices.Clone(m.live)
		next := m.firstRowID
		for j := range m.live {
			if m.live[j].firstRowID == unassigned {
				m.live[j].firstRowID, next = next, next+m.live[j].Rows
			}
		}
		c.next.manifests[i] = &m
		c.nextRowID += m.rows[statusAdded] + m.rows[statusExisting]
	}
	c.next.FirstRowID, c.next.AddedRows = &first, new(c.nextRowID-first)
}

func (c *commit) writeList() error {
	header := map[string]any{"snapshot-id": c.next.ID, "sequence-number": c.next.Sequence, "format-version": c.format}
	data, err := container("manifest_file", c.next.manifests, func(r *record, m *manifest) { r.manifest(c.format, m) }, header)
	if err != nil {
		return err
	}
	c.next.ManifestList, err = c.writeFile("metadata/snap-%s.avro", data)
	return err
}
